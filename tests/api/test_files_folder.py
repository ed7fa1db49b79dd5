"""`serve --files` keeps the files apart from the database, which must be on a local disk."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import tus
from support.admin import check, contents, fill
from support.product import ROOT, Server, run
from support.serving import clip

NETWORK_TYPES = {
    "NFS": 0x6969,
    "SMB": 0xFE534D42,
    "CIFS": 0xFF534D42,
    "CephFS": 0x00C36400,
    "Lustre": 0x0BD00BD0,
    "GPFS": 0x47504653,
    "BeeGFS": 0x19830326,
}


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def share(tmp_path):
    (tmp_path / "share").mkdir()
    return tmp_path / "share"


@pytest.fixture(scope="module")
def fake_share(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "fake_share.so"
    source = ROOT / "tests" / "support" / "fake_share.c"
    flags = ["-std=gnu23", "-D_GNU_SOURCE", "-shared", "-fPIC"]
    subprocess.run([*os.getenv("CC", "cc").split(), *flags, "-o", library, source], check=True)
    return library


@pytest.fixture
def mount(fake_share, share):
    """Gives the environment in which `share` is a network file system."""
    return lambda name="NFS", free_bytes=1 << 40: {
        "LD_PRELOAD": str(fake_share),
        "SHARE_FOLDER": str(share.resolve()),
        "SHARE_MAGIC": str(NETWORK_TYPES[name]),
        "SHARE_FREE_BYTES": str(free_bytes),
    }


def refusal(data, *flags, expect=1, **options):
    command = ["serve", "--listen", "127.0.0.1:0", "--data", data, *flags]
    return run(*command, expect=expect, **options).stderr


def store_one(data, *flags):
    with Server(data, *flags) as server:
        return server.upload(clip())["id"]


def assert_serves(recording, data, *flags, env=None):
    with Server(data, *flags, env=env) as server:
        server.run_job(type="encode", recordings=[recording])
    check(data)


def test_all_works_with_the_files_on_another_file_system(data, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        files = Path(name) / "new" / "files"
        token = run("token", "create", "ada", "--data", data).stdout.strip()
        with Server(data, "--files", files) as server:
            fill(server)
            ada = server.holding(token)
            recording = tus.use(ada, tus.finished(ada, clip(7))).json()["id"]
            server.user("bob").get("/v1/recordings")
            check(data)
            run("backup", tmp_path / "copy", "--data", data)
            assert "inside" in run("backup", files / "copy", "--data", data, expect=1).stderr
        assert sorted(os.listdir(data)) == ["admin.token", "catalogue", "files"]
        assert (data / "files").readlink() == files
        assert set(os.listdir(files)) == {"blobs", "scratch", "server.lock", "store-id", "uploads"}
        assert not any(path.stat().st_mode & 0o077 for path in [files, *files.rglob("*")])
    assert_serves(recording, tmp_path / "copy")


def test_the_place_is_remembered_as_it_was_named(data, share, tmp_path):
    (share / "lost+found").mkdir()
    (tmp_path / "alias").symlink_to(share)
    recording = store_one(data, "--files", tmp_path / "alias")
    for flags in [[], ["--files", share], ["--files", f"{data}/files/"]]:
        assert_serves(recording, data, *flags)
        assert (data / "files").readlink() == tmp_path / "alias"


def test_a_relative_path_starts_at_the_current_folder(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(data, env={"EVENT_LSTM_FILES": "here"}) as server:
        recording = server.upload(clip())["id"]
    monkeypatch.chdir("/")
    assert_serves(recording, data)
    assert (data / "files").samefile(tmp_path / "here")


def test_naming_the_default_place_makes_no_link(data):
    assert_serves(store_one(data, "--files", data / "files"), data)
    assert not (data / "files").is_symlink()


def test_files_move_to_a_share_and_on_and_back(data, share):
    recording = store_one(data)
    assert "move that folder" in refusal(data, "--files", share / "first")
    assert not contents(share)
    (data / "files").rename(share / "first")
    assert "its files are not in" in refusal(data)
    assert_serves(recording, data, "--files", share / "first")

    shutil.copytree(share / "first", share / "second")
    assert "has been copied" in refusal(data, "--files", share / "second")
    shutil.rmtree(share / "first")
    assert_serves(recording, data, "--files", share / "second")

    (data / "files").unlink()
    (share / "second").rename(data / "files")
    assert_serves(recording, data)


@pytest.mark.parametrize("place", [".", "lab/files"])
def test_a_share_that_is_not_mounted_is_refused_and_left_empty(data, share, tmp_path, place):
    with Server(data, "--files", share / place) as server:
        recording = server.upload(clip())["id"]
        upload = tus.finished(server, clip(1))
    share.rename(tmp_path / "away")
    share.mkdir()
    for said in [
        refusal(data),
        refusal(data, "--files", share / place),
        run("check", "--data", data, expect=1).stderr,
        run("token", "create", "ada", "--data", data, expect=1).stderr,
        run("backup", tmp_path / "copy", "--data", data, expect=1).stderr,
    ]:
        assert "mount them" in said
        assert str(share) in said
    assert not contents(share)
    (tmp_path / "away").rename(share)
    with Server(data) as server:
        tus.use(server, upload)
    assert_serves(recording, data)


def test_files_serve_one_database(data, share, tmp_path):
    store_one(tmp_path / "other")
    shutil.rmtree(tmp_path / "other" / "files")
    with Server(data, "--files", share) as server:
        recording = server.upload(clip())["id"]
        before = contents(share)
        shutil.copytree(data, tmp_path / "twin", symlinks=True)
        assert "another server" in refusal(tmp_path / "twin")
        assert "describes them is missing" in refusal(tmp_path / "new", "--files", share)
        assert "do not belong together" in refusal(tmp_path / "other", "--files", share)
        assert "it has files in" in refusal(data, "--files", tmp_path / "elsewhere")
        assert contents(share) == before
    assert not list(tmp_path.glob("[no]*/files"))
    assert_serves(recording, data)


def test_a_folder_of_other_things_is_not_taken_over(data, share):
    (share / "uploads").mkdir()
    (share / "uploads" / "empty").touch()
    share.chmod(0o775)
    assert "holds other things" in refusal(data, "--files", share)
    assert "holds other things" in refusal(data, "--files", data)
    assert "Not a directory" in refusal(data, "--files", share / "uploads" / "empty")
    assert "not UTF-8" in refusal(data, "--files", share / "\udcff", expect=2, errors="replace")
    assert contents(share) == {"uploads": False, "uploads/empty": b""}
    assert share.stat().st_mode & 0o777 == 0o775
    assert not contents(data)


def test_free_space_is_that_of_the_files(data, share, mount):
    with Server(data, "--files", share, env=mount(free_bytes=17 << 20)) as server:
        assert f"event_lstm_free_bytes {17 << 20}\n" in server.get("/metrics").text
        server.upload(clip())
        tus.create(server, 2 << 20, 507)


@pytest.mark.parametrize("name", NETWORK_TYPES)
def test_a_database_on_a_network_file_system_is_refused(share, mount, name):
    said = refusal(share / "new" / "data", expect=2, env=mount(name))
    assert f"it is on {name}," in said
    assert "--files" in said
    run("token", "create", "ada", "--data", share, expect=2, env=mount(name))
    assert not contents(share)


def test_a_database_moves_off_a_share(data, share, mount):
    recording = store_one(share / "old")
    before = contents(share / "old")
    assert "move its catalogue/" in refusal(share / "old", expect=2, env=mount())
    assert contents(share / "old") == before
    run("backup", share / "copy", "--data", share / "old", env=mount())
    run("check", "--data", share / "copy", env=mount())
    data.mkdir()
    for name in ["catalogue", "admin.token"]:
        (share / "old" / name).rename(data / name)
    assert_serves(recording, data, "--files", share / "old" / "files", env=mount())
