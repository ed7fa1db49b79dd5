"""The aarch64 build, under qemu-user, against the native one. `make test-arm` runs this."""

import json
import os
import re
import shlex
import subprocess
from urllib.parse import parse_qsl

import numpy as np
import pytest

from fuzz.seeds import FORMATS, mat
from support.jobs import datasets
from support.product import run

pytestmark = pytest.mark.system

SCENE = "--width", 160, "--height", 120, "--events", 40_000, "--hot-pixels", 2


def native(*args):
    return run(*args).stdout


def emulated(*args):
    if "EVENT_LSTM_ARM" not in os.environ:
        pytest.skip("EVENT_LSTM_ARM does not give the command of an aarch64 build")
    command = [*shlex.split(os.environ["EVENT_LSTM_ARM"]), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def both(tmp_path):
    """Runs a command on each build, and gives the files that they wrote, the native one first."""

    def outputs(suffix, *args):
        paths = [tmp_path / f"{build}{suffix}" for build in ("native", "arm")]
        for build, path in zip((native, emulated), paths, strict=True):
            path.unlink(missing_ok=True)
            build(*args, "-o", path)
        return paths

    return outputs


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.raw"
    native("simulate", *SCENE, "-o", path)
    return path


def assert_same_grids(paths):
    expected, found = map(datasets, paths)
    assert expected["grids"].any()
    np.testing.assert_allclose(found.pop("grids"), expected.pop("grids"), rtol=0, atol=1e-4)
    np.testing.assert_equal(found, expected)


def test_it_names_its_kernels():
    assert "(kernels: baseline)" in emulated("--version")


def test_it_simulates_the_same_scene(both):
    expected, found = both(".raw", "simulate", *SCENE)
    assert found.read_bytes() == expected.read_bytes()


# A plain char is unsigned on ARM, and the parsers are where that would show.
@pytest.mark.parametrize("seeds", [*FORMATS, mat], ids=lambda seeds: seeds.__name__)
def test_it_reads_the_same_events(both, tmp_path, seeds):
    for seed in seeds():
        query, content = re.fullmatch(rb"(?:\?([ -~]*)\n)?(.*)", seed, re.DOTALL).groups(b"")
        options = {"format": seeds.__name__, **dict(parse_qsl(query.decode()))}
        if options.keys() & {"peek", "name"}:  # which only the fuzz harness takes
            continue
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        (tmp_path / "seed").write_bytes(content)
        expected, found = both(".npy", "convert", tmp_path / "seed", *flags)
        assert found.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize(
    "flags",
    [
        "--polarity split",
        "--model rich-v1",
        "--denoise --window-duration-us 20000",
        "--representation count --dtype uint8 --downscale 2",
        "--representation sae --stack 2",
        "--representation exp",
        "--representation voxel",
        "--representation snn",
    ],
)
def test_it_encodes_the_same_grids(both, scene, flags):
    assert_same_grids(both(".h5", "encode", scene, *flags.split()))


def test_it_encodes_the_same_grids_through_tables(both, tmp_path):
    large = tmp_path / "large.raw"
    native("simulate", "--events", 300_000, "-o", large)
    assert_same_grids(both(".h5", "encode", large))


def test_it_trains_a_model_that_serves_both(both, scene, tmp_path):
    training = "train", scene, "--epochs", 2, "--max-sequences", 2000
    expected, found = (
        json.loads(build(*training, "-o", tmp_path / f"{build.__name__}-model.h5"))
        for build in (native, emulated)
    )
    assert found["validation_loss"] == pytest.approx(expected["validation_loss"], abs=1e-4)
    assert_same_grids(both(".h5", "encode", scene, "--model", tmp_path / "emulated-model.h5"))
