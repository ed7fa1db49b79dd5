"""`event-lstm token`, and how the admin's commands open a data folder."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.admin import contents, fill, query
from support.product import BINARY, ROOT, Server, run
from support.serving import clip

COMMANDS = ["token list", "token revoke ada", "check", "backup {tmp}/copy"]
EVERY_OPENING = [*COMMANDS, "token create ada", "serve --listen 127.0.0.1:0"]


def on(data, command, **options):
    words = [word.format(tmp=data.parent) for word in command.split()]
    return run(*words, "--data", data, **options)


def test_a_token_made_before_the_first_start_works_until_it_is_revoked(tmp_path):
    data = tmp_path / "new" / "data"
    done = on(data, "token create ada")
    (token,) = done.stdout.splitlines()
    assert not done.stderr
    assert on(data, "check").stdout.startswith("clean: 0 files")
    with Server(data) as server:
        ada = server.holding(token)
        assert ada.upload(clip())["owner"] == "ada"
        (revoked,) = json.loads(on(data, "token revoke ada").stdout)
        ada.get("/v1/recordings", 401)
    listing = on(data, "token list").stdout
    assert [(row["id"] == revoked, row["user"], row["admin"]) for row in json.loads(listing)] == [
        (True, "ada", False),
        (False, "admin", True),
    ]
    assert token not in listing
    assert not any(token.encode() in body for body in contents(data).values() if body)


def test_one_token_is_revoked_by_itself_or_by_its_id(own_server):
    first, second, third = (own_server.user("ada", "--admin") for _ in range(3))
    on(own_server.data, f"token revoke {first.token}")
    rows = json.loads(run("token", "list", env={"EVENT_LSTM_DATA": str(own_server.data)}).stdout)
    assert [bool(row["revoked_at"]) for row in rows] == [False, True, False, False]
    on(own_server.data, f"token revoke {rows[2]['id']}")
    for client, status in [(first, 401), (second, 401), (third, 200)]:
        client.get("/v1/jobs", status)
    assert "elt_other" not in on(own_server.data, "token revoke elt_other", expect=1).stderr


def test_tokens_are_made_at_once_while_the_first_server_starts(tmp_path):
    with ThreadPoolExecutor() as threads:
        made = [threads.submit(on, tmp_path / "data", f"token create u{n}") for n in range(4)]
        with Server(tmp_path / "data") as server:
            for done in made:
                server.holding(done.result().stdout.strip()).get("/v1/jobs")


def test_a_token_that_could_not_be_printed_is_revoked(tmp_path):
    with Path("/dev/full").open("w") as full:
        command = [BINARY, "token", "create", "ada", "--data", tmp_path]
        assert subprocess.run(command, stdout=full, check=False).returncode == 1
    assert json.loads(on(tmp_path, "token list").stdout)[0]["revoked_at"]


@pytest.mark.parametrize("words", ["", "create", "create a b", "show elt_secret", "list --admin"])
def test_a_mistake_creates_nothing_and_echoes_no_token(tmp_path, words):
    assert "elt_secret" not in on(tmp_path / "data", f"token {words}", expect=2).stderr
    assert not contents(tmp_path)


def test_a_bad_name_creates_nothing(tmp_path):
    assert (
        "a user's name must" in on(tmp_path / "data", "token create " + "n" * 65, expect=2).stderr
    )
    assert not contents(tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_mistyped_folder_is_not_created(tmp_path, command):
    assert "cannot find it" in on(tmp_path / "data", command, expect=1).stderr
    (tmp_path / "data").mkdir()
    assert "holds no database" in on(tmp_path / "data", command, expect=1).stderr
    assert contents(tmp_path) == {"data": False}


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda data: shutil.rmtree(data / "catalogue"), "describes them is missing"),
        (lambda data: os.truncate(data / "catalogue/catalogue.db", 0), "describes them is missing"),
        (lambda data: query(data, "PRAGMA user_version = 999"), "newer release"),
        (lambda data: query(data, "UPDATE store SET id = 'other'"), "do not belong together"),
    ],
    ids=["missing", "empty", "newer", "foreign"],
)
def test_a_wrong_database_is_refused_and_nothing_changes(own_server, harm, cause):
    own_server.upload(clip())
    own_server.stop()
    harm(own_server.data)
    before = contents(own_server.data.parent)
    for command in EVERY_OPENING:
        assert cause in on(own_server.data, command, expect=1).stderr
        assert contents(own_server.data.parent) == before, command


def test_an_older_server_s_database_is_not_migrated_under_it(tmp_path):
    data = tmp_path / "data"
    shutil.unpack_archive(ROOT / "tests/fixtures/schema-1.tar.xz", data)
    with (data / "files" / "server.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert "older release" in on(data, "token create ada", expect=1).stderr
        on(data, "check")
        on(data, "backup {tmp}/copy")
    assert query(data, "PRAGMA user_version") == [(1,)]
    assert query(tmp_path / "copy", "PRAGMA user_version") == [(1,)]
    on(data, "token create ada")


@pytest.mark.parametrize("umask", [0, 0o777])
def test_all_that_is_created_is_private(tmp_path, umask):
    server = Server(tmp_path / "home" / "data")
    server.log = tmp_path / "log"
    server.log.touch()
    before = os.umask(umask)
    try:
        on(server.data, "token create ada")
        with server:
            fill(server)
            on(server.data, "backup {tmp}/copy")
            modes = {(p.is_dir(), p.stat().st_mode & 0o777) for p in (tmp_path / "home").rglob("*")}
    finally:
        os.umask(before)
    assert modes == {(True, 0o700), (False, 0o600)}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another account")
def test_root_leaves_only_files_of_the_folder_s_owner():
    nobody = 65534
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        (home / "data").mkdir()
        os.chown(home / "data", nobody, nobody)
        for command in ["token create ada", *COMMANDS, "backup {tmp}/deep/copy"]:
            on(home / "data", command)
        assert {path.stat().st_uid for path in home.rglob("*")} == {nobody}
        (home / "closed").mkdir(0o700)
        refusal = on(home / "data", "backup {tmp}/closed/copy", expect=1).stderr
        assert "cannot reach" in refusal
