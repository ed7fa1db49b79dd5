"""Resumable uploads: the tus protocol, and the create calls that name a finished upload."""

import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime

import pytest
from tusclient.client import TusClient

from support import archives, tus
from support.serving import blobs, clip, listed, quick, scratch, until
from support.wire import problem, read_answer, send, small_recording, start_request

DATA = small_recording(200_000)
KEY = "Idempotency-Key"


def tuspy(server, **options):
    client = TusClient(f"{server.url}/v1/uploads", {"Authorization": f"Bearer {server.token}"})
    return client.uploader(file_stream=io.BytesIO(DATA), **options)


def check_stored(server, path, data=DATA):
    recording = tus.use(server, path).json()
    assert recording["sha256"] == hashlib.sha256(data).hexdigest()
    assert server.get(f"/v1/recordings/{recording['id']}/content").content == data
    return recording


def test_a_real_client_stops_and_goes_on_after_a_crash(own_server):
    first = tuspy(own_server, chunk_size=300_000, metadata={"filename": "C:\\lab\\Straße.dat"})
    first.upload(stop_at=900_000)
    path = first.url.removeprefix(own_server.url)
    own_server.kill()
    own_server.start()
    second = tuspy(own_server, url=own_server.url + path, chunk_size=500_000)
    assert second.offset == 900_000
    second.upload()
    inode = tus.file_of(own_server, path).stat().st_ino

    recording = check_stored(own_server, path)
    plain = own_server.upload(DATA, name="Straße.dat")
    assert recording | {key: plain[key] for key in ("id", "created_at")} == plain
    assert inode in {blob.stat().st_ino for blob in own_server.data.glob("files/blobs/*")}
    assert (tus.files(own_server), scratch(own_server)) == (set(), [])
    tus.head(own_server, path, 404)
    problem(tus.use(own_server, path, 404), 404, "not_found")


def test_a_real_client_without_metadata(server):
    uploader = tuspy(server)
    uploader.upload()
    assert check_stored(server, uploader.url)["name"] == "recording"


def test_options_describe_the_server(server):
    headers = server.request("OPTIONS", "/v1/uploads", 204, headers={"Tus-Resumable": "9"}).headers
    assert (headers["Tus-Version"], headers["Tus-Max-Size"]) == ("1.0.0", str(256 << 30))
    assert set(headers["Tus-Extension"].split(",")) == {
        *("creation", "creation-with-upload", "creation-defer-length", "expiration", "termination")
    }


def test_head_and_get_describe_an_upload(server):
    metadata = tus.metadata(name="a\r\nb: c", note="x" * 3000) + ",flag"
    path = tus.create(server, 10, headers={"Upload-Metadata": metadata}).headers["Location"]
    assert tus.patch(server, path, 0, b"1234").headers["Upload-Offset"] == "4"
    headers, upload = tus.head(server, path), server.get(path).json()
    assert (headers["Upload-Offset"], headers["Upload-Length"]) == ("4", "10")
    assert (headers["Upload-Metadata"], headers["Cache-Control"]) == (metadata, "no-store")
    assert (upload["offset"], upload["length"], upload["name"]) == (4, 10, "a??b: c")
    expiry = datetime.fromisoformat(upload["expires_at"])
    assert parsedate_to_datetime(headers["Upload-Expires"]) == expiry.replace(microsecond=0)
    assert headers["Upload-Expires"].startswith(expiry.strftime("%a"))
    assert (expiry - datetime.fromisoformat(upload["created_at"])) // timedelta(days=1) == 7


