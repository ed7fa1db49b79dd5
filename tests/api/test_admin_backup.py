"""`event-lstm backup`, and the restore that is `serve` on its result."""

import fcntl
import hashlib
import json
import os
import resource
import shutil
import subprocess
import tempfile

import pytest

from support import tus
from support.admin import blob_of, check, churn, contents, fill
from support.product import BINARY, Server, run
from support.serving import blobs, clip, listed, quick, scratch, until

COLLECTIONS = ["recordings", "datasets", "models", "artifacts"]


def backup(data, copy, **options):
    return json.loads(run("backup", copy, "--data", data, **options).stdout)


def refusal(data, copy, **options):
    return run("backup", copy, "--data", data, expect=1, **options).stderr


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def objects(server):
    """Every stored object, once its bytes have been held to its hash."""
    found = []
    for collection in COLLECTIONS:
        for item in server.get(f"/v1/{collection}").json()["items"]:
            body = server.get(f"/v1/{collection}/{item['id']}/content").content
            assert hashlib.sha256(body).hexdigest() == item["sha256"]
            found.append(item)
    return found


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "backups" / "copy"


def test_a_backup_is_the_same_server_in_files_of_its_own(own_server, copy):
    fill(own_server)
    ada, gone = own_server.user("ada"), own_server.user("bob")
    run("token", "revoke", "bob", "--data", own_server.data)
    mine = ada.upload(clip(1))
    result = backup(own_server.data, copy)
    assert result["files"] == result["copied_files"] == len(blobs(own_server))
    assert {path.stat().st_nlink for path in copy.rglob("*") if path.is_file()} == {1}
    before = contents(copy)
    check(copy)
    assert contents(copy) == before
    with Server(copy) as restored:
        assert restored.token == own_server.token
        assert objects(restored) == objects(own_server)
        assert listed(restored.holding(ada.token), "recordings") == [mine["id"]]
        restored.holding(gone.token).get("/v1/jobs", 401)


# With few descriptors, it cannot hold every file open, and takes several rounds.
@pytest.mark.parametrize("descriptors", [1024, 52])
def test_a_backup_under_load_restores(own_server, tmp_path, descriptors):
    fill(own_server)
    for seed in range(6):
        own_server.upload(clip(seed, 100))
    kept = objects(own_server)
    copies = [tmp_path / f"copy{n % 3}" for n in range(12)]
    with churn(own_server):
        for copy in copies:
            backup(own_server.data, copy, preexec_fn=limit(resource.RLIMIT_NOFILE, descriptors))
            check(copy)
    for copy in set(copies):
        with Server(copy) as restored:
            for job in restored.get("/v1/jobs").json()["items"]:
                restored.wait(job)
            found = objects(restored)
            assert all(item in found for item in kept)
            restored.run_job(**quick(kept[0]["id"]))
            check(copy)


def test_a_second_backup_copies_what_is_new_and_drops_what_is_gone(own_server, copy):
    old = own_server.upload(clip())["id"]
    backup(own_server.data, copy)
    own_server.delete(f"/v1/recordings/{old}")
    own_server.upload(clip(1))
    assert backup(own_server.data, copy)["copied_files"] == 2
    assert {path.name for path in (copy / "files/blobs").iterdir()} == blobs(own_server)
    assert backup(own_server.data, copy)["copied_bytes"] == 0
    check(copy)


def test_a_resumable_upload_is_kept_only_if_it_is_complete(own_server, copy):
    complete, begun = tus.finished(own_server, clip()), tus.start(own_server, 100)
    tus.patch(own_server, begun, 0, b"t")
    check(own_server.data)
    backup(own_server.data, copy)
    check(copy)
    assert [path.name for path in (copy / "files/uploads").iterdir()] == [tus.id_of(complete)]
    with Server(copy) as restored:
        assert restored.get("/v1/me").json()["stored_bytes"] == len(clip())
        tus.head(restored, begun, 404)
        assert tus.use(restored, complete).json()["events"] == 2000


def test_damage_on_one_side_does_not_spread(own_server, copy):
    fill(own_server)
    backup(own_server.data, copy)
    os.truncate(blob_of(copy, "models")[1], 10)
    os.truncate(blob_of(own_server.data, "recordings")[1], 10)
    blob_of(own_server.data, "datasets")[1].unlink()
    assert backup(own_server.data, copy)["copied_files"] == 1
    check(copy)
    other = copy.with_name("other")
    assert "has lost 1 of its files" in refusal(own_server.data, other)
    assert check(other, expect=1)


def test_a_failed_backup_is_refused_or_is_still_the_earlier_one(own_server, copy):
    full = limit(resource.RLIMIT_FSIZE, 500_000)
    own_server.upload(clip(events=100_000))
    assert "File too large" in refusal(own_server.data, copy, preexec_fn=full)
    for command in (["serve", "--listen", "127.0.0.1:0"], ["check"], ["token", "create", "a"]):
        assert "unfinished backup" in run(*command, "--data", copy, expect=1).stderr
    backup(own_server.data, copy)
    earlier = objects(own_server)
    own_server.upload(clip(1, 100_000))
    refusal(own_server.data, copy, preexec_fn=full)
    with Server(copy) as restored:
        assert objects(restored) == earlier


def test_a_backup_that_stands_still_holds_up_nothing_and_may_be_killed(own_server, copy):
    empty, recording = blobs(own_server), own_server.upload(clip())
    # The token is copied last, so as a pipe it stops the backup there until someone opens it.
    token = own_server.data / "admin.token"
    token.unlink()
    os.mkfifo(token)
    process = subprocess.Popen([BINARY, "backup", copy, "--data", own_server.data])
    try:
        until(lambda: len(list(copy.glob("files/blobs/*"))) == len(empty) + 2)
        assert "another backup" in refusal(own_server.data, copy)
        own_server.delete(f"/v1/recordings/{recording['id']}")
        assert (blobs(own_server), scratch(own_server)) == (empty, [])
    finally:
        process.kill()
        process.wait()
    assert "unfinished backup" in run("check", "--data", copy, expect=1).stderr
    token.unlink()
    backup(own_server.data, copy)
    assert check(copy)[0].startswith(f"clean: {len(empty)} files")


def test_a_server_does_not_start_on_a_backup_that_is_being_written(own_server, copy):
    backup(own_server.data, copy)
    with (copy / "event-lstm-backup").open() as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        done = run("serve", "--listen", "127.0.0.1:0", "--data", copy, expect=1)
    assert "a backup is being written" in done.stderr
    backup(own_server.data, copy)


def test_a_destination_that_could_lose_something_is_refused(own_server, tmp_path):
    data = own_server.data
    with Server(tmp_path / "other") as other:
        backup(other.data, tmp_path / "others")
    backup(data, tmp_path / "served")
    with Server(tmp_path / "served"):
        pass
    own_server.stop()
    shutil.copytree(data, tmp_path / "by-hand")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").touch()
    (tmp_path / "link").symlink_to(data / "files")
    before = contents(tmp_path)
    for name, cause in [
        ("data", "inside the data folder"),
        ("data/new/copy", "inside the data folder"),
        ("link/copy", "inside the data folder"),
        (".", "holds other things"),
        ("notes", "holds other things"),
        ("others", "another data folder"),
        ("served", "a server has used it"),
        ("by-hand", "a server has used it"),
    ]:
        assert cause in refusal(data, tmp_path / name), name
    assert contents(tmp_path) == before


def test_a_backup_crosses_file_systems(own_server):
    if not os.access("/dev/shm", os.W_OK):
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as copy:
        backup(own_server.data, copy)
        assert check(copy) == check(own_server.data)
