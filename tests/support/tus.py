"""The tus protocol by hand, for what a well-behaved client does not do."""

import base64
import contextlib

from support.serving import until
from support.wire import start_request

VERSION = {"Tus-Resumable": "1.0.0"}
BYTES = VERSION | {"Content-Type": "application/offset+octet-stream"}


def metadata(**pairs):
    return ",".join(
        f"{key} {base64.b64encode(text.encode()).decode()}" for key, text in pairs.items()
    )


def create(client, length, expect=201, headers=None, **options):
    """Answers with the response. A length of None is deferred."""
    size = {"Upload-Defer-Length": "1"} if length is None else {"Upload-Length": str(length)}
    return client.post("/v1/uploads", expect, headers=VERSION | size | (headers or {}), **options)


def start(client, length, **pairs):
    """Creates an upload, and returns its path."""
    return create(client, length, headers={"Upload-Metadata": metadata(**pairs)}).headers[
        "Location"
    ]


def patch(client, path, offset, data, expect=204, headers=None):
    headers = BYTES | {"Upload-Offset": str(offset)} | (headers or {})
    return client.request("PATCH", path, expect, data=data, headers=headers)


def head(client, path, expect=200):
    return client.request("HEAD", path, expect, headers=VERSION).headers


def offset(client, path):
    return int(head(client, path)["Upload-Offset"])


def finished(client, data, **pairs):
    path = start(client, len(data), **pairs)
    patch(client, path, 0, data)
    return path


def id_of(path):
    return path.rpartition("/")[2]


def use(client, path, expect=201, collection="recordings", headers=None, **query):
    """Names the upload in a create call, and returns the response."""
    query = {"upload": id_of(path), **query}
    return client.post(f"/v1/{collection}", expect, params=query, headers=headers)


def file_of(server, path):
    return server.data / "files" / "uploads" / id_of(path)


def files(server):
    return {file.name for file in server.data.glob("files/uploads/*")}


@contextlib.contextmanager
def stalled_patch(client, path, data, start, stop):
    """Yields the socket of a PATCH of data[start:], once the server has written data[:stop]."""
    headers = BYTES | {"Upload-Offset": start, "Content-Length": len(data) - start}
    with start_request(client, f"PATCH {path}", headers, data[start:stop]) as connection:
        until(lambda: file_of(client, path).read_bytes()[:stop] == data[:stop])
        yield connection
