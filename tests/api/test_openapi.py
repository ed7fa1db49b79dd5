"""Holds openapi.yaml to the server: its routes, its answers and the fields that it takes."""

import io
import re
import zipfile

import jsonschema
import openapi_spec_validator
import pytest

from support import tus
from support.openapi import DOCUMENT, OPERATIONS, PATHS, SCHEMAS, SOURCE, TEXT
from support.product import ROOT, run
from support.serving import until
from support.wire import endless_training, send, small_recording

SPECS = {"train": SCHEMAS["TrainSpec"], "encode": SCHEMAS["EncodeSpec"]}


def closed(schema):
    """The schema, refusing any field that it does not describe."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | extra


def validate(value, schema):
    jsonschema.Draft202012Validator(closed(schema)).validate(value)


def test_the_document_is_valid_and_served(server):
    openapi_spec_validator.validate(SOURCE)
    assert server.get("/openapi.yaml").content.decode() == TEXT
    assert DOCUMENT["info"]["version"] == server.get("/healthz").json()["version"]


def examples_in(node):
    """Each (example, schema) under `node`."""
    if isinstance(node, dict):
        if "example" in node:
            yield node["example"], node["schema"]
        if isinstance(node.get("examples"), dict):
            yield from ((each["value"], node["schema"]) for each in node["examples"].values())
        else:
            yield from ((each, node) for each in node.get("examples", []))
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from examples_in(child)


def test_the_examples_fit_their_schemas():
    examples = list(examples_in([DOCUMENT["components"], PATHS["/v1/jobs"]["post"]["requestBody"]]))
    assert len(examples) > 10
    for example, schema in examples:
        validate(example, schema)


def test_the_paths_are_those_of_the_route_table():
    sources = "".join(file.read_text() for file in (ROOT / "api" / "http").glob("*.c"))
    headers = "".join(file.read_text() for file in (ROOT / "api" / "http").glob("*.h"))
    for name, path in re.findall(r'#define (\w+_PATH) ("/[^"]*")', headers + sources):
        sources = sources.replace(name, path)
    assert set(re.findall(r'\{[A-Z |]+,\s+"(/[^"]*)"', sources)) == set(PATHS)


@pytest.mark.parametrize("path", PATHS)
def test_the_methods_are_those_that_the_server_allows(server, path):
    allowed = send(server, f"TRACE {path.format(id='x', n=0)}").headers["Allow"].lower().split(", ")
    assert set(allowed) - {"head"} == set(PATHS[path])


def test_the_error_codes_are_the_servers_and_the_manual_has_each():
    codes = re.findall(r'X\(ERR_\w+, "(\w+)"', (ROOT / "common" / "error.h").read_text())
    assert SCHEMAS["ErrorCode"]["enum"] == codes
    manual = (ROOT / "docs" / "api.md").read_text()
    assert [code for code in codes if f"`{code}`" not in manual] == []


class CheckedClient:
    """Checks each answer against the document, and notes the operations that have succeeded."""

    def __init__(self, server):
        self.server = server
        self.succeeded = set()

    def __call__(self, method, path, status, id=None, **options):
        answer = self.server.request(method, path.format(id=id, n=0), status, **options)
        described = PATHS[path][method]["responses"][str(status)]
        for name, header in described.get("headers", {}).items():
            assert name in answer.headers or not header.get("required"), name
        if status < 300:
            self.succeeded.add((method, path))
        if "content" not in described:
            assert answer.content == b""
            return None
        schema = described["content"][answer.headers["Content-Type"].split(";")[0]].get("schema")
        if "json" not in answer.headers["Content-Type"]:
            return answer.close() if options.get("stream") else answer.content
        validate(answer.json(), schema)
        return answer.json()


def run_jobs(call, recording):
    """Takes jobs through every status, and returns the example train and encode jobs, finished."""
    endless = call("post", "/v1/jobs", 202, json=endless_training(recording))["id"]
    until(lambda: "epoch" in call("get", "/v1/jobs/{id}", 200, endless)["progress"])
    call("get", "/v1/jobs/{id}/checkpoint", 200, endless)
    call("delete", "/v1/recordings/{id}", 409, recording["id"])
    call("post", "/v1/jobs/{id}/cancel", 200, endless)

    def finish(spec):
        spec = spec | {"recordings": [recording["id"]]}
        return call("post", "/v1/jobs", 202, json=spec, headers={"Prefer": "wait=600"})

    assert finish({"type": "train", "window": {"events": 10**6, "tail": "drop"}})["error"]
    examples = PATHS["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]["examples"]
    jobs = [finish(examples[kind]["value"]) for kind in ("train", "encode")]
    assert [job["status"] for job in jobs] == ["succeeded", "succeeded"]
    return jobs


def watch(call, finished):
    call("get", "/v1/jobs/{id}/losses", 200, finished)
    call("get", "/v1/jobs/{id}/events", 200, finished)
    call("get", "/v1/jobs/{id}/events", 204, finished, headers={"Last-Event-ID": "done"})
    call("get", "/v1/events", 200, stream=True)


def run_upload(call):
    call("options", "/v1/uploads", 204)
    call("post", "/v1/uploads", 412)
    id = call("post", "/v1/uploads", 201, headers=tus.VERSION | {"Upload-Length": "4"})["id"]
    path, headers = "/v1/uploads/{id}", tus.BYTES | {"Upload-Offset": "0"}
    for status in (204, 409):
        call("patch", path, status, id, data=b"ab", headers=headers)
    call("post", path, 200, id, headers=tus.VERSION | {"X-HTTP-Method-Override": "HEAD"})
    assert call("get", "/v1/uploads", 200)["items"] == [call("get", path, 200, id)]
    call("delete", path, 204, id, headers=tus.VERSION)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_every_operation_answers_as_described(own_server):
    call = CheckedClient(own_server)
    for path in ("/healthz", "/openapi.yaml", "/openapi.json", "/", "/docs", "/v1/me", "/metrics"):
        call("get", path, 200)
    call("get", "/dashboard/{id}", 200, "docs.css")
    call("get", "/dashboard/{id}", 404, "none.js")
    call("post", "/v1/samples", 201, json={"seed": 1})
    run_upload(call)
    call("post", "/v1/tickets", 201, json=SCHEMAS["TicketRequest"]["examples"][0])
    files = {
        "recordings": small_recording(),
        "datasets": zipped({"train/cars/a.csv": small_recording()}),
        "models": call("get", "/v1/models/{id}/content", 200, "paper-v1"),
    }
    made = {}
    for collection, file in files.items():
        for method in ("post", "put"):
            call(method, f"/v1/{collection}", 422, data=b"\x89HDF\r\n")
            call(method, f"/v1/{collection}", 201, files={"file": file})
            made[collection] = call(method, f"/v1/{collection}/{{id}}", 201, "a", data=file)
    again = call("post", "/v1/recordings/{id}/reread", 201, made["recordings"]["id"])
    ranges = {"items": [{"recording": again["id"], "t_start_us": 0}]}
    for dataset in (made["datasets"], call("post", "/v1/datasets", 201, json=ranges)):
        call("get", "/v1/datasets/{id}/clips", 200, dataset["id"])
    trained, made["jobs"] = run_jobs(call, made["recordings"])
    made["artifacts"] = made["jobs"]["artifacts"][0]
    watch(call, trained["id"])
    for part in ("frames", "frames/{n}.png", "frames/{n}.npy"):
        call("get", "/v1/artifacts/{id}/" + part, 200, made["artifacts"]["id"])
        call("get", "/v1/artifacts/{id}/" + part, 409, trained["artifacts"][0]["id"])
    for part in ("preview.png", "rate"):
        call("get", "/v1/recordings/{id}/" + part, 200, made["recordings"]["id"])
    call("get", "/v1/recordings/{id}/events", 200, made["recordings"]["id"])
    call("post", "/v1/jobs", 400, data=b"{")
    call("post", "/v1/jobs", 422, json={"type": "encode"})
    call("post", "/v1/jobs/{id}/cancel", 409, made["jobs"]["id"])

    for collection in ("artifacts", "jobs", "models", "recordings", "datasets"):
        path, id = f"/v1/{collection}/{{id}}", made[collection]["id"]
        assert made[collection] in call("get", f"/v1/{collection}", 200)["items"]
        call("get", f"/v1/{collection}", 200, params={"limit": 1})
        call("get", path, 401, id, headers={"Authorization": None})
        call("get", path, 200, id)
        call("patch", path, 200, id, json={"shared": False})
        if collection != "jobs":
            call("get", path + "/content", 200, id)
            call("get", path + "/content", 206, id, headers={"Range": "bytes=0-3"})
            call("get", path + "/content", 304, id, headers={"If-None-Match": "*"})
            call("get", path + "/content", 416, id, headers={"Range": "bytes=-0"})
        call("delete", path, 204, id)
        call("get", path, 404, id)
        made["jobs"]["artifacts"] = []  # the first round has deleted it
    assert call.succeeded == set(OPERATIONS)


def demand(schema):
    """How the server words what a field of this schema takes."""
    if "enum" in schema:
        return "one of " + ", ".join(schema["enum"])
    match schema["type"]:
        case "boolean":
            return "true or false"
        case "object":
            return "an object"
        case ["boolean", "object"]:
            return "true, false or an object"
        case "integer":
            return "a whole number from {minimum} to {maximum}".format(**schema)
        case "number":
            return "a number from {minimum:g} to {maximum:g}".format(**schema)
        case "string" if "maxLength" in schema:
            return "UTF-8 text of {minLength} to {maxLength} bytes".format(**schema)
        case "string":
            return "UTF-8 text that is not empty"
    start = "a list of {minItems} to {maxItems} ".format(**schema)
    if schema["items"]["type"] == "string":
        return start + "texts, none empty"
    return start + "whole numbers, each from {minimum} to {maximum}".format(**schema["items"])


def check_fields(fields, refusal):
    """`refusal(name)` is the server's detail for that field with a value that no field takes."""
    listed = refusal("no_such_field").partition("the fields are: ")[2]
    assert set(listed.split(", ")) == (set(fields) or {"none"})
    for name, schema in fields.items():
        if "const" not in schema:
            assert f'{name}" must be {demand(schema)}, not ' in refusal(name)


