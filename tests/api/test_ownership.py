"""Users see their own objects and the shared ones, and nothing else."""

import pytest

from support.lab import COLLECTIONS, furnish, share
from support.openapi import OPERATIONS, PATHS
from support.product import Server, run
from support.serving import ENDLESS, clip, listed, quick, until

TUS = {"Tus-Resumable": "1.0.0", "Upload-Length": "4", "Upload-Offset": "0"}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("lab") / "data") as running:
        yield running


@pytest.fixture
def alice(lab, request):
    return lab.user(f"alice{abs(hash(request.node.name))}")


@pytest.fixture
def bob(lab, request):
    return lab.user(f"bob{abs(hash(request.node.name))}")


def everything(client):
    return [client.get(f"/v1/{each}").json() for each in (*COLLECTIONS, "uploads")]


def start_of(answer):
    """The body, or the first event of a stream, which may never end."""
    if not answer.headers.get("Content-Type", "").startswith("text/event-stream"):
        return answer.text
    return str(next((line for line in answer.iter_lines(1) if line.startswith(b"data:")), ""))


def walk(client, ids):
    """Calls every operation that needs a token, on those objects, with a body that would work."""
    for method, path in OPERATIONS:
        if PATHS[path][method].get("security") == []:
            continue
        collection = path.split("/")[2] if "{id}" in path else None
        url = path.format(id=ids.get(collection), n=0)
        options = {"headers": TUS, "stream": True}
        if "/uploads/" in path and method == "patch":
            options |= {"data": b"mine"}
            options["headers"] = TUS | {"Content-Type": "application/offset+octet-stream"}
        elif method == "patch":
            options["json"] = {"shared": True}
        elif (method, path) == ("post", "/v1/jobs"):
            options["json"] = quick(ids["recordings"])
        elif path == "/v1/samples":
            options["json"] = {}
        elif path == "/v1/tickets":
            options["json"] = {"path": f"/v1/artifacts/{ids['artifacts']}"}
        for each in ("get", "head") if method == "get" else (method,):
            with client.request(each, url, **options) as answer:
                yield each, path, answer.status_code, start_of(answer)


def test_no_route_gives_anything_to_a_stranger(own_server):
    alice, bob, former = (own_server.user(name) for name in ("alice", "bob", "alice"))
    ids = furnish(alice, "topsecret")
    ids["uploads"] = alice.post("/v1/uploads", 201, headers=TUS).json()["id"]
    for collection in COLLECTIONS:  # so that whatever is cached is
        former.get(f"/v1/{collection}/{ids[collection]}")
    former.get(f"/v1/artifacts/{ids['artifacts']}/frames/0.png")
    run("token", "revoke", former.token, "--data", own_server.data)
    before = everything(alice)

    for client in (own_server.holding(None), former):
        answers = list(walk(client, ids))
        assert len(answers) > 70
        assert [each for each in answers if each[2] != 401] == []

    for method, path, status, text in walk(bob, ids):
        uploads_by_name = (
            method in ("post", "put") and path.endswith("{id}") and "/uploads" not in path
        )
        if uploads_by_name:
            assert status == 422, (method, path)  # an empty file
        elif "{id}" in path or (method, path) in (("post", "/v1/jobs"), ("post", "/v1/tickets")):
            assert status == 404, (method, path)
        else:
            assert not [id for id in ids.values() if id in text], (method, path)
        assert "topsecret" not in text
        assert "alice" not in text
    assert everything(alice) == before


def test_anothers_id_in_a_request_is_like_one_that_never_was(alice, bob):
    ids = furnish(alice)
    own = [bob.upload(clip())["id"]]

    def refusals(recording, dataset, model):
        specs = [
            {"type": "encode", "recordings": [*own, recording]},
            {"type": "encode", "dataset": dataset},
            {"type": "train", "dataset": dataset, "split": "no-such"},
            {"type": "encode", "recordings": own, "model": model},
            {"type": "train", "recordings": own, "init_model": model},
        ]
        answers = [bob.submit(404, **spec) for spec in specs]
        answers.append(
            bob.post("/v1/datasets", 404, json={"items": [{"recording": recording}]}).json()
        )
        text = str([answer["detail"] for answer in answers])
        return text.replace(recording, "").replace(dataset, "").replace(model, "")

    real = refusals(ids["recordings"], ids["datasets"], ids["models"])
    assert real == refusals("rec_0", "ds_0", "mod_0")


def test_filters_find_nothing_of_anothers(alice, bob):
    ids = furnish(alice, "filtered")
    sha256 = alice.get(f"/v1/recordings/{ids['recordings']}").json()["sha256"]
    owner = alice.get("/v1/me").json()["user"]
    for collection, query in [
        ("recordings", {"name": "filtered"}),
        ("recordings", {"sha256": sha256, "owner": owner}),
        ("datasets", {"owner": owner}),
        ("jobs", {"recording": ids["recordings"]}),
        ("jobs", {"model": ids["models"], "type": "encode"}),
        ("jobs", {"status": "succeeded", "owner": owner}),
        ("artifacts", {"job": ids["jobs"]}),
    ]:
        assert ids[collection] in listed(alice, collection, **query)
        assert listed(bob, collection, **query) == []


