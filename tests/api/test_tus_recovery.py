"""Resumable uploads through crashes, full disks, restores and expiry."""

import contextlib
import random
import resource
import shutil
import sqlite3
import threading

import requests

from support import tus
from support.product import Server
from support.serving import listed, until
from support.wire import problem, read_answer, small_recording

DATA = small_recording(200_000)


def restart(server):
    server.kill()
    server.start()


def finish(server, path, data=DATA):
    at = tus.offset(server, path)
    tus.patch(server, path, at, data[at:])
    recording = tus.use(server, path).json()
    assert server.get(f"/v1/recordings/{recording['id']}/content").content == data


def stored_bytes(server):
    return server.get("/v1/me").json()["stored_bytes"]


def test_bytes_that_were_not_synced_are_not_reported(own_server):
    path = tus.start(own_server, None)
    tus.patch(own_server, path, 0, DATA[:1000])
    with tus.stalled_patch(own_server, path, DATA, 1000, 5000):
        assert tus.offset(own_server, path) == 5000
        own_server.kill()
    with tus.file_of(own_server, path).open("ab") as file:
        file.write(bytes(len(DATA)))  # as a power cut leaves a file whose size reached the disk
    own_server.start()
    assert tus.offset(own_server, path) == 5000
    tus.patch(own_server, path, 5000, DATA[5000:], headers={"Upload-Length": str(len(DATA))})
    finish(own_server, path)


def test_kills_at_random_moments_lose_no_acknowledged_byte(own_server):
    draw = random.Random(6)
    data = small_recording(1_500_000)
    path = tus.start(own_server, len(data))
    acknowledged = [0]

    def feed():
        with contextlib.suppress(requests.RequestException):
            while (at := acknowledged[-1]) < len(data):
                answer = tus.patch(own_server, path, at, data[at : at + 150_000])
                acknowledged.append(int(answer.headers["Upload-Offset"]))

    for _ in range(8):
        target = min(acknowledged[-1] + draw.randrange(1, 600_000), len(data))
        feeder = threading.Thread(target=feed)
        feeder.start()
        until(lambda target=target: tus.file_of(own_server, path).stat().st_size >= target)
        own_server.kill()
        feeder.join()
        own_server.start()
        at = tus.offset(own_server, path)
        assert at >= acknowledged[-1]
        assert tus.file_of(own_server, path).read_bytes()[:at] == data[:at]
        acknowledged.append(at)
    finish(own_server, path, data)


def test_a_long_patch_is_saved_on_its_way(own_server):
    data = bytes(80 << 20)
    path = tus.start(own_server, len(data))
    with tus.stalled_patch(own_server, path, data, 0, 70 << 20):
        restart(own_server)
    assert 0 < tus.offset(own_server, path) <= 70 << 20
    own_server.delete(path, headers=tus.VERSION)


def test_a_write_that_finds_no_room_is_a_507_and_the_upload_goes_on(own_server):
    path = tus.start(own_server, len(DATA))
    pid, unlimited = own_server.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1_200_000, unlimited))
    problem(tus.patch(own_server, path, 0, DATA, 507), 507, "no_space")
    assert 0 < tus.offset(own_server, path) <= 1_200_000
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    finish(own_server, path)


def test_an_upload_without_its_file_is_gone_and_costs_nothing(own_server):
    whole, half = tus.finished(own_server, DATA), tus.start(own_server, 10)
    tus.file_of(own_server, whole).unlink()
    tus.use(own_server, whole, 404)
    own_server.stop()
    shutil.rmtree(own_server.data / "files" / "uploads")
    own_server.start()
    until(lambda: stored_bytes(own_server) == 0)
    tus.head(own_server, half, 404)
    finish(own_server, tus.start(own_server, len(DATA)))


def test_an_older_database_costs_no_file(own_server, tmp_path):
    known = tus.start(own_server, len(DATA))
    tus.patch(own_server, known, 0, DATA[:1000])
    own_server.stop()
    catalogue = own_server.data / "catalogue"
    shutil.copytree(catalogue, tmp_path / "older")
    own_server.start()
    tus.patch(own_server, known, 1000, DATA[1000:2000])
    unknown = tus.finished(own_server, DATA)
    own_server.stop()
    shutil.rmtree(catalogue)
    shutil.copytree(tmp_path / "older", catalogue)

    own_server.flags += ["--upload-expiry-seconds", "1"]
    own_server.start()
    assert tus.offset(own_server, known) == 1000
    expiring = tus.start(own_server, 1)
    until(lambda: not tus.file_of(own_server, expiring).exists())
    assert tus.file_of(own_server, known).read_bytes() == DATA[:2000]
    assert tus.file_of(own_server, unknown).read_bytes() == DATA


def test_a_delete_that_a_crash_cut_short_is_completed(own_server):
    tus.finished(own_server, DATA)
    own_server.stop()
    with contextlib.closing(
        sqlite3.connect(own_server.data / "catalogue/catalogue.db")
    ) as database:
        database.executescript("DELETE FROM uploads")
    own_server.start()
    until(lambda: not tus.files(own_server))


def test_uploads_expire_after_their_last_write_but_not_during_one(own_server):
    idle, busy = (tus.start(own_server, len(DATA)) for _ in range(2))
    own_server.flags += ["--upload-expiry-seconds", "1"]
    restart(own_server)
    with tus.stalled_patch(own_server, busy, DATA, 0, 1000) as slow:
        assert tus.offset(own_server, busy) == 1000
        tus.patch(own_server, idle, 0, b"x")
        until(lambda: listed(own_server, "uploads") == [tus.id_of(busy)])
        slow.sendall(DATA[1000:])
        assert read_answer(slow).status_code == 204
    until(lambda: not tus.files(own_server))
    tus.head(own_server, busy, 404)
    assert stored_bytes(own_server) == 0


def test_the_size_limit_and_the_free_disk(tmp_path):
    with Server(tmp_path / "small", "--max-upload-bytes", 1000) as server:
        problem(tus.create(server, 1001, 413), 413, "too_large")
        tus.create(server, 1000)
        path = tus.start(server, None)
        tus.patch(server, path, 0, bytes(600))
        tus.patch(server, path, 600, iter([bytes(401)]), 413)
        tus.patch(server, path, 600, b"", 413, {"Upload-Length": "1001"})
    with Server(tmp_path / "large", "--max-upload-bytes", 1 << 53) as server:
        problem(tus.create(server, 1 << 52, 507), 507, "no_space")