def query_fields(method, path):
    parameters = PATHS[path][method].get("parameters", [])
    return {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}


@pytest.mark.parametrize(("method", "path"), [each for each in OPERATIONS if "/v1" in each[1]])
def test_query_parameters_are_the_servers(server, method, path):
    def refusal(name):
        return server.request(method, f"{path.format(id='x', n=0)}?{name}=%FF", 422).json()[
            "detail"
        ]

    check_fields(query_fields(method, path), refusal)


@pytest.mark.parametrize("kind", SPECS)
def test_job_fields_are_the_servers(server, kind):
    def refusal(**fields):
        return server.submit(422, type=kind, **fields)["detail"]

    fields = SPECS[kind]["properties"]
    check_fields(fields, lambda name: refusal(**{name: None}))
    for parent, schema in fields.items():
        if "properties" in schema:
            check_fields(
                schema["properties"], lambda name, at=parent: refusal(**{at: {name: None}})
            )


def defaults_of(fields):
    return {name: schema["default"] for name, schema in fields.items() if "default" in schema}


@pytest.mark.parametrize("kind", SPECS)
def test_job_defaults_are_the_servers(server, kind):
    required = {"type": kind, "recordings": [server.upload(small_recording())["id"]]}
    job = server.submit(**required)
    server.post(f"/v1/jobs/{job['id']}/cancel")
    trained = server.get("/v1/models/paper-v1").json()["spec"]
    inherited = {name: trained[name] for name in ("window", "polarity")}
    # A spec shows only the options of its own representation.
    others = ("exp", "voxel") if kind == "encode" else ()
    specs = [server.run_job(**required, representation=other)["spec"] for other in others]
    shown = {name: value for spec in (*specs, job["spec"]) for name, value in spec.items()}
    assert shown == required | inherited | defaults_of(SPECS[kind]["properties"])


def test_import_defaults_are_those_that_the_command_line_shows():
    fields = query_fields("post", "/v1/recordings")
    shown = {}
    for entry in re.split(r"\n +--", run("inspect", "--help").stdout)[1:]:
        name = entry.split()[0].replace("-", "_")
        if name in fields and (default := re.search(r"\(default:\s+(\S+)\)", entry)):
            shown[name] = default[1]
    assert shown == defaults_of(fields)


def test_a_list_has_the_default_size(own_server):
    (limit,) = defaults_of(query_fields("get", "/v1/jobs")).values()
    spec = endless_training(own_server.upload(small_recording()))
    for _ in range(limit + 1):
        own_server.submit(**spec)
    assert len(own_server.get("/v1/jobs").json()["items"]) == limit
