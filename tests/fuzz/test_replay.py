"""Runs the fuzz targets' seeds and past findings through the harness, without libFuzzer."""

import re
import subprocess
from pathlib import Path

import pytest

from fuzz.seeds import TARGETS, write_seeds
from support.product import BINARY

REGRESSIONS = Path(__file__).parent / "regressions"
OUTCOMES = {
    "bzip2-bad-header": "refused: the bzip2 file is damaged",
    "xz-bad-header": "refused: the xz file is damaged",
}


def replay(target, paths):
    """The outcome for each path. A broken promise aborts the driver."""
    driver = BINARY.with_name("fuzz-replay")
    done = subprocess.run([driver, target, *paths], capture_output=True, timeout=120)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return [line.split("\t")[1] for line in done.stdout.decode().splitlines()]


@pytest.mark.parametrize("target", TARGETS)
def test_every_seed_is_read(target, tmp_path):
    seeds = write_seeds(target, tmp_path)
    assert replay(target, seeds) == ["read"] * len(seeds)


@pytest.mark.parametrize("path", sorted(REGRESSIONS.glob("*/*")), ids=lambda path: path.name)
def test_a_past_finding_has_its_right_outcome(path):
    (outcome,) = replay(path.parent.name, [path])
    assert outcome.startswith(OUTCOMES[path.name])


def test_every_format_that_we_parse_has_a_target(tmp_path):
    (refusal,) = replay("unknown", write_seeds("evt2", tmp_path)[:1])
    formats = re.search("must be one of (.*), not", refusal)[1].split(", ")
    assert set(formats) - set(TARGETS) == {"hdf5"}