def test_a_shared_object_can_be_read_and_used_but_not_changed(alice, bob):
    ids = furnish(alice)
    for collection, id in ids.items():
        path = f"/v1/{collection}/{id}"
        assert share(alice, collection, id)["shared"] is True
        assert bob.get(path).json() == alice.get(path).json()
        assert id in listed(bob, collection)
        bob.patch(path, 403, json={"shared": False})
        bob.delete(path, 403)
    bob.post(f"/v1/jobs/{ids['jobs']}/cancel", 403)
    assert bob.get(f"/v1/recordings/{ids['recordings']}/content").content == clip()
    bob.get(f"/v1/recordings/{ids['recordings']}/preview.png")
    bob.get(frame := f"/v1/artifacts/{ids['artifacts']}/frames/0.png")
    job = bob.run_job(type="encode", dataset=ids["datasets"], model=ids["models"])
    again = bob.post(f"/v1/recordings/{ids['recordings']}/reread", 201).json()
    assert (again["owner"], again["shared"]) == (job["owner"], False)
    alice.get(f"/v1/jobs/{job['id']}", 404)
    alice.get(job["artifacts"][0]["url"], 404)
    for collection, id in ids.items():
        share(alice, collection, id, False)
        bob.get(f"/v1/{collection}/{id}", 404)
    bob.get(frame, 404)


def test_a_jobs_artifacts_are_shared_with_it(tmp_path):
    with Server(tmp_path / "data", "--workers", 1) as server:
        alice, bob = server.user("alice"), server.user("bob")
        recording = alice.upload(clip())["id"]
        blocker = alice.submit(**ENDLESS, recordings=[recording])
        job = share(alice, "jobs", alice.submit(**quick(recording))["id"])
        alice.post(f"/v1/jobs/{blocker['id']}/cancel", 200)
        job = bob.wait(job)
        bob.get(job["artifacts"][0]["url"])
        bob.get(f"/v1/models/{job['result']['model']}", 404)
        share(alice, "jobs", job["id"], False)
        bob.get(job["artifacts"][0]["url"], 404)


def test_anothers_job_holds_a_shared_recording_without_being_named(alice, bob):
    recording = share(alice, "recordings", alice.upload(clip())["id"])["id"]
    job = bob.submit(**ENDLESS, recordings=[recording])
    share(alice, "recordings", recording, False)
    until(lambda: "epoch" in bob.get(f"/v1/jobs/{job['id']}").json()["progress"])
    detail = alice.delete(f"/v1/recordings/{recording}", 409).json()["detail"]
    assert "another user's job" in detail
    assert job["id"] not in detail
    bob.post(f"/v1/jobs/{job['id']}/cancel", 200)
    alice.delete(f"/v1/recordings/{recording}")


def test_pages_merge_own_and_shared_objects_in_order(own_server):
    alice, bob = own_server.user("alice"), own_server.user("bob")
    visible = []
    for i in range(12):
        client = (alice, bob, bob)[i % 3]
        id = client.upload(clip(events=10))["id"]
        if i % 2:
            share(client, "recordings", id)
        if i % 2 or client is alice:
            visible.insert(0, id)
    seen, query = [], {"limit": 3}
    while query.get("cursor", True):
        page = alice.get("/v1/recordings", params=query).json()
        seen += [item["id"] for item in page["items"]]
        query["cursor"] = page["next"]
    assert seen == visible


def test_an_admin_sees_and_changes_all(lab, alice):
    boss = lab.user("boss", "--admin")
    ids = furnish(alice)
    for collection in reversed(COLLECTIONS):
        assert ids[collection] in listed(boss, collection)
        boss.delete(f"/v1/{collection}/{ids[collection]}")
    boss.patch("/v1/models/paper-v1", 403, json={"shared": False})
    assert alice.get("/v1/models/paper-v1").json()["shared"] is True


def test_what_was_stored_without_tokens_is_the_admins(tmp_path):
    with Server(tmp_path / "data", "--no-auth") as server:
        ids = furnish(server)
    with Server(tmp_path / "data") as server:
        alice = server.user("alice")
        for collection, id in ids.items():
            assert server.get(f"/v1/{collection}/{id}").json()["owner"] == "admin"
            alice.get(f"/v1/{collection}/{id}", 404)


@pytest.mark.parametrize("body", [{"shared": "yes"}, {"owner": "bob"}, [], None])
def test_a_bad_change_is_refused(alice, body):
    id = alice.upload(clip(events=10))["id"]
    alice.patch(f"/v1/recordings/{id}", 400 if body is None else 422, json=body)
    assert alice.get(f"/v1/recordings/{id}").json()["shared"] is False
