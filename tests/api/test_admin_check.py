"""`event-lstm check` finds damage, and nothing else."""

import fcntl
import os
import re
import shutil

import pytest

from support import tus
from support.admin import blob_of, check, churn, contents, fill, query
from support.product import Server, run
from support.serving import blobs, clip, until

FILES = [
    ("recordings", "blob"),
    ("recordings", "events_blob"),
    ("datasets", "blob"),
    ("datasets", "events_blob"),
    ("models", "blob"),
    ("artifacts", "blob"),
]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("filled") / "data") as server:
        fill(server)
    return server.data


@pytest.fixture
def data(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "data")


def flip(path, at=None):
    body = bytearray(path.read_bytes())
    body[len(body) // 2 if at is None else at] ^= 0xFF
    path.write_bytes(body)


def truncate(path):
    os.truncate(path, path.stat().st_size - 1)


def test_a_clean_folder_is_left_as_it_was(data):
    before = contents(data)
    files = list((data / "files" / "blobs").iterdir())
    assert check(data) == [f"clean: {len(files)} files, {sum(map(os.path.getsize, files))} bytes"]
    assert contents(data) == before


@pytest.mark.parametrize("harm", [flip, truncate, os.unlink])
@pytest.mark.parametrize(("table", "column"), FILES)
def test_a_damaged_file_is_one_line_that_names_its_object(data, table, column, harm):
    id_, path = blob_of(data, table, column)
    harm(path)
    (line,) = check(data, expect=1)
    assert line.startswith(f"{table[:-1]} {id_}: files/blobs/{path.name} ")
    assert line.endswith("copy it from a backup, or delete the object")


def test_any_inverted_byte_of_an_event_file_s_header_or_index_is_found(data):
    _, path = blob_of(data, "recordings", "events_blob")
    for at in [*range(0, 48, 3), *range(-65, -1, 3)]:
        flip(path, at)
        assert len(check(data, expect=1)) == 1, at
        flip(path, at)


def test_a_shared_file_names_each_of_its_objects(data):
    ((model, name),) = query(data, "SELECT id, blob FROM models WHERE document ->> 'job' NOTNULL")
    flip(data / "files" / "blobs" / name)
    artifact, trained = sorted(check(data, expect=1))
    assert artifact.startswith("artifact art_")
    assert trained.startswith(f"model {model}:")


def test_files_that_nothing_refers_to_are_listed_and_kept(data):
    strays = [data / "files/blobs" / os.fsdecode(name) for name in (b".x", b"a\n\xff", b"f.0")]
    for path in strays:
        path.touch()
    lines = check(data, expect=1)
    assert [line.split(": nothing refers to it")[0] for line in lines] == [
        f"files/blobs/{name}" for name in (".x", "a??", "f.0")
    ]
    assert all(path.exists() for path in strays)


@pytest.mark.parametrize(
    ("sql", "fault"),
    [
        ("DELETE FROM jobs WHERE type = 'encode'", "of artifacts refers to a row of jobs"),
        ("UPDATE jobs SET result = NULL WHERE type = 'encode'", "job_.*status is succeeded, but"),
        ("UPDATE jobs SET status = 'cancelled', result = NULL", "job_.*but it has the artifact"),
        ("DELETE FROM job_links WHERE kind = 'model'", "job_.*the model that it trained"),
        ("UPDATE jobs SET owner = 'eve'", 'job_.*its owner "eve" is no user'),
        ("UPDATE users SET running = 1", 'user "admin": the counts'),
    ],
)
def test_a_catalogue_that_contradicts_itself(data, sql, fault):
    query(data, sql)
    assert any(re.search(fault, line) for line in check(data, expect=1))


def test_a_wrong_count_comes_with_its_repair(data):
    query(data, "UPDATE users SET bytes = bytes + 1, queued = 2")
    (line,) = check(data, expect=1)
    query(data, line.split("sqlite3: ")[1])
    check(data)


@pytest.mark.parametrize("name", ["sqlite_schema", "recordings", "artifacts_by_job"])
def test_a_damaged_database(data, name):
    pages = query(data, "SELECT rootpage FROM sqlite_schema WHERE name = ?", name)
    flip(data / "catalogue/catalogue.db", (pages[0][0] - 1) * 4096 if pages else 100)
    done = run("check", "--data", data, expect=1)
    assert re.search("database is damaged.*restore a backup", done.stdout + done.stderr)


def test_a_publish_or_a_delete_that_is_under_way_or_was_killed_is_no_fault(own_server):
    own_server.upload(clip())
    before = blobs(own_server)
    own_server.kill()
    query(own_server.data, "DELETE FROM recordings")
    scratch = own_server.data / "files" / "scratch" / ("a" * 32)
    scratch.mkdir()
    (own_server.data / "files" / "blobs" / f"{scratch.name}.0").touch()
    check(own_server.data)
    assert blobs(own_server) == before | {f"{scratch.name}.0"}


def test_it_neither_waits_for_the_writer_nor_touches_a_killed_server_s_log(own_server):
    own_server.upload(clip())
    with (own_server.data / "catalogue/write.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        check(own_server.data)
    own_server.kill()
    before = contents(own_server.data)
    check(own_server.data)
    changed = {name for name, _ in before.items() ^ contents(own_server.data).items()}
    assert changed <= {"catalogue/catalogue.db-shm"}


def test_uploads_jobs_and_deletes_raise_no_false_alarm(own_server):
    # A large file comes first and keeps a thread busy, while the small ones come and go.
    own_server.upload(clip(events=200_000))
    with churn(own_server) as rounds:
        for _ in range(30):
            check(own_server.data)
        until(lambda: check(own_server.data) and len(rounds) > 30)


def test_resumable_uploads_are_held_to_what_was_acknowledged(own_server):
    data, folder = own_server.data, own_server.data / "files" / "uploads"
    tus.start(own_server, None)
    short, lost, ahead = (tus.id_of(tus.finished(own_server, b"12345")) for _ in range(3))
    (folder / ahead).write_bytes(b"12345 and more that was never acknowledged")
    (folder / "upl_being_created").touch()
    (folder / ".nfs0000000000000001").write_bytes(b"deleted, but still open")
    check(data)
    truncate(folder / short)
    (folder / lost).unlink()
    (folder / "upl_forgotten").write_bytes(b"1")
    assert {line.partition(";")[0] for line in check(data, expect=1)} == {
        f"upload {short}: its file has 4 bytes, not 5",
        f"upload {lost}: its file is missing",
        "files/uploads/upl_forgotten: nothing refers to it",
    }
    tus.patch(own_server, f"/v1/uploads/{short}", 4, b"5")
    own_server.delete(f"/v1/uploads/{lost}", None, headers=tus.VERSION)
    (folder / "upl_forgotten").unlink()
    check(data)