def test_the_list_has_pages_and_filters(own_server):
    ids = [tus.id_of(tus.start(own_server, 5, filename=name)) for name in "aba"]
    page = own_server.get("/v1/uploads", params={"limit": 2}).json()
    assert [each["id"] for each in page["items"]] == [ids[2], ids[1]]
    assert listed(own_server, "uploads", cursor=page["next"]) == [ids[0]]
    assert listed(own_server, "uploads", name="b") == [ids[1]]
    assert listed(own_server, "uploads", owner="nobody") == []


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({"Tus-Resumable": None}, b"", 412),
        ({"Tus-Resumable": "0.2.2"}, b"", 412),
        ({"Upload-Length": None}, b"", 400),
        ({"Upload-Length": "-1"}, b"", 400),
        ({"Upload-Length": "1e3"}, b"", 400),
        ({"Upload-Length": "9" * 30}, b"", 413),
        ({"Upload-Defer-Length": "1"}, b"", 400),
        ({"Upload-Defer-Length": "2", "Upload-Length": None}, b"", 400),
        ({"Upload-Metadata": "filename a.raw"}, b"", 400),
        ({"Upload-Metadata": "a YQ==,a YQ=="}, b"", 400),
        ({"Upload-Metadata": "a YQ== YQ=="}, b"", 400),
        ({"Upload-Metadata": "\xe9 YQ=="}, b"", 400),
        ({"Upload-Metadata": tus.metadata(a="x" * 4000)}, b"", 400),
        ({"Content-Type": "text/plain"}, b"12", 415),
        ({"Content-Type": "text/plain"}, [b"12"], 415),
        ({}, b"12345", 413),
        ({}, [b"123", b"45"], 413),
    ],
)
def test_a_bad_creation_leaves_nothing(server, headers, body, status):
    before = tus.files(server), listed(server, "uploads")
    headers = tus.BYTES | {"Upload-Length": "4"} | headers
    data = iter(body) if isinstance(body, list) else body
    answer = server.post("/v1/uploads", status, headers=headers, data=data)
    assert answer.headers["Tus-Resumable"] == answer.headers["Tus-Version"] == "1.0.0"
    assert (tus.files(server), listed(server, "uploads")) == before


@pytest.mark.parametrize(
    ("headers", "body", "status", "code"),
    [
        ({"Tus-Resumable": None}, b"cd", 412, "unsupported_version"),
        ({"Content-Type": "application/octet-stream"}, b"cd", 415, "unsupported_media_type"),
        ({"Content-Type": None}, b"cd", 415, "unsupported_media_type"),
        ({"Upload-Offset": None}, b"cd", 400, "malformed_request"),
        ({"Upload-Offset": "two"}, b"cd", 400, "malformed_request"),
        ({"Upload-Offset": "1"}, b"cd", 409, "conflict"),
        ({"Upload-Offset": "3"}, b"d", 409, "conflict"),
        ({"Upload-Length": "5"}, b"cd", 400, "malformed_request"),
        ({}, b"cde", 413, "too_large"),
    ],
)
def test_a_bad_patch_changes_nothing(server, headers, body, status, code):
    path = tus.start(server, 4)
    tus.patch(server, path, 0, b"ab")
    answer = tus.patch(server, path, 2, body, status, headers)
    problem(answer, status, code)
    assert answer.headers["Tus-Resumable"] == "1.0.0"
    assert (tus.offset(server, path), tus.file_of(server, path).read_bytes()) == (2, b"ab")


def test_creation_with_upload(server):
    answer = tus.create(server, len(DATA), headers=tus.BYTES, data=DATA[:700_000])
    assert answer.headers["Upload-Offset"] == "700000"
    tus.patch(server, answer.headers["Location"], 700_000, iter([DATA[700_000:]]))
    check_stored(server, answer.headers["Location"])


def test_a_creation_that_is_cut_off_stays_only_if_a_key_can_find_it(own_server):
    headers = tus.BYTES | {"Upload-Length": len(DATA), "Content-Length": len(DATA)}
    with start_request(own_server, "POST /v1/uploads", headers, DATA[:1000]):
        until(lambda: listed(own_server, "uploads"))
    until(lambda: not listed(own_server, "uploads") and not tus.files(own_server))

    with start_request(own_server, "POST /v1/uploads", headers | {KEY: "k"}, DATA[:1000]):
        (id,) = until(lambda: listed(own_server, "uploads"))
        until(lambda: tus.offset(own_server, f"/v1/uploads/{id}") == 1000)
    again = tus.create(own_server, len(DATA), headers=tus.BYTES | {KEY: "k"}, data=DATA)
    assert (again.json()["id"], again.headers["Upload-Offset"]) == (id, "1000")


