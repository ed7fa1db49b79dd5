"""What the tests of each way of installing share."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import h5py

from support.debian import output_of
from support.markdown import blocks
from support.product import BINARY, ROOT

MANUAL = ROOT / "docs" / "install.md"
JOBS = os.environ.get("JOBS", "1")


def manual_block(phrase):
    (text,) = [block.text for block in blocks(MANUAL) if phrase in block.text]
    return text


def manual_command(phrase):
    """The command in the manual's prose or tables that holds the phrase."""
    (command,) = set(re.findall(f"`(sudo [^`\n]*{re.escape(phrase)}[^`\n]*)`", MANUAL.read_text()))
    return command


def built_package():
    (package,) = BINARY.parent.glob("event-lstm_*.deb")
    return package


def copy_checkout(target):
    """Copies the files that git tracks or would track, with their times."""
    listed = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, target / name)
    return target


def make(checkout, *arguments, expect=0, **variables):
    """Runs make with none of the settings of the make that runs the tests, but for its compiler."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "CC") if name in os.environ}
    env = {name: value for name, value in (kept | variables).items() if value is not None}
    return output_of("make", *arguments, cwd=checkout, env=env, expect=expect)


def wait_for(look, what):
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline, what()
        time.sleep(0.05)
    return found


def child_of(pid):
    (child,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(child)


@contextmanager
def serving(chroot, script, log):
    """Yields the URL of the server that the script becomes, then stops it with SIGTERM."""
    with log.open("w") as out:
        process = subprocess.Popen(chroot.command(script), stdout=out, stderr=out, env=chroot.env)
    try:

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"listening on (https?://[\d.:]+)\W", log.read_text())

        yield wait_for(address, log.read_text)[1]
        os.kill(child_of(process.pid), signal.SIGTERM)
        assert process.wait(timeout=60) == 0, log.read_text()
    finally:
        process.kill()
        process.wait()


def assert_demo_results(folder):
    with h5py.File(folder / "grids.h5") as grids, h5py.File(folder / "model.h5") as model:
        assert grids["events"][0] == 10000
        assert 0 < grids["grids"][0].max() <= 1
        assert model["encoder/0/weight_hh"].shape == (64, 16)


def assert_does_the_main_job(url, token_file, folder):
    """Uploads, trains, encodes and downloads."""
    output_of(ROOT / "scripts" / "demo", BINARY, folder, url, token_file)
    assert_demo_results(folder)
