"""Data folders that earlier releases wrote open whole. `make fixture` adds the current one's."""

import hashlib
import json
import shutil

import numpy as np
import pytest

from support import jobs, tus
from support.admin import check
from support.product import ROOT, Server
from support.serving import listed, read_job, until

FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("*.tar.xz"))
LASTING = ["id", "type", "name", "spec", "created_at"]  # of a job that has not ended


def as_before(now, before):
    """`now` without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: as_before(now[key], before[key]) for key in before if key in now}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(as_before, now, before))
    return now


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def opened(request, tmp_path):
    """A server on the fixture, and what its clients must see."""
    shutil.unpack_archive(request.param, tmp_path / "data")
    check(tmp_path / "data")
    with Server(tmp_path / "data", "--threads", 1) as server:
        yield server, json.loads(request.param.with_suffix("").with_suffix(".json").read_text())
    check(server.data)


def test_the_first_release_has_a_fixture():
    assert FIXTURES[0].name == "schema-1.tar.xz"


def test_every_object_is_as_it_was(opened):
    server, expected = opened
    for collection, items in expected["objects"].items():
        for item in items:
            url = f"/v1/{collection}/{item['id']}"
            now = server.get(url).json()
            assert now["owner"] == item.get("owner", "admin")
            assert now["shared"] == item.get("shared", item.get("builtin", False))
            if item.get("status") in ("queued", "running"):
                item = {key: item[key] for key in LASTING}
            assert as_before(now, item) == item
            if collection != "jobs":
                body = server.get(f"{url}/content").content
                assert hashlib.sha256(body).hexdigest() == item["sha256"]
    for url, sha256 in expected["events_sha256"].items():
        assert hashlib.sha256(server.get(url).content).hexdigest() == sha256
    for url, page in expected["clips"].items():
        assert as_before(server.get(url).json(), page) == page
    for upload in expected.get("uploads", []):
        body, offset = upload["body"].encode(), upload["offset"]
        tus.patch(server, upload["url"], offset, body[offset:])
        assert tus.use(server, upload["url"]).json()["sha256"] == hashlib.sha256(body).hexdigest()


def test_every_token_opens_what_it_did(opened):
    server, expected = opened
    stored = {item["id"] for items in expected["objects"].values() for item in items}
    for user in expected["users"].values():
        client = server.holding(user["token"])
        seen = [id_ for name in expected["objects"] for id_ in listed(client, name)]
        assert [id_ for id_ in seen if id_ in stored] == user["sees"]
    for token in expected["revoked_tokens"]:
        server.holding(token).get("/v1/jobs", 401)
    shared = [job["id"] for job in expected["objects"]["jobs"] if job.get("shared")]
    assert listed(server.user("newcomer"), "jobs") == shared


def test_old_jobs_go_on_and_new_ones_give_the_same_grids(opened):
    server, expected = opened
    old = expected["objects"]["jobs"]
    (queued,), (endless,) = ([j for j in old if j["status"] == s] for s in ("queued", "running"))
    until(lambda: "validation_loss" in read_job(server, endless)["progress"])
    server.post(f"/v1/jobs/{endless['id']}/cancel", 200)
    assert server.wait(queued)["artifacts"]
    encodings = [job for job in old if (job["type"], job["status"]) == ("encode", "succeeded")]
    assert encodings
    for job in encodings:
        spec = {key: job["spec"].get(key) for key in ("type", "model", "recordings", "dataset")}
        again = server.run_job(**{key: value for key, value in spec.items() if value})
        before, now = (jobs.datasets(jobs.artifact(server, each))["grids"] for each in (job, again))
        assert before.any()
        np.testing.assert_allclose(now, before, atol=1e-3)
    recordings, model = queued["spec"]["recordings"], queued["spec"]["model"]
    server.run_job(type="train", recordings=recordings, init_model=model, epochs=1)
