"""A disk that fails one call of a publish, each in turn, and a disk that is full."""

import errno
import itertools
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from support.audit import assert_check_is_clean, assert_whole, stored_files, upload_bodies, visible
from support.disk_faults import FaultyDisk
from support.product import ROOT, Server
from support.serving import clip, quick, until

UPLOADS = ("recordings", "datasets", "models")
JOBS = {
    "train": {"type": "train", "epochs": 2, "layers": [2, 1]},
    "encode": {"type": "encode", "window": {"events": 700}},
}
ERRORS = {"EIO": errno.EIO, "ENOSPC": errno.ENOSPC}
STATUSES = {"internal": 500, "no_space": 507}


class Publisher:
    """Makes one kind of object again and again, on a server that otherwise stays as it is."""

    def __init__(self, server, kind):
        self.server, self.kind = server, kind
        self.bodies = upload_bodies(server)
        self.recording = server.upload(clip())["id"]
        self.kept, self.kept_files = visible(server), stored_files(server)
        self.arrays = None

    def publish(self):
        """Returns the path that was acknowledged, and the problem or the job's error."""
        if self.kind in JOBS:
            spec = JOBS[self.kind] | {"recordings": [self.recording]}
            answer = self.server.post("/v1/jobs", json=spec, headers={"Prefer": "wait=600"})
        else:
            answer = self.server.post(f"/v1/{self.kind}", data=self.bodies[self.kind])
        if answer.ok:
            return answer.headers["Location"], answer.json().get("error")
        assert answer.status_code == STATUSES.get(answer.json()["code"]), answer.text
        return None, answer.json()

    def new_objects(self):
        """They are whole, and hold what the first of their kind held."""
        found = visible(self.server)
        assert {path: found.pop(path) for path in self.kept} == self.kept
        for path, item in found.items():
            if arrays := assert_whole(self.server, path, item):
                self.arrays = self.arrays or arrays
                np.testing.assert_equal(arrays, self.arrays)
        return found

    def clear(self):
        for job in self.server.get("/v1/jobs").json()["items"]:
            self.server.wait(job, "failed" if job["error"] else "succeeded")
        for path in self.new_objects():
            self.server.delete(path)
        until(lambda: stored_files(self.server) == self.kept_files)


def check_outcome(publisher, acknowledged, problem, failed_call, error_number):
    shown = set(publisher.new_objects())
    if problem:
        assert problem["code"] == ("no_space" if error_number == errno.ENOSPC else "internal")
        assert shown == {acknowledged} - {None}  # a failed job, and nothing of its making
    else:
        assert acknowledged in shown
        # A job may do without a checkpoint, and SQLite does without syncing its folder.
        spared = publisher.kind in JOBS or failed_call.endswith("/catalogue")
        assert spared or not failed_call.startswith(("sync", "rename"))
    return shown


def empty_the_log(server):
    """Else SQLite would now and then checkpoint within a publish. Those calls may fail unnoticed,
    and would shift the numbers of the others."""
    with closing(sqlite3.connect(server.data / "catalogue" / "catalogue.db")) as database:
        database.execute("PRAGMA wal_checkpoint(RESTART)")


def fail_each_call(tmp_path, kind, error_number, go_on, count=1):
    """A kill straight after the fault shows what a failed commit has left in SQLite's log, which
    the next commit would overwrite. With `go_on`, the server has to publish again first."""
    disk, failed_calls = FaultyDisk(tmp_path), set()
    with Server(disk.folder / "data", "--threads", 1, env=disk.env) as server:
        publisher = Publisher(server, kind)
        assert publisher.publish()[1] is None
        for nth in itertools.count(1):
            publisher.clear()
            empty_the_log(server)
            with disk.failing(nth, error_number, count):
                acknowledged, problem = publisher.publish()
            if not disk.failed_call:
                break
            print(f"call {nth}, {disk.failed_call}: {problem}")
            failed_calls.add(disk.failed_call.split()[0])
            shown = check_outcome(publisher, acknowledged, problem, disk.failed_call, error_number)
            if go_on:
                assert publisher.publish()[1] is None
            server.kill()
            server.start()
            assert_check_is_clean(server)
            assert shown <= set(visible(server))
    assert problem is None
    assert failed_calls >= {"write", "sync", "rename"}


def cases():
    for kind, error, then in itertools.product([*UPLOADS, *JOBS], ERRORS, ("kill", "go_on")):
        usual = (error, then) == ("EIO", "kill") or (
            (error, then) == ("ENOSPC", "go_on") and kind in ("recordings", "encode")
        )
        marks = [pytest.mark.heavy] if then == "kill" else []
        yield pytest.param(kind, error, then, marks=marks if usual else pytest.mark.slow)


@pytest.mark.parametrize(("kind", "error", "then"), list(cases()))
def test_each_call_of_a_publish_fails_in_turn(tmp_path, kind, error, then):
    fail_each_call(tmp_path, kind, ERRORS[error], go_on=then == "go_on")


def test_the_disk_fails_for_good_from_each_call_on(tmp_path):
    fail_each_call(tmp_path, "recordings", errno.EIO, go_on=False, count=10**9)


DISK_BYTES = 256 << 20


def survive_a_full_disk(folder, free_bytes, env=None):
    """Another program takes all the room that is left in `folder`, and later gives it back."""
    with Server(folder / "data", env=env) as server:
        kept, *spare = (server.upload(clip(seed))["id"] for seed in range(4))
        server.run_job(**quick(kept))
        before, bodies = visible(server), upload_bodies(server)
        filler = folder / "filler"
        with filler.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, free_bytes())
        for collection, body in bodies.items():
            assert server.post(f"/v1/{collection}", 507, data=body).json()["code"] == "no_space"
        answer = server.post("/v1/jobs", json=quick(kept))
        if answer.status_code != 507:
            job = server.wait(answer.json(), "failed")
            assert job["error"]["code"] == "no_space"
            server.delete(f"/v1/jobs/{job['id']}")
        assert visible(server) == before
        for path, item in before.items():
            assert_whole(server, path, item)
        for recording in spare:
            server.delete(f"/v1/recordings/{recording}")
        filler.unlink()
        server.run_job(**quick(server.upload(clip())["id"]))
        assert_check_is_clean(server)


def test_a_simulated_full_disk(tmp_path):
    def free_bytes():
        files = [path.stat() for path in disk.folder.rglob("*") if path.is_file()]
        return DISK_BYTES - sum(max(file.st_size, 512 * file.st_blocks) for file in files)

    disk = FaultyDisk(tmp_path)
    disk.plan.capacity_bytes = DISK_BYTES
    survive_a_full_disk(disk.folder, free_bytes, disk.env)


def test_a_real_full_disk(tmp_path, request):
    """Runs itself again in a mount namespace of its own, which has a small tmpfs."""
    if folder := os.environ.get("SMALL_DISK"):
        survive_a_full_disk(Path(folder), lambda: shutil.disk_usage(folder).free)
        return
    script = f'mount -t tmpfs -o size={DISK_BYTES} tmpfs "$SMALL_DISK" && exec "$@"'
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    options = {"env": os.environ | {"SMALL_DISK": str(tmp_path)}, "cwd": ROOT}
    if subprocess.run([*mounted, "true"], check=False, **options).returncode != 0:
        pytest.skip("this account may not mount a tmpfs in a namespace of its own")
    again = ["-m", "pytest", "--basetemp", tmp_path / "pytest", request.node.nodeid]
    subprocess.run([*mounted, sys.executable, *again], check=True, **options)
