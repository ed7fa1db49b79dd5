"""Uploads against quotas, and users' turns in the import lane."""

import contextlib
import os
import signal

import pytest

from support import tus
from support.archives import slow_archive
from support.product import Server
from support.serving import children, clip, listed, scratch, until
from support.wire import problem, read_answer, send, small_recording, start_request

QUOTA = 1_000_000
DATA = small_recording(60_000)
WEIGHT = len(DATA) + 8 * 60_000  # fits once


@pytest.fixture
def alice(tmp_path):
    with Server(tmp_path / "data", "--quota-bytes", QUOTA) as server:
        yield server.user("alice")


def stored_bytes(client):
    return client.get("/v1/me").json()["stored_bytes"]


def test_an_upload_is_charged_its_length_and_only_once(alice):
    path = tus.start(alice, len(DATA))
    assert stored_bytes(alice) == len(DATA)
    problem(tus.create(alice, QUOTA - len(DATA) + 1, 413), 413, "quota_exceeded")
    tus.create(alice.user("bob"), QUOTA)
    filler = tus.start(alice, QUOTA - len(DATA))
    tus.patch(alice, path, 0, DATA)
    problem(tus.use(alice, path, 413), 413, "quota_exceeded")  # its events count too
    alice.delete(filler, headers=tus.VERSION)
    tus.use(alice, path)
    assert stored_bytes(alice) == WEIGHT


def test_a_deferred_upload_is_charged_as_it_grows(alice):
    path = tus.start(alice, None)
    tus.patch(alice, path, 0, bytes(QUOTA - 10))
    assert stored_bytes(alice) == QUOTA - 10
    for body, headers in ((iter([bytes(11)]), {}), (b"", {"Upload-Length": str(QUOTA + 1)})):
        problem(tus.patch(alice, path, QUOTA - 10, body, 413, headers), 413, "quota_exceeded")
    tus.patch(alice, path, QUOTA - 10, b"", headers={"Upload-Length": str(QUOTA)})
    assert stored_bytes(alice) == QUOTA


def test_a_user_has_a_bounded_number_of_uploads(alice):
    paths = [tus.start(alice, 1) for _ in range(1000)]
    problem(tus.create(alice, 1, 429), 429, "too_many_requests")
    assert len(tus.files(alice)) == len(paths)
    tus.create(alice.user("bob"), 1)
    alice.delete(paths[0], headers=tus.VERSION)
    tus.create(alice, 1)


def test_a_plain_upload_stops_at_the_quota(alice):
    answer = send(alice, "POST /v1/recordings", {"Content-Length": QUOTA + 1})
    problem(answer, 413, "quota_exceeded")
    chunk = b"%x\r\n%s\r\n" % (QUOTA, bytes(QUOTA))
    with start_request(alice, "POST /v1/recordings", {"Transfer-Encoding": "chunked"}, chunk) as s:
        until(lambda: scratch(alice))
        s.sendall(chunk)
        until(lambda: not scratch(alice))
        s.sendall(b"0\r\n\r\n")
        problem(read_answer(s), 413, "quota_exceeded")


def test_uploads_in_progress_count_together(alice):
    with start_request(alice, "POST /v1/recordings", {"Content-Length": QUOTA - 1000}):
        until(lambda: list(alice.data.glob("files/scratch/*/upload")))
        assert "in progress" in alice.upload(DATA, 413)["detail"]
        tus.create(alice, 1001, 413)
        alice.user("bob").upload(DATA)
    until(lambda: alice.post("/v1/recordings", data=DATA).status_code == 201)


def test_a_retry_needs_no_room_in_the_quota(alice):
    headers = {"Idempotency-Key": "nightly"}
    with start_request(alice, "POST /v1/recordings", headers | {"Content-Length": QUOTA}):
        until(lambda: list(alice.data.glob("files/scratch/*/upload")))
        first = alice.post("/v1/recordings", 201, data=DATA, headers=headers).json()
    assert alice.post("/v1/recordings", 201, data=DATA, headers=headers).json() == first
    alice.post("/v1/recordings", 422, data=DATA[:-8], headers=headers)
    assert listed(alice, "recordings") == [first["id"]]


def test_the_import_lane_takes_turns_among_users(own_server):
    alice, bob, carol = (own_server.user(name) for name in ("alice", "bob", "carol"))
    slots = max(4, len(os.sched_getaffinity(0)))
    slow = slow_archive()

    def arrived(size):
        files = own_server.data.glob("files/scratch/*/upload")
        return sum(file.stat().st_size == size for file in files)

    with contextlib.ExitStack() as connections:

        def post(client, collection, body):
            line, headers = f"POST /v1/{collection}", {"Content-Length": len(body)}
            return connections.enter_context(start_request(client, line, headers, body))

        for _ in range(3 * slots):
            post(alice, "datasets", slow)
        until(lambda: arrived(len(slow)) == 3 * slots and len(children(own_server)) == slots)
        readers = children(own_server)
        bob.upload(clip())  # in the place that a full lane keeps

        post(bob, "datasets", slow)
        until(lambda: len(children(own_server)) == slots + 1)
        waiting = post(carol, "recordings", clip())
        until(lambda: arrived(len(clip())))
        assert len(children(own_server)) == slots + 1
        os.kill(readers[0], signal.SIGKILL)
        assert read_answer(waiting).status_code == 201
        own_server.kill()


def test_ranges_past_the_quota_are_refused_before_they_are_written(alice):
    items = [{"recording": alice.upload(DATA)["id"]}] * 100
    detail = problem(alice.post("/v1/datasets", json={"items": items}), 413, "quota_exceeded")
    assert f"{100 * 8 * 60_000} bytes of events" in detail
