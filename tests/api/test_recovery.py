"""The data folder across crashes, restarts and mistakes."""

import contextlib
import os
import random
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from support.product import Server, run
from support.serving import (
    blobs,
    children,
    clip,
    listed,
    quick,
    read_job,
    scratch,
    start_endless,
    until,
)


def refusal(data):
    return run("serve", "--listen", "127.0.0.1:0", "--data", data, expect=1).stderr


def edit_database(server, sql):
    with contextlib.closing(sqlite3.connect(server.data / "catalogue" / "catalogue.db")) as db:
        db.executescript(sql)


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def stalled_upload(server):
    """A body whose import never ends, because its file has become a pipe that nobody writes."""
    yield clip()
    (upload,) = until(lambda: [path for folder in scratch(server) for path in folder.iterdir()])
    upload.unlink()
    os.mkfifo(upload)


@pytest.mark.parametrize("end", [Server.kill, Server.stop])
def test_unfinished_jobs_run_after_a_restart(tmp_path, end):
    with Server(tmp_path / "data", "--workers", 1) as server:
        recording, token = server.upload(clip()), server.token
        running = start_endless(server, recording["id"])
        queued = server.submit(**quick(recording["id"]))
        (worker,) = children(server)
        end(server)
        until(lambda: has_ended(worker))
        server.start()
        assert server.token == token
        assert server.get(f"/v1/recordings/{recording['id']}").json() == recording
        until(lambda: "epoch" in read_job(server, running)["progress"])
        server.post(f"/v1/jobs/{running['id']}/cancel", 200)
        server.wait(queued)
        until(lambda: not scratch(server))


def test_kills_under_load_lose_nothing_and_leak_nothing(own_server):
    empty, uploads, jobs = blobs(own_server), {}, []

    def load():
        with contextlib.suppress(requests.RequestException):
            while True:
                body = clip(len(uploads), 100)
                recording = own_server.upload(body)["id"]
                uploads[recording] = body
                jobs.append(own_server.submit(**quick(recording)))

    moments = random.Random(0)
    for _ in range(8):
        with ThreadPoolExecutor() as threads:
            acknowledged = len(jobs)
            clients = [threads.submit(load) for _ in range(2)]
            try:
                until(lambda count=acknowledged: len(jobs) > count)
                time.sleep(moments.uniform(0, 0.05))
            finally:
                own_server.kill()
        for client in clients:
            client.result()
        own_server.start()
    for recording, body in uploads.items():
        assert own_server.get(f"/v1/recordings/{recording}/content").content == body
    for job in jobs:
        assert own_server.wait(job)["result"]["sequences"] > 0
    for job in own_server.get("/v1/jobs", params={"limit": 1000}).json()["items"]:
        own_server.delete(f"/v1/models/{own_server.wait(job)['result']['model']}")
        own_server.delete(f"/v1/jobs/{job['id']}")
    for recording in listed(own_server, "recordings", limit=1000):
        own_server.delete(f"/v1/recordings/{recording}")
    assert (blobs(own_server), scratch(own_server)) == (empty, [])


def test_a_kill_between_rename_and_commit_leaks_nothing(own_server):
    kept = own_server.upload(clip())["id"]
    before = blobs(own_server)
    own_server.stop()
    edit_database(
        own_server,
        "CREATE TRIGGER hang BEFORE INSERT ON recordings BEGIN SELECT count(*) FROM"
        " (WITH RECURSIVE endless AS (SELECT 1 UNION ALL SELECT 1 FROM endless)"
        " SELECT * FROM endless); END",
    )
    own_server.start()
    with ThreadPoolExecutor() as threads:
        upload = threads.submit(own_server.upload, clip(1))
        try:
            until(lambda: len(blobs(own_server) - before) == 2)
            assert listed(own_server, "recordings") == [kept]  # reads do not wait for the writer
        finally:
            own_server.kill()
    assert isinstance(upload.exception(), requests.ConnectionError)
    own_server.start()
    assert (blobs(own_server), scratch(own_server)) == (before, [])


def test_a_deletion_that_was_committed_is_finished_at_the_next_start(own_server):
    empty = blobs(own_server)
    own_server.upload(clip())
    own_server.kill()
    edit_database(own_server, "DELETE FROM recordings")
    own_server.start()
    assert blobs(own_server) == empty


def test_a_crash_while_reading_an_upload_is_a_422(own_server):
    before = blobs(own_server)
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(own_server.post, "/v1/recordings", data=stalled_upload(own_server))
        (reader,) = until(lambda: children(own_server))
        os.kill(reader, signal.SIGKILL)
    assert (answer.result().status_code, answer.result().json()["code"]) == (422, "unreadable_file")
    assert (blobs(own_server), scratch(own_server)) == (before, [])
    own_server.upload(clip())


def test_stopping_answers_an_import_in_progress(own_server):
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(own_server.post, "/v1/recordings", data=stalled_upload(own_server))
        until(lambda: children(own_server))
        own_server.stop()
    assert answer.result().status_code == 503
    assert not scratch(own_server)


def test_an_older_or_missing_database_costs_no_file(own_server, tmp_path):
    catalogue = own_server.data / "catalogue"
    own_server.stop()
    shutil.copytree(catalogue, tmp_path / "older")
    own_server.start()
    before = blobs(own_server)
    own_server.upload(clip())
    own_server.stop()
    files = blobs(own_server)
    # As a kill just after the commit leaves it.
    (own_server.data / "files" / "scratch" / Path(min(files - before)).stem).mkdir()
    shutil.rmtree(catalogue)
    assert "database that describes them is missing" in refusal(own_server.data)
    shutil.copytree(tmp_path / "older", catalogue, dirs_exist_ok=True)
    own_server.start()
    assert (listed(own_server, "recordings"), blobs(own_server)) == ([], files)


def test_another_store_s_database_is_refused(own_server, tmp_path):
    own_server.stop()
    with Server(tmp_path / "other") as other:
        other.upload(clip())
    shutil.copytree(own_server.data / "catalogue", other.data / "catalogue", dirs_exist_ok=True)
    assert "do not belong together" in refusal(other.data)


def test_a_newer_database_is_refused(own_server):
    own_server.stop()
    edit_database(own_server, "PRAGMA user_version = 999")
    assert "newer release" in refusal(own_server.data)


def test_a_second_server_is_refused_and_harms_nothing(own_server):
    job = start_endless(own_server, own_server.upload(clip())["id"])
    assert "another server" in refusal(own_server.data)
    assert len(scratch(own_server)) == 1
    assert read_job(own_server, job)["started_at"] == job["started_at"]


def test_the_folder_is_private_and_holds_the_token_once(tmp_path):
    (tmp_path / "data").mkdir(0o755)
    with Server(tmp_path / "data") as server:
        names = (".", "catalogue", "files", "admin.token")
        modes = [(server.data / name).stat().st_mode & 0o777 for name in names]
        assert modes == [0o700, 0o700, 0o700, 0o600]
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        holders = [path.name for path in files if server.token.encode() in path.read_bytes()]
        assert holders == ["admin.token"]


def test_a_child_leaves_sigterm_to_the_server(own_server):
    job = start_endless(own_server, own_server.upload(clip())["id"])
    (worker,) = children(own_server)
    os.kill(worker, signal.SIGTERM)
    epoch = read_job(own_server, job)["progress"]["epoch"]
    until(lambda: read_job(own_server, job)["progress"].get("epoch", 0) > epoch + 10)
    assert children(own_server) == [worker]
