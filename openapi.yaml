openapi: 3.1.0
info:
  title: event-lstm
  version: 0.2.0
  summary: Turns event-camera recordings into learned 2D grids (LSTM-TS).
  description: >-
    Upload a recording, submit a train or an encode job, and download its artifact. Every GET also
    answers HEAD. An unknown query parameter or field is an error. Errors are RFC 9457 problems
    with a stable `code`. A user sees their own objects and the shared ones, and any other id is
    404; an admin sees all.
  license: {name: MIT, identifier: MIT}
servers:
  - url: .
security:
  - bearer: []
tags:
  - {name: recordings, description: Event files as the camera or the dataset gave them.}
  - {name: datasets, description: "Many clips, with their classes and splits."}
  - {name: uploads, description: "Resumable uploads, by the tus 1.0 protocol."}
  - {name: jobs, description: Training and encoding.}
  - {name: models, description: "Built-in, trained and imported autoencoders."}
  - {name: artifacts, description: The files that jobs write.}
  - {name: previews, description: "Pictures of grids and recordings, and single grids."}
  - {name: access, description: "Who is calling, and tickets for clients that cannot send a token."}
  - {name: server, description: The server itself.}

paths:
  /healthz:
    get:
      operationId: getHealth
      tags: [server]
      summary: Check that the server is ready
      security: []
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Health"}
        default: {$ref: "#/components/responses/Problem"}

  /openapi.yaml:
    get:
      operationId: getOpenapi
      tags: [server]
      summary: Get this document
      security: []
      responses:
        "200":
          description: This document.
          content:
            application/yaml: {}
        default: {$ref: "#/components/responses/Problem"}

  /openapi.json:
    get:
      operationId: getOpenApiJson
      tags: [server]
      summary: Get this description as JSON
      security: []
      responses:
        "200":
          description: The file.
          content:
            application/json:
              schema: {type: object}
        default: {$ref: "#/components/responses/Problem"}

  /:
    get:
      operationId: getDashboard
      tags: [server]
      summary: Open the dashboard
      security: []
      responses:
        "200":
          description: The file.
          content:
            text/html:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /docs:
    get:
      operationId: getReference
      tags: [server]
      summary: Open the API reference
      security: []
      responses:
        "200":
          description: The file.
          content:
            text/html:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /dashboard/{id}:
    get:
      operationId: getPagePart
      tags: [server]
      summary: Get a file of those two pages
      security: []
      parameters:
        - name: id
          in: path
          required: true
          description: The file's name.
          schema: {type: string}
      responses:
        "200":
          description: The file.
          content:
            text/javascript:
              schema: {type: string}
            text/css:
              schema: {type: string}
            image/svg+xml:
              schema: {type: string}
            text/html:
              schema: {type: string}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /metrics:
    get:
      operationId: getMetrics
      tags: [server]
      summary: Counters and gauges for Prometheus
      description: Any user's token will do. No label holds a user's name or text.
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}
        "401": {$ref: "#/components/responses/Unauthorized"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/me:
    get:
      operationId: getCaller
      tags: [access]
      summary: Describe the caller and their quotas
      responses:
        "200":
          description: The token's user.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Caller"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/tickets:
    post:
      operationId: addTicket
      tags: [access]
      summary: Get a ticket for an image, a stream or a download link
      description: >-
        With `?ticket=` in place of a token, GET works on the path and on those below it. A ticket
        ends when its time is up, its token is revoked or the server restarts.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TicketRequest"}
      responses:
        "201":
          description: The ticket.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ticket"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings:
    post:
      operationId: addRecording
      tags: [recordings]
      summary: Upload a recording
      description: >-
        Answers once the file is read and durable. The format is told from the content, so options
        are needed only where a file is ambiguous; the 422 then names the one that settles it.
      parameters: &recording_options
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/UploadName"
        - $ref: "#/components/parameters/FinishedUpload"
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/Width"
        - $ref: "#/components/parameters/Height"
        - $ref: "#/components/parameters/Columns"
        - $ref: "#/components/parameters/TimeUnit"
        - $ref: "#/components/parameters/TimeOrder"
        - $ref: "#/components/parameters/ArrayPath"
        - $ref: "#/components/parameters/Stream"
        - $ref: "#/components/parameters/Include"
        - $ref: "#/components/parameters/FlipX"
        - $ref: "#/components/parameters/FlipY"
        - $ref: "#/components/parameters/InvertPolarity"
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses:
        "201": {$ref: "#/components/responses/RecordingCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putRecording
      tags: [recordings]
      summary: Upload a recording with PUT
      description: >-
        The same as POST, for `curl -T FILE URL`. Each call makes a new object.
      parameters: *recording_options
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses:
        "201": {$ref: "#/components/responses/RecordingCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listRecordings
      tags: [recordings]
      summary: List recordings, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Owner"
        - $ref: "#/components/parameters/Sha256"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RecordingPage"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings/{id}:
    parameters:
      - $ref: "#/components/parameters/IdOrFileName"
    get:
      operationId: getRecording
      tags: [recordings]
      summary: Describe a recording
      responses:
        "200":
          description: The recording.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Recording"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: updateRecording
      tags: [recordings]
      summary: Share a recording, or stop sharing
      requestBody: {$ref: "#/components/requestBodies/Update"}
      responses:
        "200":
          description: The recording.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Recording"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteRecording
      tags: [recordings]
      summary: Delete a recording
      description: >-
        Refused while an unfinished job needs it.
      responses:
        "204": {description: Deleted.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: addNamedRecording
      tags: [recordings]
      summary: Upload a recording under a name
      description: >-
        For `curl -X POST -T FILE URL/`, which appends the file's name.
      parameters: *recording_options
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses:
        "201": {$ref: "#/components/responses/RecordingCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putNamedRecording
      tags: [recordings]
      summary: Upload a recording under a name with PUT
      description: >-
        For `curl -T FILE URL/`, which appends the file's name. Each call makes a new object.
      parameters: *recording_options
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses:
        "201": {$ref: "#/components/responses/RecordingCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings/{id}/content:
    get:
      operationId: downloadRecording
      tags: [recordings]
      summary: Download the uploaded bytes
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/IfRange"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings/{id}/events:
    get:
      operationId: downloadEvents
      tags: [recordings]
      summary: Download the events as a NumPy array
      description: >-
        A structured `.npy` in time order, with fields `x` and `y` (int16), `t` (int64
        microseconds) and `p` (int8, 1 for ON and 0 for OFF). A time range that holds no events
        gives an empty array.
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/EventsStart"
        - $ref: "#/components/parameters/EventsEnd"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/IfRange"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings/{id}/preview.png:
    get:
      operationId: drawRecording
      tags: [previews]
      summary: Draw a time range of a recording
      description: >-
        Sums each pixel's events; a pixel with none is black. A range of more than 2,097,152 events
        is drawn from that many, spread evenly over it.
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/EventsStart"
        - $ref: "#/components/parameters/EventsEnd"
        - name: show
          in: query
          description: A pixel's ON minus its OFF events, all of them, or those of one kind.
          schema: {type: string, enum: [difference, count, "on", "off"], default: difference}
        - $ref: "#/components/parameters/Colormap"
        - $ref: "#/components/parameters/Scale"
        - $ref: "#/components/parameters/ColourMin"
        - $ref: "#/components/parameters/ColourMax"
      responses:
        "200":
          description: The picture.
          headers:
            Preview-Range: {$ref: "#/components/headers/PreviewRange"}
            Preview-Events:
              description: How many events the time range holds.
              required: true
              schema: {type: integer, minimum: 0}
            Preview-Events-Drawn:
              description: How many of them were drawn.
              required: true
              schema: {type: integer, minimum: 0}
          content:
            image/png: {}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings/{id}/rate:
    get:
      operationId: getRate
      tags: [previews]
      summary: Count a recording's events over time
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/EventsStart"
        - $ref: "#/components/parameters/EventsEnd"
        - name: bins
          in: query
          description: How many equal parts the range is cut into.
          schema: {type: integer, minimum: 1, maximum: 10000, default: 200}
      responses:
        "200":
          description: The exact count of each bin.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Rate"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings/{id}/reread:
    parameters:
      - $ref: "#/components/parameters/Id"
    post:
      operationId: rereadRecording
      tags: [recordings]
      summary: Read a recording again with other options
      description: >-
        Makes a new recording that shares the stored file. The name and the options that are not
        given stay as they were. The request has no body.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/UploadName"
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/Width"
        - $ref: "#/components/parameters/Height"
        - $ref: "#/components/parameters/Columns"
        - $ref: "#/components/parameters/TimeUnit"
        - $ref: "#/components/parameters/TimeOrder"
        - $ref: "#/components/parameters/ArrayPath"
        - $ref: "#/components/parameters/Stream"
        - $ref: "#/components/parameters/Include"
        - $ref: "#/components/parameters/FlipX"
        - $ref: "#/components/parameters/FlipY"
        - $ref: "#/components/parameters/InvertPolarity"
      responses:
        "201": {$ref: "#/components/responses/RecordingCreated"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/samples:
    post:
      operationId: createSample
      tags: [recordings]
      summary: Make a recording of a simulated scene
      description: Two seconds at 346 x 260.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                seed:
                  description: Picks the scene.
                  type: integer
                  minimum: 0
                  maximum: 9007199254740992
                  default: 0
      responses:
        "201": {$ref: "#/components/responses/RecordingCreated"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/datasets:
    post:
      operationId: addDataset
      tags: [datasets]
      summary: Upload a dataset
      description: >-
        Takes a zip or tar archive of recordings, as `[split/][class/]file`, and answers once all
        are read and durable. The options of a recording apply to each. Or takes JSON that labels
        time ranges of stored recordings, and then no option but `name`.
      parameters: &dataset_options
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/UploadName"
        - $ref: "#/components/parameters/FinishedUpload"
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/Width"
        - $ref: "#/components/parameters/Height"
        - $ref: "#/components/parameters/Columns"
        - $ref: "#/components/parameters/TimeUnit"
        - $ref: "#/components/parameters/TimeOrder"
        - $ref: "#/components/parameters/ArrayPath"
        - $ref: "#/components/parameters/Stream"
        - $ref: "#/components/parameters/FlipX"
        - $ref: "#/components/parameters/FlipY"
        - $ref: "#/components/parameters/InvertPolarity"
        - $ref: "#/components/parameters/Include"
        - $ref: "#/components/parameters/Layout"
        - $ref: "#/components/parameters/SkipDamaged"
      requestBody: {$ref: "#/components/requestBodies/Dataset"}
      responses:
        "201": {$ref: "#/components/responses/DatasetCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putDataset
      tags: [datasets]
      summary: Upload a dataset with PUT
      description: >-
        The same as POST, for `curl -T FILE URL`. Each call makes a new object.
      parameters: *dataset_options
      requestBody: {$ref: "#/components/requestBodies/Dataset"}
      responses:
        "201": {$ref: "#/components/responses/DatasetCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listDatasets
      tags: [datasets]
      summary: List datasets, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Owner"
        - $ref: "#/components/parameters/Sha256"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DatasetPage"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/datasets/{id}:
    parameters:
      - $ref: "#/components/parameters/IdOrFileName"
    get:
      operationId: getDataset
      tags: [datasets]
      summary: Describe a dataset
      responses:
        "200":
          description: The dataset.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Dataset"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: updateDataset
      tags: [datasets]
      summary: Share a dataset, or stop sharing
      requestBody: {$ref: "#/components/requestBodies/Update"}
      responses:
        "200":
          description: The dataset.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Dataset"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteDataset
      tags: [datasets]
      summary: Delete a dataset
      description: >-
        Refused while an unfinished job needs it.
      responses:
        "204": {description: Deleted.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: addNamedDataset
      tags: [datasets]
      summary: Upload a dataset under a name
      description: >-
        For `curl -X POST -T FILE URL/`, which appends the file's name.
      parameters: *dataset_options
      requestBody: {$ref: "#/components/requestBodies/Dataset"}
      responses:
        "201": {$ref: "#/components/responses/DatasetCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putNamedDataset
      tags: [datasets]
      summary: Upload a dataset under a name with PUT
      description: >-
        For `curl -T FILE URL/`, which appends the file's name. Each call makes a new object.
      parameters: *dataset_options
      requestBody: {$ref: "#/components/requestBodies/Dataset"}
      responses:
        "201": {$ref: "#/components/responses/DatasetCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/datasets/{id}/content:
    get:
      operationId: downloadDataset
      tags: [datasets]
      summary: Download the uploaded bytes
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/IfRange"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/datasets/{id}/clips:
    get:
      operationId: listClips
      tags: [datasets]
      summary: List a dataset's clips, in the order in which jobs read them
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Name"
        - name: class
          in: query
          description: Only those of this class.
          schema: {type: string, minLength: 1}
        - name: split
          in: query
          description: Only those of this split.
          schema: {type: string, minLength: 1}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ClipPage"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/uploads:
    options:
      operationId: describeTus
      tags: [uploads]
      summary: Get the tus version, the extensions and the largest size
      responses:
        "204":
          description: In the headers.
          headers:
            Tus-Version: {required: true, schema: {type: string}}
            Tus-Extension: {required: true, schema: {type: string}}
            Tus-Max-Size: {required: true, schema: {type: integer, format: int64}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: addUpload
      tags: [uploads]
      summary: Begin a resumable upload
      description: >-
        Takes either `Upload-Length` or `Upload-Defer-Length`, and in its body any first bytes. Once
        all have arrived, name the upload with `?upload=` in the call that makes a recording, a
        dataset or a model.
      parameters:
        - $ref: "#/components/parameters/TusResumable"
        - $ref: "#/components/parameters/UploadLength"
        - $ref: "#/components/parameters/UploadDeferLength"
        - $ref: "#/components/parameters/UploadMetadata"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {$ref: "#/components/requestBodies/UploadBytes"}
      responses:
        "201":
          description: The upload.
          headers:
            Location: {$ref: "#/components/headers/Location"}
            Idempotent-Replayed: {$ref: "#/components/headers/IdempotentReplayed"}
            Upload-Offset: {$ref: "#/components/headers/UploadOffset"}
            Upload-Expires: {$ref: "#/components/headers/UploadExpires"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Upload"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "412": {$ref: "#/components/responses/WrongTusVersion"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/WrongMediaType"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/TooMany"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listUploads
      tags: [uploads]
      summary: List resumable uploads, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Owner"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/UploadPage"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/uploads/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
    get:
      operationId: getUpload
      tags: [uploads]
      summary: Describe a resumable upload
      description: >-
        HEAD, which needs `Tus-Resumable`, is how a tus client asks for the offset.
      responses:
        "200": {$ref: "#/components/responses/Upload"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: appendToUpload
      tags: [uploads]
      summary: Send the next bytes
      description: >-
        Takes over from any request that is still sending. If it is cut off, what has arrived stays.
      parameters:
        - $ref: "#/components/parameters/TusResumable"
        - $ref: "#/components/parameters/UploadOffset"
        - $ref: "#/components/parameters/UploadLength"
      requestBody: {$ref: "#/components/requestBodies/UploadBytes"}
      responses:
        "204":
          description: They are durable.
          headers:
            Upload-Offset: {$ref: "#/components/headers/UploadOffset"}
            Upload-Expires: {$ref: "#/components/headers/UploadExpires"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/WrongTusVersion"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/WrongMediaType"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteUpload
      tags: [uploads]
      summary: Delete a resumable upload
      parameters:
        - $ref: "#/components/parameters/TusResumable"
      responses:
        "204": {description: Deleted.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/WrongTusVersion"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: overrideUploadMethod
      tags: [uploads]
      summary: PATCH, HEAD or DELETE, for a client that cannot send them
      description: >-
        Takes the other headers of the method that it stands for.
      parameters:
        - $ref: "#/components/parameters/TusResumable"
        - name: X-HTTP-Method-Override
          in: header
          required: true
          schema: {type: string, enum: [PATCH, HEAD, DELETE]}
      requestBody: {$ref: "#/components/requestBodies/UploadBytes"}
      responses:
        "200": {$ref: "#/components/responses/Upload"}
        "204": {description: "The bytes are durable, or the upload is deleted."}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/WrongTusVersion"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs:
    post:
      operationId: submitJob
      tags: [jobs]
      summary: Submit a job
      description: >-
        Checks the spec and all that it names, then queues the job durably. The body is read as
        JSON whatever its Content-Type. The status is 202 even if the job ends within the wait.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/JobSpec"}
            examples:
              train:
                summary: Train on one recording
                value:
                  type: train
                  recordings: [rec_3f9a1c07d2b84e6548b2d70c1a9f3c07]
                  window: {events: 10000}
                  layers: [16, 16, 1]
                  epochs: 10
              encode:
                summary: One grid for each 100 ms, with the built-in model
                value:
                  type: encode
                  recordings: [rec_3f9a1c07d2b84e6548b2d70c1a9f3c07]
                  window: {duration_us: 100000}
      responses:
        "202":
          description: The job.
          headers:
            Location: {$ref: "#/components/headers/Location"}
            Idempotent-Replayed: {$ref: "#/components/headers/IdempotentReplayed"}
            Preference-Applied: {$ref: "#/components/headers/PreferenceApplied"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listJobs
      tags: [jobs]
      summary: List jobs, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Owner"
        - $ref: "#/components/parameters/Status"
        - $ref: "#/components/parameters/Type"
        - $ref: "#/components/parameters/UsesRecording"
        - $ref: "#/components/parameters/UsesDataset"
        - $ref: "#/components/parameters/UsesModel"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/JobPage"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}:
    get:
      operationId: getJob
      tags: [jobs]
      summary: Describe a job, or wait for it
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Prefer"
      responses:
        "200":
          description: The job.
          headers:
            Preference-Applied: {$ref: "#/components/headers/PreferenceApplied"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: updateJob
      tags: [jobs]
      summary: Share a job and its artifacts, or stop sharing
      parameters:
        - $ref: "#/components/parameters/Id"
      requestBody: {$ref: "#/components/requestBodies/Update"}
      responses:
        "200":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteJob
      tags: [jobs]
      summary: Delete a job
      description: >-
        Deletes its artifacts too; a model that it trained stays. Cancel an unfinished job first.
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "204": {description: Deleted.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}/cancel:
    post:
      operationId: cancelJob
      tags: [jobs]
      summary: Cancel a job
      description: >-
        Stops it, queued or running. Cancelling again is no error.
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "200":
          description: The cancelled job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}/checkpoint:
    get:
      operationId: downloadCheckpoint
      tags: [jobs]
      summary: Download a train job's best model so far
      description: >-
        A `model.h5`. An unfinished job has one once its progress shows an epoch, and a succeeded
        job gives its model. Any other job gets 409.
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/IfRange"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}/events:
    get:
      operationId: watchJob
      tags: [jobs]
      summary: Follow a job as server-sent events
      description: >-
        A `snapshot` (the job) and a `loss` for each epoch so far; then `status` (the job),
        `progress` and `loss` as they happen; then `done` (the job), which ends the stream.
        Every event has an id to resume from.
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/LastEventIdHeader"
        - $ref: "#/components/parameters/LastEventId"
      responses:
        "200": {$ref: "#/components/responses/EventStream"}
        "204": {description: "The client has seen `done`. A browser stops reconnecting."}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/events:
    get:
      operationId: watchJobs
      tags: [jobs]
      summary: Follow all jobs that you can see as server-sent events
      description: >-
        A `snapshot`, whose `items` are the running jobs; then `status` (the job), `progress`, `loss`
        and `deleted`, the last three with the id in `job`. Load your lists again at every
        `snapshot`. A `status` leaves out `spec.recordings` and `spec.window.ends_us` if they are long.
      parameters:
        - $ref: "#/components/parameters/LastEventIdHeader"
        - $ref: "#/components/parameters/LastEventId"
      responses:
        "200": {$ref: "#/components/responses/EventStream"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}/losses:
    get:
      operationId: getLosses
      tags: [jobs]
      summary: Get a job's loss curve so far
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "200":
          description: The curve; empty for an encode job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Losses"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/models:
    post:
      operationId: addModel
      tags: [models]
      summary: Import a checkpoint
      description: >-
        Takes a `model.h5`, and checks its names, shapes and finiteness.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/UploadName"
        - $ref: "#/components/parameters/FinishedUpload"
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses:
        "201": {$ref: "#/components/responses/ModelCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putModel
      tags: [models]
      summary: Import a checkpoint with PUT
      description: >-
        The same as POST, for `curl -T FILE URL`. Each call makes a new object.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/UploadName"
        - $ref: "#/components/parameters/FinishedUpload"
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses:
        "201": {$ref: "#/components/responses/ModelCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listModels
      tags: [models]
      summary: List models, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Owner"
        - $ref: "#/components/parameters/Sha256"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ModelPage"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/models/{id}:
    get:
      operationId: getModel
      tags: [models]
      summary: Describe a model
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "200":
          description: The model.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Model"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: updateModel
      tags: [models]
      summary: Share a model, or stop sharing
      parameters:
        - $ref: "#/components/parameters/Id"
      requestBody: {$ref: "#/components/requestBodies/Update"}
      responses:
        "200":
          description: The model.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Model"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteModel
      tags: [models]
      summary: Delete a model
      description: >-
        Refused while an unfinished job needs it, and for a built-in model.
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "204": {description: Deleted.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: addNamedModel
      tags: [models]
      summary: Import a checkpoint under a name
      description: >-
        For `curl -X POST -T FILE URL/`, which appends the file's name.
      parameters:
        - $ref: "#/components/parameters/FileName"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/UploadName"
        - $ref: "#/components/parameters/FinishedUpload"
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses:
        "201": {$ref: "#/components/responses/ModelCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putNamedModel
      tags: [models]
      summary: Import a checkpoint under a name with PUT
      description: >-
        For `curl -T FILE URL/`, which appends the file's name. Each call makes a new object.
      parameters:
        - $ref: "#/components/parameters/FileName"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/UploadName"
        - $ref: "#/components/parameters/FinishedUpload"
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses:
        "201": {$ref: "#/components/responses/ModelCreated"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "507": {$ref: "#/components/responses/NoSpace"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/models/{id}/content:
    get:
      operationId: downloadModel
      tags: [models]
      summary: Download the checkpoint, `model.h5`
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/IfRange"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/artifacts:
    get:
      operationId: listArtifacts
      tags: [artifacts]
      summary: List artifacts, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Owner"
        - $ref: "#/components/parameters/Sha256"
        - $ref: "#/components/parameters/OfJob"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ArtifactPage"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/artifacts/{id}:
    get:
      operationId: getArtifact
      tags: [artifacts]
      summary: Describe an artifact
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "200":
          description: The artifact.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Artifact"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: updateArtifact
      tags: [artifacts]
      summary: Share an artifact, or stop sharing
      parameters:
        - $ref: "#/components/parameters/Id"
      requestBody: {$ref: "#/components/requestBodies/Update"}
      responses:
        "200":
          description: The artifact.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Artifact"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteArtifact
      tags: [artifacts]
      summary: Delete an artifact
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "204": {description: Deleted.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/artifacts/{id}/content:
    get:
      operationId: downloadArtifact
      tags: [artifacts]
      summary: Download the file
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/IfRange"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/RangeNotSatisfiable"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/artifacts/{id}/frames:
    get:
      operationId: listFrames
      tags: [previews]
      summary: List the grids' windows, with their shape and default colours
      parameters:
        - $ref: "#/components/parameters/Id"
        - name: limit
          in: query
          description: The most frames on a page.
          schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}
        - name: cursor
          in: query
          description: The first frame of the page, such as the `next` of the page before. It overrides `clip` and `t_us`.
          schema: {type: integer, minimum: 0, maximum: 10000000}
        - name: clip
          in: query
          description: Start at this clip's first frame.
          schema: {type: integer, minimum: 0, maximum: 2147483647}
        - name: t_us
          in: query
          description: Start at the last frame of `clip`, or of clip 0, that starts at or before this time.
          schema: {type: integer, minimum: -2305843009213693952, maximum: 2305843009213693952}
      responses:
        "200":
          description: A page, in the order of `n`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Frames"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/NoGrids"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/artifacts/{id}/frames/{n}.png:
    get:
      operationId: drawFrame
      tags: [previews]
      summary: Draw one channel of one grid
      description: >-
        A pixel whose value is 0 is black. The default colour range is the same for every frame of
        the artifact. Browsers may cache the picture.
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Frame"
        - name: channel
          in: query
          description: Which of the grid's channels to draw.
          schema: {type: integer, minimum: 0, maximum: 2147483647, default: 0}
        - $ref: "#/components/parameters/Colormap"
        - $ref: "#/components/parameters/Scale"
        - $ref: "#/components/parameters/ColourMin"
        - $ref: "#/components/parameters/ColourMax"
      responses:
        "200":
          description: The picture.
          headers:
            Preview-Range: {$ref: "#/components/headers/PreviewRange"}
          content:
            image/png: {}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/NoGrids"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/artifacts/{id}/frames/{n}.npy:
    get:
      operationId: downloadFrame
      tags: [previews]
      summary: Download one grid as a NumPy array
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Frame"
      responses:
        "200":
          description: A `.npy` of shape [C, H, W], with the grids' own type and values.
          content:
            application/octet-stream: {}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/NoGrids"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: >-
        The first start writes the admin token to `admin.token` in the data folder, and
        `event-lstm token create NAME` makes others. A GET can take a ticket instead: see
        `POST /v1/tickets`.

  parameters:
    Id:
      name: id
      in: path
      required: true
      schema: {type: string}
    IdOrFileName:
      name: id
      in: path
      required: true
      description: The object's id. In an upload it is the file's name, which `name` overrides.
      schema: {type: string}
    FileName:
      name: id
      in: path
      required: true
      description: The file's name, not an id. The `name` option overrides it.
      schema: {type: string}
      example: clip.raw
    FinishedUpload:
      name: upload
      in: query
      description: >-
        A finished resumable upload, in place of the body. It is gone once the call succeeds. An
        unfinished one gets 409.
      schema: {type: string, minLength: 1}
    TusResumable:
      name: Tus-Resumable
      in: header
      required: true
      schema: {type: string, enum: [1.0.0]}
    UploadLength:
      name: Upload-Length
      in: header
      description: The whole file's size. A PATCH gives it if it was deferred.
      schema: {type: integer, format: int64, minimum: 0}
    UploadDeferLength:
      name: Upload-Defer-Length
      in: header
      description: The size is not known yet.
      schema: {type: integer, enum: [1]}
    UploadMetadata:
      name: Upload-Metadata
      in: header
      description: Pairs of a key and a base64 value. `filename`, or else `name`, names the object.
      schema: {type: string, maxLength: 4096}
      example: filename Y2xpcC5yYXc=
    UploadOffset:
      name: Upload-Offset
      in: header
      required: true
      description: Where the bytes go, which must be the upload's offset.
      schema: {type: integer, format: int64, minimum: 0}
    UploadName:
      name: name
      in: query
      description: At most 255 bytes of UTF-8. By default, the file's name in the path or the form.
      schema: {type: string, minLength: 1, maxLength: 255}
      example: clip.raw
    Format:
      name: format
      in: query
      description: The file's format. By default it is told from the content.
      schema: {type: string, minLength: 1, maxLength: 64}
      example: evt3
    Width:
      name: width
      in: query
      description: The sensor's width in pixels, in place of what the file says.
      schema: {type: integer, minimum: 1, maximum: 8192}
    Height:
      name: height
      in: query
      description: The sensor's height in pixels, in place of what the file says.
      schema: {type: integer, minimum: 1, maximum: 8192}
    Columns:
      name: columns
      in: query
      description: The order of a text file's columns, such as `txyp` or `x,y,p,t`.
      schema: {type: string, minLength: 1, maxLength: 255}
    TimeUnit:
      name: time_unit
      in: query
      description: The unit of a text file's times.
      schema: {type: string, enum: [auto, s, ms, us, ns], default: auto}
    TimeOrder:
      name: time_order
      in: query
      description: Where time steps back by over 10 ms, refuse, sort, or continue from the latest.
      schema: {type: string, enum: [check, sort, continue], default: check}
    ArrayPath:
      name: path
      in: query
      description: The group, array or variable to read from an HDF5, MATLAB or .npz file.
      schema: {type: string, minLength: 1, maxLength: 1024}
    Stream:
      name: stream
      in: query
      description: The number, camera name or topic of the event stream to read from a stereo file.
      schema: {type: string, minLength: 1, maxLength: 255}
    Include:
      name: include
      in: query
      description: A glob. Only an archive's files whose paths or names match it are read.
      schema: {type: string, minLength: 1, maxLength: 1024}
      example: "*.aedat4"
    Layout:
      name: layout
      in: query
      description: What each level of folders means. By default it is told from their names.
      schema: {type: string, minLength: 1, maxLength: 255}
    SkipDamaged:
      name: skip_damaged
      in: query
      description: Lists a damaged recording under `skipped`, where it would fail the upload.
      schema: {type: boolean, default: false}
    FlipX:
      name: flip_x
      in: query
      description: Mirrors the events left to right.
      schema: {type: boolean}
    FlipY:
      name: flip_y
      in: query
      description: Mirrors the events top to bottom.
      schema: {type: boolean}
    InvertPolarity:
      name: invert_polarity
      in: query
      description: Swaps ON and OFF.
      schema: {type: boolean}
    EventsStart:
      name: t_start_us
      in: query
      description: Only events at or after this time, on the recording's own clock.
      schema: {type: integer, minimum: -2305843009213693952, maximum: 2305843009213693952}
    EventsEnd:
      name: t_end_us
      in: query
      description: Only events before this time.
      schema: {type: integer, minimum: -2305843009213693952, maximum: 2305843009213693952}
    LastEventIdHeader:
      name: Last-Event-ID
      in: header
      description: The event to go on after. An id that the server cannot resume from gets a snapshot.
      schema: {type: string}
    LastEventId:
      name: last_event_id
      in: query
      description: The same, for a client that cannot set the header. The header comes first.
      schema: {type: string}
    Frame:
      name: "n"
      in: path
      required: true
      description: The grid's number, from 0.
      schema: {type: integer, minimum: 0}
    Colormap:
      name: colormap
      in: query
      description: By default `diverging` for signed values, and else `viridis`.
      schema: {type: string, enum: [viridis, magma, gray, diverging]}
    Scale:
      name: scale
      in: query
      description: Draws each pixel this many times as wide and as high.
      schema: {type: integer, minimum: 1, maximum: 8, default: 1}
    ColourMin:
      name: min
      in: query
      description: The value at the bottom of the colour map. By default it follows from the data.
      schema: {type: number, minimum: -1.0e+38, maximum: 1.0e+38}
    ColourMax:
      name: max
      in: query
      description: The value at the top of the colour map. By default it follows from the data.
      schema: {type: number, minimum: -1.0e+38, maximum: 1.0e+38}
    Limit:
      name: limit
      in: query
      description: The most items on a page.
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
    Cursor:
      name: cursor
      in: query
      description: The `next` of the page before.
      schema: {type: string, minLength: 1}
    Name:
      name: name
      in: query
      description: Only those of this name.
      schema: {type: string, minLength: 1}
    Owner:
      name: owner
      in: query
      description: Only those of this user.
      schema: {type: string, minLength: 1}
    Sha256:
      name: sha256
      in: query
      description: Only those whose content has this SHA-256.
      schema: {type: string, minLength: 1}
    Status:
      name: status
      in: query
      description: Only those in this state.
      schema: {$ref: "#/components/schemas/JobStatus"}
    Type:
      name: type
      in: query
      description: Only those of this type.
      schema: {$ref: "#/components/schemas/JobType"}
    UsesRecording:
      name: recording
      in: query
      description: Only those that read this recording.
      schema: {type: string, minLength: 1}
    UsesDataset:
      name: dataset
      in: query
      description: Only those that read this dataset.
      schema: {type: string, minLength: 1}
    UsesModel:
      name: model
      in: query
      description: Only those that use or made this model.
      schema: {type: string, minLength: 1}
    OfJob:
      name: job
      in: query
      description: Only those of this job.
      schema: {type: string, minLength: 1}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: >-
        Makes the call safe to repeat, for 24 hours by default: the same request with the same key
        returns what the first one made. Another request with that key gets 422.
      schema: {type: string, minLength: 1, maxLength: 255}
    Prefer:
      name: Prefer
      in: header
      description: >-
        `wait=N` holds the answer until the job ends or N whole seconds pass, 3600 at most.
      schema: {type: string}
      example: wait=60
    Range:
      name: Range
      in: header
      description: One range of bytes. Several, or a malformed one, give the whole file.
      schema: {type: string}
      example: bytes=0-1023
    IfRange:
      name: If-Range
      in: header
      description: Range applies only if this is the file's ETag.
      schema: {type: string}
    IfNoneMatch:
      name: If-None-Match
      in: header
      description: ETags that the client holds.
      schema: {type: string}

  headers:
    Location:
      description: The path of the new object.
      required: true
      schema: {type: string}
    PreviewRange:
      description: The values at the two ends of the colour map, as `min, max`.
      required: true
      schema: {type: string}
    IdempotentReplayed:
      description: Present if an earlier request with the Idempotency-Key made the object.
      schema: {type: string, enum: ["true"]}
    UploadOffset:
      description: How many bytes are durable.
      required: true
      schema: {type: integer, format: int64, minimum: 0}
    UploadExpires:
      description: When the upload is deleted, unless more is written.
      required: true
      schema: {type: string}
    PreferenceApplied:
      description: The wait in force, if the request asked for one.
      schema: {type: string, examples: [wait=60]}
    ETag:
      description: The file's SHA-256, in quotes.
      required: true
      schema: {type: string}
    ContentDisposition:
      description: An attachment, with the name to save it under.
      required: true
      schema: {type: string}
    ContentRange:
      required: true
      schema: {type: string, examples: [bytes 0-1023/52816, bytes */52816]}

  requestBodies:
    UploadBytes:
      content:
        application/offset+octet-stream:
          schema: {type: string, format: binary}
    Update:
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            properties:
              shared: {$ref: "#/components/schemas/Shared"}
    File:
      description: >-
        The file itself, under any Content-Type but multipart, or a form with the field `file`. A
        form's other fields are the same options as in the query.
      content:
        application/octet-stream: {}
        multipart/form-data: &form
          schema:
            type: object
            required: [file]
            properties:
              file: {type: string, format: binary, contentMediaType: application/octet-stream}
    Dataset:
      description: An archive or JSON, sent like any file. Its content tells which it is.
      content:
        application/octet-stream: {}
        multipart/form-data: *form
        application/json:
          schema: {$ref: "#/components/schemas/Ranges"}

  responses:
    RecordingCreated:
      description: The recording, read and durable.
      headers:
        Location: {$ref: "#/components/headers/Location"}
        Idempotent-Replayed: {$ref: "#/components/headers/IdempotentReplayed"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Recording"}
    DatasetCreated:
      description: The dataset, read and durable.
      headers:
        Location: {$ref: "#/components/headers/Location"}
        Idempotent-Replayed: {$ref: "#/components/headers/IdempotentReplayed"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Dataset"}
    ModelCreated:
      description: The model, checked and durable.
      headers:
        Location: {$ref: "#/components/headers/Location"}
        Idempotent-Replayed: {$ref: "#/components/headers/IdempotentReplayed"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Model"}
    File:
      description: The whole file.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
        Content-Disposition: {$ref: "#/components/headers/ContentDisposition"}
      content:
        application/octet-stream: {}
    FilePart:
      description: The range that was asked for.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
        Content-Range: {$ref: "#/components/headers/ContentRange"}
      content:
        application/octet-stream: {}
    Upload:
      description: The upload.
      headers:
        Upload-Offset: {$ref: "#/components/headers/UploadOffset"}
        Upload-Expires: {$ref: "#/components/headers/UploadExpires"}
        Upload-Length: {schema: {type: integer, format: int64}}
        Upload-Defer-Length: {schema: {type: integer, enum: [1]}}
        Upload-Metadata: {schema: {type: string}}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Upload"}
    NotModified:
      description: The client holds this file already.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
    Malformed:
      description: Broken JSON or multipart, or something given twice.
      content: &problem
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Unauthorized:
      description: No token or ticket, or one that is wrong, revoked or expired.
      headers:
        WWW-Authenticate:
          required: true
          schema: {type: string}
      content: *problem
    Forbidden:
      description: The object is built in, or only shared with the caller.
      content: *problem
    TooMany:
      description: The user has too many uploads, jobs queued, previews or requests in progress.
      headers:
        Retry-After:
          schema: {type: integer}
      content: *problem
    NotFound:
      description: No object that the caller can see has that id.
      content: *problem
    Conflict:
      description: The state of a job or an upload rules it out.
      content: *problem
    EventStream:
      description: Server-sent events, each with `id`, `event` and one line of JSON as `data`.
      content:
        text/event-stream:
          schema:
            type: object
            description: One event.
            properties:
              id: {type: string}
              event: {type: string, enum: [snapshot, status, progress, loss, done, deleted]}
              data: {type: string, contentMediaType: application/json}
              retry: {type: integer, description: Milliseconds before a client connects again.}
    NoGrids:
      description: The artifact is a model, not grids.
      content: *problem
    WrongTusVersion:
      description: Tus-Resumable is missing, or is not 1.0.0.
      content: *problem
    WrongMediaType:
      description: The body is not application/offset+octet-stream.
      content: *problem
    TooLarge:
      description: The body is over its limit, or the user's quota.
      content: *problem
    RangeNotSatisfiable:
      description: The range holds none of the file.
      headers:
        Content-Range: {$ref: "#/components/headers/ContentRange"}
      content: *problem
    Invalid:
      description: A field, an option or the file cannot be used; `detail` says which and why.
      content: *problem
    NoSpace:
      description: The server's disk has no room.
      content: *problem
    Problem:
      description: Any other error. A 429 or a 503 comes with `Retry-After`.
      content: *problem

  schemas:
    Health:
      type: object
      required: [status, version]
      properties:
        status: {const: ok}
        version: {type: string}
      examples:
        - {status: ok, version: 0.2.0}

    ErrorCode:
      type: string
      enum:
        - internal
        - malformed_request
        - unauthorized
        - forbidden
        - not_found
        - method_not_allowed
        - in_use
        - conflict
        - unsupported_version
        - too_large
        - quota_exceeded
        - unsupported_media_type
        - range_not_satisfiable
        - invalid_value
        - unreadable_file
        - ambiguous_file
        - limit_exceeded
        - no_events
        - diverged
        - idempotency_key_reused
        - too_many_requests
        - worker_crashed
        - out_of_memory
        - unavailable
        - no_space

    Problem:
      type: object
      required: [type, title, status, code, detail, request_id]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer, minimum: 400, maximum: 599}
        code: {$ref: "#/components/schemas/ErrorCode"}
        detail: {type: string, description: The cause and the way out.}
        request_id: {type: string, description: "The answer's `X-Request-Id`, which is also in the log."}
      examples:
        - type: about:blank
          title: Not Found
          status: 404
          code: not_found
          detail: there is no job 'job_0'; list the jobs to see their ids
          request_id: req_5f0c2a9e41d7b683

    Time: {type: string, format: date-time, description: In UTC.}
    OptionalTime: {type: [string, "null"], format: date-time, description: In UTC.}
    Sha256: {type: string, pattern: "^[0-9a-f]{64}$"}
    Next: {type: [string, "null"], description: "The `cursor` of the next page, or null on the last."}

    Owner: {type: string, description: The user who made it.}
    Shared: {type: boolean, description: Whether every user may read and use it.}

    Caller:
      type: object
      required: [user, admin, quota_bytes, max_queued_jobs, stored_bytes, queued_jobs, running_jobs]
      properties:
        user: {type: string}
        admin: {type: boolean}
        quota_bytes: {type: [integer, "null"], format: int64}
        max_queued_jobs: {type: integer}
        stored_bytes: {type: integer, format: int64, description: What counts towards the quota.}
        queued_jobs: {type: integer}
        running_jobs: {type: integer}

    TicketRequest:
      type: object
      required: [path]
      additionalProperties: false
      properties:
        path:
          type: string
          minLength: 1
          maxLength: 1024
          description: Of one object or stream, or of something below it.
        seconds: {type: integer, minimum: 1, maximum: 3600, default: 600, description: Its lifetime.}
      examples:
        - {path: /v1/models/paper-v1/content}

    Ticket:
      type: object
      required: [ticket, url, expires_at]
      properties:
        ticket: {type: string}
        url: {type: string, description: The path with the ticket.}
        expires_at: {$ref: "#/components/schemas/Time"}

    Recording:
      type: object
      required: [id, name, format, width, height, events, on_events, t_first_us, t_last_us, bytes,
                 sha256, warnings, options, owner, shared, created_at]
      properties:
        id: {type: string}
        name: {type: string}
        format: {type: string}
        width: {type: integer, minimum: 1}
        height: {type: integer, minimum: 1}
        events: {type: integer, format: int64, minimum: 0}
        on_events: {type: integer, format: int64, minimum: 0}
        t_first_us: {type: integer, format: int64, description: On the file's own clock.}
        t_last_us: {type: integer, format: int64}
        bytes: {type: integer, format: int64, minimum: 0}
        sha256: {$ref: "#/components/schemas/Sha256"}
        warnings:
          type: array
          description: Whatever was dropped, reordered or assumed.
          items: {type: string}
        options: {type: object, description: "Those that it was read with, and their defaults."}
        owner: {$ref: "#/components/schemas/Owner"}
        shared: {$ref: "#/components/schemas/Shared"}
        created_at: {$ref: "#/components/schemas/Time"}
      examples:
        - id: rec_3f9a1c07d2b84e6548b2d70c1a9f3c07
          name: clip.raw
          format: evt3
          width: 640
          height: 480
          events: 1200000
          on_events: 611204
          t_first_us: 4096
          t_last_us: 2003871
          bytes: 4310228
          sha256: 5d0c1e7a93b64f28a1c7e05b9d3f6a82c4e19b70d2a58f36e7b041c9a6d3f285
          warnings: []
          options: {time_unit: auto, time_order: check}
          owner: admin
          shared: false
          created_at: "2027-01-02T09:30:00.000Z"

    Dataset:
      type: object
      required: [id, name, clips, classes, splits, events, width, height, skipped, skipped_count,
                 warnings, bytes, sha256, owner, shared, created_at]
      properties:
        id: {type: string}
        name: {type: string}
        clips: {type: integer, minimum: 1}
        classes: {type: array, items: {type: string}, description: In the order of their labels.}
        splits: {type: array, items: {type: string}}
        events: {type: integer, format: int64, minimum: 0}
        width: {type: integer, minimum: 1, description: Of the widest clip.}
        height: {type: integer, minimum: 1, description: Of the tallest clip.}
        skipped:
          type: array
          description: The first of the files that were left out.
          items:
            type: object
            required: [name, reason]
            properties:
              name: {type: string}
              reason: {type: string}
        skipped_count: {type: integer, minimum: 0}
        warnings: {type: array, items: {type: string}}
        bytes: {type: integer, format: int64, minimum: 0}
        sha256: {$ref: "#/components/schemas/Sha256"}
        owner: {$ref: "#/components/schemas/Owner"}
        shared: {$ref: "#/components/schemas/Shared"}
        created_at: {$ref: "#/components/schemas/Time"}

    Ranges:
      type: object
      required: [items]
      additionalProperties: false
      properties:
        name: {type: string, minLength: 1, maxLength: 255}
        items:
          type: array
          minItems: 1
          maxItems: 1000000
          items:
            type: object
            required: [recording]
            additionalProperties: false
            properties:
              recording: {type: string, minLength: 1}
              class: {type: [string, integer], description: A whole number is taken as its text.}
              split: {type: string, description: "`train`, `val`, `test` or a usual spelling."}
              t_start_us: {type: integer, format: int64, description: The first time in the range.}
              t_end_us: {type: integer, format: int64, description: The first time after it.}
      examples:
        - items:
            - {recording: rec_3f9a1c07d2b84e6548b2d70c1a9f3c07, class: wave, split: train,
               t_start_us: 100000, t_end_us: 900000}

    Clip:
      type: object
      required: [name, class, split, events, on_events, width, height, t_first_us, t_last_us,
                 t_start_us, t_end_us]
      properties:
        name: {type: string}
        class: {type: [string, "null"]}
        split: {type: [string, "null"]}
        events: {type: integer, format: int64}
        on_events: {type: integer, format: int64}
        width: {type: integer}
        height: {type: integer}
        t_first_us: {type: integer, format: int64}
        t_last_us: {type: integer, format: int64}
        t_start_us: {type: [integer, "null"], format: int64, description: Of the range that was cut.}
        t_end_us: {type: [integer, "null"], format: int64}

    Model:
      type: object
      required: [id, name, builtin, job, layers, inputs, targets, parameters, validation_loss, spec,
                 bytes, sha256, owner, shared, created_at]
      properties:
        id: {type: string}
        name: {type: string}
        builtin: {type: boolean}
        job: {type: [string, "null"], description: The job that trained it here.}
        layers: {type: array, items: {type: integer}, description: The encoder's widths.}
        inputs: {type: array, items: {type: string}}
        targets: {type: array, items: {type: string}}
        parameters: {type: integer}
        validation_loss: {type: [number, "null"]}
        spec: {type: object, description: The spec that trained it; empty if the file has none.}
        bytes: {type: integer, format: int64, minimum: 0}
        sha256: {$ref: "#/components/schemas/Sha256"}
        owner: {$ref: "#/components/schemas/Owner"}
        shared: {$ref: "#/components/schemas/Shared"}
        created_at: {$ref: "#/components/schemas/Time"}
      examples:
        - id: mod_61d0b7c94e2a83f58a2e49c7b0d167c9
          name: from-pytorch
          builtin: false
          job: null
          layers: [16, 16, 1]
          inputs: [u]
          targets: [u]
          parameters: 6629
          validation_loss: null
          spec: {}
          bytes: 41872
          sha256: b7e2409c6a1d58f3072c9e4b1a6d83f5c02e7b94d1a36f85e0c4729b3d6a1f58
          owner: admin
          shared: false
          created_at: "2027-01-02T09:31:00.000Z"

    Artifact:
      type: object
      required: [id, name, bytes, sha256, url, job, expires_at, owner, shared, created_at]
      properties:
        id: {type: string}
        name: {type: string}
        bytes: {type: integer, format: int64, minimum: 0}
        sha256: {$ref: "#/components/schemas/Sha256"}
        url: {type: string, description: The path of its content.}
        job: {type: string}
        expires_at:
          $ref: "#/components/schemas/OptionalTime"
          description: When the server will delete it, if ever.
        owner: {$ref: "#/components/schemas/Owner"}
        shared: {$ref: "#/components/schemas/Shared"}
        created_at: {$ref: "#/components/schemas/Time"}
      examples:
        - &artifact
          id: art_c58e20a7f3b1946d91b3f7a02e85c0a7
          name: grids.h5
          bytes: 2716540
          sha256: 3a9f61c8e05d27b4f8a1c63e90b7d542a6f0e81c39d7b25a4e68f01c7b93d2a5
          url: /v1/artifacts/art_c58e20a7f3b1946d91b3f7a02e85c0a7/content
          job: job_9b42e6f01c7d5a385d7c10f6e24b96f0
          expires_at: null
          owner: admin
          shared: false
          created_at: "2027-01-02T09:32:00.140Z"

    JobType: {type: string, enum: [train, encode]}
    JobStatus: {type: string, enum: [queued, running, succeeded, failed, cancelled]}

    Job:
      type: object
      required: [id, type, name, status, spec, progress, error, result, artifacts, created_at,
                 started_at, finished_at, owner, shared, queue_position, slurm]
      properties:
        id: {type: string}
        type: {$ref: "#/components/schemas/JobType"}
        name: {type: [string, "null"]}
        status: {$ref: "#/components/schemas/JobStatus"}
        queue_position:
          type: [integer, "null"]
          minimum: 1
          description: >-
            A queued job's place, 1 for the next, if users now take turns one by one. Jobs for a
            cluster have a line of their own.
        slurm:
          type: [object, "null"]
          description: Null unless the job was handed to Slurm. From then on its status is `running`.
          required: [job_ids, state, reason, nodes, parts, parts_done]
          properties:
            job_ids:
              type: array
              description: Slurm's ids. There are several once a part has been submitted again.
              items: {type: integer}
            state:
              type: string
              enum: [pending, running, finishing, ended]
              description: While it is `finishing`, the server waits for its files or joins its parts.
            reason:
              type: [string, "null"]
              description: Why it waits, such as Slurm's `Resources`, or why Slurm cannot be reached.
            nodes: {type: array, items: {type: string}, description: Where it runs now.}
            parts: {type: integer, minimum: 1, description: More than 1 for a job array.}
            parts_done: {type: integer, minimum: 0}
        reused:
          type: boolean
          description: Only in the answer to a spec with `reuse`. Whether the job is an earlier one.
        spec:
          $ref: "#/components/schemas/JobSpec"
          description: With every default filled in.
        progress:
          type: object
          required: [fraction, eta_s]
          properties:
            fraction: {type: number, minimum: 0, maximum: 1}
            eta_s: {type: [number, "null"], description: Seconds left.}
            epoch: {type: integer, description: "Training only, as are the losses."}
            resumed_from_epoch: {type: integer, description: Where an interrupted run last went on from.}
            training_loss: {type: [number, "null"]}
            validation_loss: {type: [number, "null"]}
        error:
          type: [object, "null"]
          required: [code, detail]
          properties:
            code: {$ref: "#/components/schemas/ErrorCode"}
            detail: {type: string}
        result:
          description: Null until the job has succeeded.
          oneOf:
            - $ref: "#/components/schemas/TrainResult"
            - $ref: "#/components/schemas/EncodeResult"
            - type: "null"
        artifacts:
          type: array
          description: An encode job's first is `grids.h5`.
          items: {$ref: "#/components/schemas/Artifact"}
        owner: {$ref: "#/components/schemas/Owner"}
        shared: {$ref: "#/components/schemas/Shared"}
        created_at: {$ref: "#/components/schemas/Time"}
        started_at: {$ref: "#/components/schemas/OptionalTime"}
        finished_at: {$ref: "#/components/schemas/OptionalTime"}
      examples:
        - id: job_9b42e6f01c7d5a385d7c10f6e24b96f0
          type: encode
          name: null
          status: succeeded
          queue_position: null
          slurm: null
          spec:
            type: encode
            recordings: [rec_3f9a1c07d2b84e6548b2d70c1a9f3c07]
            window: {duration_us: 100000, tail: keep}
            representation: lstm
            model: paper-v1
            values: scaled
            polarity: merge
          progress: {fraction: 1.0, eta_s: null}
          error: null
          result:
            {grids: 20, events: 1200000, shape: [20, 1, 480, 640], clips: 1, empty_clips: 0,
             seconds: 0.1}
          artifacts: [*artifact]
          owner: admin
          shared: false
          created_at: "2027-01-02T09:32:00.000Z"
          started_at: "2027-01-02T09:32:00.010Z"
          finished_at: "2027-01-02T09:32:00.140Z"

    TrainResult:
      type: object
      required: [model, validation_loss, baseline_loss, sequences, epochs, best_epoch, steps,
                 stopped_early, seconds]
      properties:
        model: {type: string, description: The new model's id.}
        validation_loss: {type: number, description: "Of the best epoch, whose weights are kept."}
        baseline_loss: {type: number, description: Of guessing each sequence's own mean.}
        sequences: {type: integer, format: int64, description: "Trained on, over all epochs."}
        epochs: {type: integer}
        resumed_from_epoch: {type: integer, description: Where an interrupted run last went on from.}
        best_epoch: {type: integer}
        steps: {type: integer, format: int64}
        stopped_early: {type: boolean}
        denoise: {$ref: "#/components/schemas/DenoiseResult"}
        seconds: {type: number}

    EncodeResult:
      type: object
      required: [grids, events, shape, clips, empty_clips, seconds]
      properties:
        grids: {type: integer}
        events: {type: integer, format: int64}
        shape:
          type: array
          description: "Of `/grids`: N, C, H, W."
          items: {type: integer}
          minItems: 4
          maxItems: 4
        clips: {type: integer}
        empty_clips: {type: integer, description: Clips that gave no grid.}
        denoise: {$ref: "#/components/schemas/DenoiseResult"}
        seconds: {type: number}

    DenoiseResult:
      type: object
      description: Only for a job with `denoise`.
      required: [events, removed]
      properties:
        events:
          type: integer
          format: int64
          description: That went into the filters. Training filters only a part of a large input.
        removed:
          type: object
          required: [hot_pixel, refractory, background]
          properties:
            hot_pixel: {type: integer, format: int64}
            refractory: {type: integer, format: int64}
            background: {type: integer, format: int64}

    Upload:
      type: object
      required: [id, name, owner, offset, length, metadata, created_at, expires_at]
      properties:
        id: {type: string}
        name: {type: [string, "null"], description: From the metadata.}
        owner: {$ref: "#/components/schemas/Owner"}
        offset: {type: integer, format: int64, minimum: 0, description: How many bytes are durable.}
        length: {type: [integer, "null"], format: int64, minimum: 0, description: Null while deferred.}
        metadata: {type: [string, "null"], description: Upload-Metadata as it was sent.}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}

    UploadPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Upload"}}
        next: {$ref: "#/components/schemas/Next"}

    RecordingPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Recording"}}
        next: {$ref: "#/components/schemas/Next"}

    DatasetPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Dataset"}}
        next: {$ref: "#/components/schemas/Next"}

    ClipPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Clip"}}
        next: {$ref: "#/components/schemas/Next"}

    JobPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Job"}}
        next: {$ref: "#/components/schemas/Next"}

    ModelPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Model"}}
        next: {$ref: "#/components/schemas/Next"}

    ArtifactPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Artifact"}}
        next: {$ref: "#/components/schemas/Next"}

    JobSpec:
      oneOf:
        - $ref: "#/components/schemas/TrainSpec"
        - $ref: "#/components/schemas/EncodeSpec"
      discriminator:
        propertyName: type
        mapping:
          train: "#/components/schemas/TrainSpec"
          encode: "#/components/schemas/EncodeSpec"

    JobName:
      type: string
      minLength: 1
      maxLength: 255
      description: Names the job, and the model that it trains. At most 255 bytes of UTF-8.
    Reuse:
      type: boolean
      description: >-
        Returns your job with the same resolved spec, if it is unfinished, or has succeeded and still
        has all that it made. It is not kept in the spec.
    RecordingIds:
      type: array
      items: {type: string, minLength: 1}
      minItems: 1
      maxItems: 1000000
      description: The input. Windows never cross recordings.
    Split:
      type: string
      minLength: 1
      maxLength: 255
      description: >-
        Which of the dataset's splits to read, or `all`, the default. Training on a dataset that has
        splits must give it, so that test data is not learned by accident.
    JobTime:
      type: integer
      format: int64
      minimum: -2305843009213693952
      maximum: 2305843009213693952
    Downscale:
      type: integer
      minimum: 1
      maximum: 8192
      description: Divides x and y, rounding down. A model brings its own.
    Polarity:
      type: string
      enum: [merge, split, "on", "off"]
      description: Which events make a pixel's sequence. `split` gives OFF channels, then ON.

    Denoise:
      type: [boolean, object]
      description: >-
        The noise filters. They default to those that the model was trained with, and an object
        changes those. `true` takes the defaults below, and `false` turns the filters off.
      additionalProperties: false
      properties:
        threshold:
          type: number
          minimum: 0
          maximum: 1000000
          default: 0.3
          description: The evidence from its neighbours that an event needs; 0 for none.
        tau_us:
          type: integer
          minimum: 1
          maximum: 1000000
          default: 20000
          description: The time in which evidence decays to 1/e.
        radius:
          type: integer
          minimum: 1
          maximum: 3
          default: 2
          description: How far the neighbourhood reaches, in pixels.
        hot_pixel_ratio:
          type: integer
          minimum: 0
          maximum: 100000
          default: 8
          description: Removes pixels this many times as busy as their neighbours; 0 keeps them.
        refractory_us:
          type: integer
          minimum: 0
          maximum: 1000000
          default: 20
          description: The least time between a pixel's events.

    Window:
      type: object
      description: >-
        At most one of `events`, `duration_us` and `whole`. With none of them, the other fields
        change the default window.
      additionalProperties: false
      properties:
        events:
          type: integer
          minimum: 1
          maximum: 16777216
          description: A window for each run of this many events.
        duration_us:
          type: integer
          format: int64
          minimum: 1
          maximum: 2305843009213693952
          description: A window for each span of this many microseconds.
        whole: {type: boolean, description: Each clip as one window.}
        origin_us:
          type: integer
          format: int64
          minimum: -2305843009213693952
          maximum: 2305843009213693952
          description: Where the first window by time starts. By default, at the range's start, else the first event.
        tail:
          type: string
          enum: [keep, drop]
          description: What becomes of the last, partial window. It is kept unless this says `drop`.
        ends_us:
          type: array
          items: {$ref: "#/components/schemas/JobTime"}
          minItems: 1
          maxItems: 10000000
          description: >-
            One window for each of these times, in this order: the last `events` events, or the
            last `duration_us` microseconds, before it.

    TrainSpec:
      type: object
      required: [type]
      oneOf: [{required: [recordings]}, {required: [dataset]}]
      additionalProperties: false
      properties:
        type: {type: string, const: train}
        name: {$ref: "#/components/schemas/JobName"}
        reuse: {$ref: "#/components/schemas/Reuse"}
        recordings: {$ref: "#/components/schemas/RecordingIds"}
        dataset: {type: string, minLength: 1, description: "The input, in place of `recordings`."}
        split: {$ref: "#/components/schemas/Split"}
        t_start_us: {$ref: "#/components/schemas/JobTime", description: Leaves out events before this time.}
        t_end_us: {$ref: "#/components/schemas/JobTime", description: Leaves out events from this time on.}
        downscale: {$ref: "#/components/schemas/Downscale", default: 1}
        denoise: {$ref: "#/components/schemas/Denoise", default: false}
        window: {$ref: "#/components/schemas/Window", default: {events: 10000}}
        polarity: {$ref: "#/components/schemas/Polarity", default: merge}
        preset:
          type: string
          enum: [paper, rich]
          default: paper
          description: >-
            Whose settings are the defaults, `paper-v1`'s or `rich-v1`'s. `rich` changes those of
            `inputs`, `targets` and `layers`, and gives each target a latent unit of its own.
        inputs:
          type: array
          items: {type: string, minLength: 1}
          minItems: 1
          maxItems: 12
          default: [u]
          description: >-
            The features of an event that the encoder reads, each at most once: `u`, `polarity`,
            `off_early`, `off_middle`, `off_late`, `on_early`, `on_middle`, `on_late`,
            `edge_0`, `edge_45`, `edge_90`, `edge_135`.
        targets:
          type: array
          items: {type: string, minLength: 1}
          minItems: 1
          maxItems: 12
          default: [u]
          description: The features that the decoder must give back, from the same list.
        layers:
          type: array
          items: {type: integer, minimum: 1, maximum: 256}
          minItems: 1
          maxItems: 8
          default: [16, 16, 1]
          description: The encoder's widths; the last is the latent's.
        init_model:
          type: string
          minLength: 1
          description: >-
            A model to fine-tune. It settles the preset, the layers and the features, and its window
            and polarity become the defaults, and so do its denoise and downscale.
        validation_split:
          type: string
          minLength: 1
          maxLength: 255
          description: The dataset's split to validate on, in place of a tenth of the sample.
        epochs:
          type: integer
          minimum: 1
          maximum: 1000000
          default: 10
          description: Passes over the sample. If it is given, it is exact.
        min_steps:
          type: integer
          minimum: 0
          maximum: 1000000
          default: 6000
          description: Epochs are added until there are this many steps. 0 if `epochs` is given.
        patience:
          type: integer
          minimum: 0
          maximum: 1000000
          default: 5
          description: Stop after this many epochs without gain. 0, for never, if `epochs` is given.
        batch_size:
          type: integer
          minimum: 1
          maximum: 65536
          default: 64
          description: Sequences a step.
        learning_rate:
          type: number
          minimum: 1.0e-12
          maximum: 1.0e+12
          default: 0.001
          description: Adam's step size.
        seed:
          type: integer
          format: int64
          minimum: 0
          maximum: 9007199254740992
          default: 0
          description: For the sample, the first weights and the batches.
        max_sequences:
          type: integer
          minimum: 1
          maximum: 10000000
          default: 100000
          description: The size of the even sample of sequences. A tenth validates, unless `validation_split` is given.

    EncodeSpec:
      type: object
      description: The window, polarity, denoise and downscale default to those that the model was trained with.
      required: [type]
      oneOf: [{required: [recordings]}, {required: [dataset]}]
      additionalProperties: false
      properties:
        type: {type: string, const: encode}
        name: {$ref: "#/components/schemas/JobName"}
        reuse: {$ref: "#/components/schemas/Reuse"}
        recordings: {$ref: "#/components/schemas/RecordingIds"}
        dataset: {type: string, minLength: 1, description: "The input, in place of `recordings`."}
        split: {$ref: "#/components/schemas/Split"}
        t_start_us: {$ref: "#/components/schemas/JobTime", description: Leaves out events before this time.}
        t_end_us: {$ref: "#/components/schemas/JobTime", description: Leaves out events from this time on.}
        downscale: {$ref: "#/components/schemas/Downscale", default: 1}
        denoise: {$ref: "#/components/schemas/Denoise", default: false}
        window: {$ref: "#/components/schemas/Window"}
        polarity: {$ref: "#/components/schemas/Polarity"}
        representation:
          type: string
          enum: [lstm, count, sae, exp, voxel, snn]
          default: lstm
          description: What a grid holds.
        model: {type: string, minLength: 1, default: paper-v1, description: The model's id.}
        values:
          type: string
          enum: [scaled, raw]
          default: scaled
          description: The latent brought into [1/255, 1], or as it is. Only for `lstm`.
        tau_us:
          type: integer
          format: int64
          minimum: 1
          maximum: 2305843009213693952
          default: 30000
          description: The time constant. Only for `exp`.
        bins:
          type: integer
          minimum: 1
          maximum: 256
          default: 5
          description: The number of time bins. Only for `voxel`.
        stack:
          type: integer
          minimum: 1
          maximum: 1024
          default: 1
          description: Puts this many consecutive windows into one grid's channels, oldest first.
        dtype:
          type: string
          enum: [float32, uint8]
          default: float32
          description: "`uint8` stores `round(255 v)`, or a count up to 255. Not for signed values."
        width:
          type: integer
          minimum: 1
          maximum: 8192
          description: Pads grids at the right to this width.
        height:
          type: integer
          minimum: 1
          maximum: 8192
          description: Pads grids at the bottom to this height.
    Losses:
      type: object
      description: >-
        Three lists of one length. Past 2048 epochs they hold the first, then every second,
        fourth... and the latest.
      required: [epochs, training_loss, validation_loss]
      properties:
        epochs: {type: array, items: {type: integer, minimum: 1}}
        training_loss: {type: array, items: {type: number}}
        validation_loss: {type: array, items: {type: number}}
    Frames:
      type: object
      required:
        [count, channels, height, width, dtype, representation, signed, ranges, colormap,
         class_names, items, next]
      properties:
        count: {type: integer, minimum: 0, description: How many frames the artifact holds.}
        channels: {type: integer, minimum: 1}
        height: {type: integer, minimum: 1}
        width: {type: integer, minimum: 1}
        dtype: {type: string, enum: [float32, uint8]}
        representation: {type: string}
        signed: {type: boolean, description: Whether values may be negative.}
        ranges:
          description: Each channel's default colour range, as [min, max].
          type: array
          items: {type: array, items: {type: number}, minItems: 2, maxItems: 2}
        colormap: {type: string, description: The default colour map.}
        class_names: {type: array, items: {type: string}}
        items: {type: array, items: {$ref: "#/components/schemas/Frame"}}
        next: {type: [string, "null"], description: "The `cursor` of the next page, if any."}
    Frame:
      type: object
      required: ["n", t_start_us, t_end_us, events, clip, clip_name, label]
      properties:
        "n": {type: integer, minimum: 0}
        t_start_us: {type: integer, format: int64}
        t_end_us: {type: integer, format: int64}
        events: {type: integer, minimum: 0}
        clip: {type: integer, minimum: 0}
        clip_name: {type: string}
        label: {type: [integer, "null"], description: "An index into `class_names`, if it has a class."}
    Rate:
      type: object
      required: [t_start_us, t_end_us, edges_us, events]
      properties:
        t_start_us: {type: integer, format: int64}
        t_end_us: {type: integer, format: int64}
        edges_us:
          description: Bin i runs from edge i to just before edge i + 1.
          type: array
          items: {type: integer, format: int64}
        events: {type: array, items: {type: integer, format: int64, minimum: 0}}