def test_a_key_makes_one_upload(server):
    headers = tus.BYTES | {KEY: "one upload"}
    first, again = (tus.create(server, 9, headers=headers, data=b"abc") for _ in range(2))
    assert again.json() == first.json()
    assert again.headers["Idempotent-Replayed"] == "true"
    for length, data in ((10, b"abc"), (9, b"abd")):
        problem(tus.create(server, length, 422, headers, data=data), 422, "idempotency_key_reused")


@pytest.mark.parametrize("last", [b"", DATA[-100:]], ids=["alone", "with bytes"])
def test_a_deferred_length(server, last):
    path, sent = tus.start(server, None), len(DATA) - len(last)
    tus.patch(server, path, 0, DATA[:sent])
    headers = tus.head(server, path)
    assert (headers["Upload-Defer-Length"], headers.get("Upload-Length")) == ("1", None)
    assert "Upload-Length" in problem(tus.use(server, path, 409), 409, "conflict")
    tus.patch(server, path, sent, b"", 400, {"Upload-Length": "5"})
    tus.patch(server, path, sent, last, headers={"Upload-Length": str(len(DATA))})
    assert "Upload-Defer-Length" not in tus.head(server, path)
    check_stored(server, path)


def test_an_empty_upload_is_finished_at_once(server):
    assert "empty" in tus.use(server, tus.start(server, 0), 422).json()["detail"]


def test_post_can_stand_for_the_other_methods(server):
    path = tus.start(server, 4)

    def post(method, expect, data=None):
        headers = tus.BYTES | {"X-HTTP-Method-Override": method, "Upload-Offset": "0"}
        return server.post(path, expect, headers=headers, data=data).headers

    post(None, 400, b"ab")
    assert post("PATCH", 204, b"ab")["Upload-Offset"] == post("HEAD", 200)["Upload-Offset"] == "2"
    post("DELETE", 204)
    assert "Upload-Offset" not in tus.head(server, path, 404)


def test_deleting_ends_a_patch_in_progress(server):
    path = tus.start(server, len(DATA))
    with tus.stalled_patch(server, path, DATA, 0, 1000) as stalled:
        server.delete(path, headers=tus.VERSION)
        stalled.sendall(DATA[1000:])
        problem(read_answer(stalled), 404, "not_found")
    assert not tus.file_of(server, path).exists()
    server.delete(path, 404, headers=tus.VERSION)


def test_an_interrupted_patch_keeps_what_arrived(server):
    path = tus.start(server, len(DATA))
    with tus.stalled_patch(server, path, DATA, 0, 654_321):
        pass
    until(lambda: server.get("/v1/uploads").json()["items"][0]["offset"] == 654_321)
    tuspy(server, url=server.url + path).upload()
    check_stored(server, path)


def test_a_patch_takes_over_from_a_stalled_one(server):
    path = tus.start(server, len(DATA))
    with tus.stalled_patch(server, path, DATA, 0, 5000) as stalled:
        tuspy(server, url=server.url + path).upload(stop_at=9000)
        stalled.sendall(bytes(len(DATA) - 5000))
        assert "taken over" in problem(read_answer(stalled), 409, "conflict")
    tus.patch(server, path, 9000, DATA[9000:])
    check_stored(server, path)


def test_a_look_or_a_refused_patch_leaves_a_slow_one_alone(server):
    path = tus.start(server, len(DATA))
    with tus.stalled_patch(server, path, DATA, 0, 5000) as slow:
        assert tus.offset(server, path) == 5000
        assert "offset 5000" in problem(tus.patch(server, path, 0, b"x", 409), 409, "conflict")
        slow.sendall(DATA[5000:])
        assert read_answer(slow).headers["Upload-Offset"] == str(len(DATA))
    check_stored(server, path)


def test_of_patches_at_once_one_wins_whole(server):
    bodies = [bytes([fill]) * 2_000_000 for fill in range(4)]

    def attempt(path, body):
        headers = tus.BYTES | {"Upload-Offset": 0, "Content-Length": len(body)}
        return send(server, f"PATCH {path}", headers, body).status_code

    with ThreadPoolExecutor(len(bodies)) as pool:
        for _ in range(10):
            path = tus.start(server, len(bodies[0]))
            statuses = list(pool.map(attempt, [path] * len(bodies), bodies))
            assert sorted(statuses) == [204, 409, 409, 409]
            assert tus.file_of(server, path).read_bytes() == bodies[statuses.index(204)]
            server.delete(path, headers=tus.VERSION)


