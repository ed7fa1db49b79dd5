"""The manual's PyTorch example, given a downloaded model, gets the downloaded grids."""

import subprocess
import sys

import h5py
import numpy as np
import pytest

from support.product import ROOT, run

pytestmark = pytest.mark.torch

EXAMPLE = ROOT / "docs" / "examples" / "encode_with_torch.py"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("torch")
    return tmp_path_factory.mktemp("example")


@pytest.fixture(scope="module")
def recording(server, folder):
    run("simulate", "-o", folder / "scene.raw", "--width", 96, "--height", 64, "--events", 50000)
    uploaded = server.upload(folder / "scene.raw")
    events = server.get(f"/v1/recordings/{uploaded['id']}/events")
    (folder / "events.npy").write_bytes(events.content)
    return uploaded


@pytest.fixture(scope="module", params=[[16, 16, 1], [12, 3]], ids=str)
def model(request, server, folder, recording):
    job = server.run_job(type="train", recordings=[recording["id"]], layers=request.param, epochs=3)
    trained = job["result"]["model"]
    (folder / f"{trained}.h5").write_bytes(server.get(f"/v1/models/{trained}/content").content)
    return trained


@pytest.mark.parametrize(("kind", "size"), [("events", 7000), ("duration_us", 30000)])
def test_example_gives_the_downloaded_grids(server, folder, recording, model, kind, size):
    job = server.run_job(
        type="encode", recordings=[recording["id"]], model=model, window={kind: size}
    )
    with h5py.File(server.download(job, folder / "grids.h5")) as file:
        downloaded = file["grids"][()]

    flags = [f"--{side}={recording[side]}" for side in ("width", "height")]
    flags.append(f"--window-{kind.replace('_', '-')}={size}")
    command = [sys.executable, EXAMPLE, f"{model}.h5", "events.npy", "grids.npy", *flags]
    subprocess.run(command, cwd=folder, check=True)

    assert len(downloaded) > 1
    assert downloaded[downloaded > 0].std() > 0.01, "flat grids would agree by accident"
    np.testing.assert_allclose(
        np.load(folder / "grids.npy"), downloaded, rtol=0, atol=1e-4, strict=True
    )
