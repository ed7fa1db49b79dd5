"""Idempotency-Key and `reuse`."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import archives
from support.lab import share
from support.product import Server
from support.serving import ENDLESS, clip, listed, quick, scratch, until


def key():
    return {"Idempotency-Key": str(uuid.uuid4())}


def creates(server):
    """For each kind of create: its path, a request, and another."""
    one, other = (server.upload(clip(seed))["id"] for seed in (1, 2))
    models = [server.get(f"/v1/models/{id}/content").content for id in ("paper-v1", "rich-v1")]
    return [
        ("/v1/recordings", *({"data": clip(seed)} for seed in (1, 2))),
        ("/v1/recordings", *({"files": {"file": (name, clip())}} for name in "ab")),
        ("/v1/recordings", *({"data": clip(), "params": {"width": n}} for n in (20, 30))),
        (f"/v1/recordings/{one}/reread", {}, {"params": {"flip_x": "true"}}),
        ("/v1/datasets", *({"data": archives.tar({"a.csv": clip(seed)})} for seed in (1, 2))),
        ("/v1/datasets", *({"json": {"items": [{"recording": id}]}} for id in (one, other))),
        ("/v1/models", *({"data": model} for model in models)),
        ("/v1/jobs", *({"json": quick(id)} for id in (one, other))),
    ]


def test_every_create_replays_even_after_a_crash_and_refuses_another_request(own_server):
    firsts = []
    for path, request, other in creates(own_server):
        headers = key()
        first = own_server.post(path, headers=headers, **request)
        assert first.status_code in (201, 202)
        assert "Idempotent-Replayed" not in first.headers
        firsts.append((path, request, other, headers, first))
    own_server.kill()
    own_server.start()
    for path, request, other, headers, first in firsts:
        again = own_server.post(path, first.status_code, headers=headers, **request)
        assert again.json()["id"] == first.json()["id"]
        assert again.headers["Location"] == first.headers["Location"]
        assert again.headers["Idempotent-Replayed"] == "true"
        refusal = own_server.post(path, 422, headers=headers, **other).json()
        assert refusal["code"] == "idempotency_key_reused"
    assert [len(listed(own_server, each)) for each in ("recordings", "datasets", "jobs")] == [
        6,
        2,
        1,
    ]


def test_requests_at_once_with_one_key_make_one_object(own_server):
    headers = key()

    def post(_):
        client = own_server.holding(own_server.token)
        return client.post("/v1/recordings", 201, data=clip(), headers=headers).json()["id"]

    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(post, range(8)))
    assert [*ids] == listed(own_server, "recordings")
    assert scratch(own_server) == []


def test_a_key_belongs_to_one_user_and_one_route(server):
    headers, files = key(), {"file": clip()}
    mine = server.post("/v1/recordings", 201, files=files, headers=headers).json()
    theirs = server.user("retrier").post("/v1/recordings", 201, files=files, headers=headers).json()
    assert mine["id"] != theirs["id"]
    server.post("/v1/models", 422, files=files, headers=headers)


def test_the_layout_of_json_does_not_matter(server):
    spec, headers = quick(server.upload(clip())["id"]), key()
    first = server.post("/v1/jobs", 202, json=spec, headers=headers).json()
    headers |= {"Prefer": "wait=600"}
    again = server.post("/v1/jobs", 202, json=dict(reversed(spec.items())), headers=headers).json()
    assert (again["id"], again["status"]) == (first["id"], "succeeded")


def test_a_refusal_uses_no_key_and_a_deleted_object_is_not_made_again(server):
    headers = key()
    server.post("/v1/recordings", 422, data=b"nonsense", headers=headers)
    id = server.post("/v1/recordings", 201, data=clip(), headers=headers).json()["id"]
    server.delete(f"/v1/recordings/{id}")
    assert id in server.post("/v1/recordings", 409, data=clip(), headers=headers).json()["detail"]


@pytest.mark.parametrize("text", ["", "k" * 256])
def test_a_key_has_a_length(server, text):
    server.post("/v1/recordings", 422, data=clip(), headers={"Idempotency-Key": text})


def test_a_key_is_forgotten_after_its_lifetime(tmp_path):
    with Server(tmp_path / "data", "--idempotency-seconds", 1) as server:
        headers = key()
        server.post("/v1/recordings", 201, data=clip(1, 10), headers=headers)
        until(lambda: server.post("/v1/recordings", data=clip(2, 10), headers=headers).ok)
        assert len(listed(server, "recordings")) == 2


def test_reuse_finds_the_same_resolved_spec_while_its_results_last(server):
    recording = share(server, "recordings", server.upload(clip())["id"])["id"]
    spec = {"type": "encode", "recordings": [recording]}
    first = server.run_job(**spec)
    again = server.submit(**spec, model="paper-v1", window={"events": 10000}, reuse=True)
    assert again == first | {"reused": True}
    assert server.submit(**first["spec"], reuse=True)["id"] == first["id"]
    for other in ({"polarity": "on"}, {"recordings": [recording] * 2}):
        assert server.submit(**spec | other, reuse=True)["reused"] is False
    share(server, "jobs", first["id"])
    assert server.user("reuser").submit(**spec, reuse=True)["id"] != first["id"]
    server.delete(f"/v1/artifacts/{first['artifacts'][0]['id']}")
    assert server.submit(**spec, reuse=True)["id"] != first["id"]


def test_reuse_takes_a_live_job_but_no_cancelled_one_and_none_without_its_model(server):
    recording = server.upload(clip())["id"]
    live = server.submit(**ENDLESS, recordings=[recording], reuse=True)
    assert server.submit(**ENDLESS, recordings=[recording], reuse=True)["id"] == live["id"]
    server.post(f"/v1/jobs/{live['id']}/cancel", 200)
    fresh = server.submit(**ENDLESS, recordings=[recording], reuse=True)
    assert fresh["id"] != live["id"]
    server.post(f"/v1/jobs/{fresh['id']}/cancel", 200)

    trained = server.run_job(**quick(recording))
    assert server.submit(**quick(recording), reuse=True)["id"] == trained["id"]
    server.delete(f"/v1/models/{trained['result']['model']}")
    assert server.run_job(**quick(recording), reuse=True)["id"] != trained["id"]


def test_a_replayed_job_says_that_it_is_an_earlier_one(server):
    request = {"json": quick(server.upload(clip())["id"]) | {"reuse": True}, "headers": key()}
    assert server.post("/v1/jobs", 202, **request).json()["reused"] is False
    assert server.post("/v1/jobs", 202, **request).json()["reused"] is True