def test_a_failed_create_keeps_the_upload_for_other_options(own_server):
    path = tus.finished(own_server, DATA, filename="left.dat")
    before = blobs(own_server)
    tus.use(own_server, path, 422, width=3)
    tus.use(own_server, path, 422, colour="red")
    tus.use(own_server, path, 422, "models")
    assert (blobs(own_server), scratch(own_server)) == (before, [])
    recording = tus.use(own_server, path, name="right", width=64, height=48).json()
    assert (recording["name"], recording["width"]) == ("right", 64)


def test_an_unfinished_upload_is_refused_with_its_offset(server):
    path = tus.start(server, len(DATA))
    tus.patch(server, path, 0, DATA[:1234])
    assert "offset 1234" in problem(tus.use(server, path, 409), 409, "conflict")


def test_an_upload_goes_in_place_of_a_body(server):
    query = {"upload": tus.id_of(tus.finished(server, DATA))}
    for options in ({"data": b"x"}, {"data": iter([b"x"])}):
        assert "no body" in server.post("/v1/recordings", 422, params=query, **options).text
    assert "no body" in server.post("/v1/recordings", 422, data=query, files={"file": DATA}).text
    server.post("/v1/recordings", 404, params={"upload": "../../admin.token"})
    assert (
        server.request("PUT", "/v1/recordings/b.dat", 201, params=query).json()["name"] == "b.dat"
    )


def test_datasets_and_models(server):
    archive = archives.tar({"train/cars/a.csv": clip(), "test/cars/b.csv": clip(1)})
    dataset = tus.use(
        server, tus.finished(server, archive, name="cars.tar"), 201, "datasets"
    ).json()
    assert (dataset["name"], dataset["sha256"]) == ("cars.tar", hashlib.sha256(archive).hexdigest())

    trained = server.run_job(**quick(server.upload(clip())["id"]))["result"]["model"]
    path = tus.finished(server, server.get(f"/v1/models/{trained}/content").content, name="m.h5")
    assert tus.use(server, path, 201, "models").json()["name"] == "m.h5"
    tus.head(server, path, 404)


def test_a_retry_is_answered_after_the_upload_has_gone(server):
    path, other = (tus.finished(server, DATA, filename="a.dat") for _ in range(2))
    first, again = (tus.use(server, path, headers={KEY: path}) for _ in range(2))
    assert (again.json(), again.headers["Idempotent-Replayed"]) == (first.json(), "true")
    problem(tus.use(server, other, 422, headers={KEY: path}), 422, "idempotency_key_reused")


@pytest.mark.parametrize("keyed", [False, True])
def test_creates_at_once_make_one_object(server, keyed):
    path = tus.finished(server, DATA)
    headers = {KEY: path} if keyed else {}
    line = f"POST /v1/recordings?upload={tus.id_of(path)}&name={tus.id_of(path)}"
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: send(server, line, headers).status_code, range(4)))
    assert sorted(answers) == ([201] * 4 if keyed else [201, 404, 404, 404])
    (id,) = listed(server, "recordings", name=tus.id_of(path))
    assert server.get(f"/v1/recordings/{id}/content").content == DATA


def test_uploads_are_private(own_server):
    alice, bob = own_server.user("alice"), own_server.user("bob")
    path = tus.finished(alice, DATA)
    tus.head(bob, path, 404)
    bob.get(path, 404)
    tus.patch(bob, path, len(DATA), b"", 404)
    bob.delete(path, 404, headers=tus.VERSION)
    tus.use(bob, path, 404)
    assert listed(bob, "uploads") == listed(bob, "uploads", owner="alice") == []
    assert listed(own_server, "uploads") == listed(alice, "uploads") == [tus.id_of(path)]
    assert own_server.get(path).json()["owner"] == check_stored(alice, path)["owner"] == "alice"
