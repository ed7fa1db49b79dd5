"""Puts real ids and files into most of what Schemathesis generates, so that it gets past the 404s.

SCHEMATHESIS_OBJECTS names a folder with ids.json, and a file for each collection that takes one.
"""

import json
import os
import re
import zlib
from pathlib import Path

import requests
import schemathesis

FOLDER = Path(os.environ["SCHEMATHESIS_OBJECTS"])
# By collection: the first is kept, and the last is there to be deleted.
IDS = json.loads((FOLDER / "ids.json").read_text())
UPLOAD_PATH = re.compile(r"/v1/(recordings|datasets|models)(/\{id\})?")
ID_FIELDS = {
    "artifact": "artifacts",
    "dataset": "datasets",
    "init_model": "models",
    "job": "jobs",
    "model": "models",
    "recording": "recordings",
    "recordings": "recordings",
}

schemathesis.serializer.alias("application/offset+octet-stream", "application/octet-stream")


def with_real_ids(value, collection=None):
    if isinstance(value, dict):
        return {name: with_real_ids(each, ID_FIELDS.get(name)) for name, each in value.items()}
    if isinstance(value, list):
        return [with_real_ids(each, collection) for each in value]
    return IDS[collection][0] if collection and isinstance(value, str) else value


@schemathesis.hook
def before_call(_context, case, **_):
    # A generated job may run for days.
    if isinstance(prefer := (case.headers or {}).get("Prefer"), str):
        case.headers["Prefer"] = re.sub(r"\d+", "0", prefer)
    generated = repr((case.path_parameters, case.query, case.body)).encode(errors="replace")
    collection = case.path.removeprefix("/v1/").partition("/")[0]
    if (checksum := zlib.crc32(generated)) % 4 == 0:
        return
    if (case.headers or {}).get("Idempotency-Key"):  # or most would repeat a key, and get a 422
        case.headers["Idempotency-Key"] = f"{case.method} {case.path} {checksum}"
    if case.path == "/v1/jobs" and isinstance(case.body, dict) and "dataset" not in case.body:
        case.body.setdefault("recordings", [""])
    if collection in IDS and "id" in (case.path_parameters or {}):
        case.path_parameters["id"] = IDS[collection][-1 if case.method.upper() == "DELETE" else 0]
    case.query = with_real_ids(case.query) if isinstance(case.query, dict) else case.query
    if case.media_type == "application/json":
        case.body = with_real_ids(case.body)
    elif case.method.upper() in ("POST", "PUT") and UPLOAD_PATH.fullmatch(case.path):
        case.media_type, case.body = "application/octet-stream", (FOLDER / collection).read_bytes()


@schemathesis.hook
def after_call(_context, case, response):
    if case.path == "/v1/jobs" and response.status_code == 202:
        with requests.Session() as session:
            session.trust_env = False
            url = f"{response.request.url.partition('?')[0]}/{response.json()['id']}/cancel"
            token = {"Authorization": response.request.headers["Authorization"]}
            session.post(url, headers=token, timeout=600)
