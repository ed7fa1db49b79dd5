"""Requests generated from openapi.yaml get no 5xx, and no answer that departs from it."""

import json
import os
import subprocess
import sys

import pytest

from support.audit import assert_check_is_clean, upload_bodies
from support.product import ROOT, run

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


def store_objects(server, folder):
    """At least two of each kind, noted in `folder` for the hooks."""
    ids = {}
    for collection, body in upload_bodies(server).items():
        (folder / collection).write_bytes(body)
        made = (server.post(f"/v1/{collection}", 201, data=body) for _ in range(2))
        ids[collection] = [answer.json()["id"] for answer in made]
    jobs = [server.run_job(type="encode", recordings=ids["recordings"][:1]) for _ in range(3)]
    ids["jobs"] = [job["id"] for job in jobs]
    ids["artifacts"] = [job["artifacts"][0]["id"] for job in jobs[:2]]
    headers = {"Tus-Resumable": "1.0.0", "Upload-Length": "1000"}
    made = (server.post("/v1/uploads", 201, headers=headers) for _ in range(2))
    ids["uploads"] = [answer.headers["Location"].rpartition("/")[2] for answer in made]
    (folder / "ids.json").write_text(json.dumps(ids))


@pytest.mark.parametrize(
    ("phases", "examples"),
    [
        pytest.param("examples,coverage,fuzzing", 10, id="short"),
        pytest.param("fuzzing,stateful", 200, id="long", marks=pytest.mark.slow),
    ],
)
def test_generated_requests_are_answered_as_described(own_server, tmp_path, phases, examples):
    token = run("token", "create", "ada", "--data", own_server.data).stdout.strip()
    own_server.session.headers["Authorization"] = f"Bearer {token}"
    store_objects(own_server, tmp_path)
    flags = {
        "url": own_server.url,
        "header": f"Authorization: Bearer {token}",
        "checks": ",".join(CHECKS),
        "phases": phases,
        "max-examples": examples,
        "seed": os.environ.get("EVENT_LSTM_SEED", 0),
        "generation-database": "none",
        "suppress-health-check": "all",
        "request-timeout": 600,
        "max-redirects": 0,
        "exclude-path": "/v1/events",  # it never ends; the hooks give other streams a finished job
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", ROOT / "openapi.yaml"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    env = os.environ | {
        "SCHEMATHESIS_HOOKS": str(ROOT / "tests" / "support" / "schemathesis_hooks.py"),
        "SCHEMATHESIS_OBJECTS": str(tmp_path),
        "no_proxy": "127.0.0.1",
    }
    assert subprocess.run(command, cwd=tmp_path, env=env, check=False).returncode == 0
    assert len(own_server.get("/v1/jobs").json()["items"]) > 2  # some generated specs were taken
    assert_check_is_clean(own_server)
