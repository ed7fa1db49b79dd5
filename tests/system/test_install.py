"""`make install` and `make uninstall`, and the man page."""

import re
import shutil

import pytest

from support.debian import PATH, output_of
from support.installed import make
from support.product import run

pytestmark = pytest.mark.system

FILES = {
    "bin/event-lstm": 0o755,
    "lib/systemd/system/event-lstm.service": 0o644,
    "lib/sysusers.d/event-lstm.conf": 0o644,
    "share/man/man1/event-lstm.1": 0o644,
}


def files_under(folder, describe):
    found = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {str(path.relative_to(folder)): describe(path.stat()) for path in found}


@pytest.fixture(scope="module")
def prefix(built_checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed") / "a prefix"
    make(built_checkout, "install", f"PREFIX={folder}")
    return folder


@pytest.fixture
def as_under_sudo(tmp_path):
    """A PATH on which the compilers are other programs than those that built the checkout."""
    folder = tmp_path / "other compilers"
    folder.mkdir()
    for name in ("gcc", "gcc-16", "clang-22"):
        (folder / name).symlink_to("/bin/false")
    return {"PATH": f"{folder}:{PATH}", "CC": None}


def test_uninstall_removes_just_what_was_installed(built_checkout, tmp_path):
    places = (f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/lab")
    make(built_checkout, "install", *places)
    staged = tmp_path / "a stage/opt/lab"
    assert files_under(staged, lambda found: found.st_mode & 0o777) == FILES
    unit = (staged / "lib/systemd/system/event-lstm.service").read_text()
    assert 'ExecStart="/opt/lab/bin/event-lstm" serve' in unit

    (staged / "bin/other").touch()
    make(built_checkout, "uninstall", *places)
    assert list(files_under(staged, bool)) == ["bin/other"]


def test_installing_under_sudo_changes_nothing_in_the_checkout(
    built_checkout, tmp_path, as_under_sudo
):
    before = files_under(built_checkout, lambda found: found.st_mtime_ns)
    make(built_checkout, "install", f"DESTDIR={tmp_path}", **as_under_sudo)
    assert files_under(built_checkout, lambda found: found.st_mtime_ns) == before


def test_a_file_changed_since_is_built_by_the_same_compiler(
    built_checkout, tmp_path, as_under_sudo
):
    checkout = shutil.copytree(built_checkout, tmp_path / "checkout")
    (checkout / "api/cli/main.c").touch()
    said = make(checkout, "install", f"DESTDIR={tmp_path}", **as_under_sudo)
    assert re.findall(r"(?m)^CC (.*)", said) == ["api/cli/main.c"]
    assert (tmp_path / "usr/local/bin/event-lstm").exists()


def test_the_man_page_holds_every_commands_help(prefix):
    page = prefix / "share/man/man1/event-lstm.1"
    shown = output_of("man", "--warnings=w", "--local-file", page, env={"PATH": PATH, "LANG": "C"})
    assert "troff:" not in shown
    commands = re.findall(r"(?m)^  (\w+) ", run("--help").stdout)
    assert {"serve", "encode", "check"} <= set(commands)
    for command in commands:
        words = run(command, "--help").stdout.removeprefix("Usage: ").replace("`", "").split()
        assert "".join(words) in "".join(shown.split()), command


def test_systemd_accepts_the_unit_and_finds_it_confined(prefix):
    unit = prefix / "lib/systemd/system/event-lstm.service"
    env = {"PATH": PATH, "MANPATH": str(prefix / "share/man")}
    assert "event-lstm" not in output_of("systemd-analyze", "verify", unit, env=env)
    # Exposure goes from 0 to 100, and a unit with no settings has 96.
    output_of("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)
