"""A built-in model's weights never change under its id."""

import hashlib
import json

import h5py
import numpy as np
import pytest

from support.product import ROOT, run

PINNED = {
    "paper-v1": "57d813ca01c1ae84325c744eb4ba36ecb94b7bdae91480529e5b4a2c81d21f9a",
    "rich-v1": "08c17e0737fadd54c36ff49ce952e014833ea217dc24ecb98a8bd880bac1c682",
}


def test_every_model_is_pinned():
    files = (ROOT / "models").glob("*.h5")
    assert {path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in files} == PINNED


@pytest.mark.parametrize("name", PINNED)
def test_the_server_holds_the_committed_weights(server, name):
    content = server.get(f"/v1/models/{name}/content").content
    assert hashlib.sha256(content).hexdigest() == PINNED[name]


def test_paper_v1_is_the_default_configuration_trained_on_simulated_scenes():
    model = json.loads(run("inspect", "paper-v1").stdout)
    assert model["sha256"] == PINNED["paper-v1"]
    assert model["layers"] == [16, 16, 1]
    assert model["spec"]["window"]["events"] == 10000
    assert all(name.startswith("scene-") for name in model["spec"]["recordings"])
    assert model["validation_loss"] < 0.06


def test_rich_v1_is_the_rich_preset_trained_on_simulated_scenes():
    model = json.loads(run("inspect", "rich-v1").stdout)
    assert model["spec"]["preset"] == "rich"
    assert all(name.startswith("scene-") for name in model["spec"]["recordings"])
    assert model["validation_loss"] < 0.015


def test_paper_v1_is_the_default_and_shows_later_events_brighter(tmp_path):
    (tmp_path / "ramp.csv").write_text(
        "t,x,y,p\n" + "".join(f"{100 * x},{x},0,1\n" for x in range(50))
    )
    run("encode", "ramp.csv", "-o", "grids.h5", cwd=tmp_path)
    with h5py.File(tmp_path / "grids.h5") as file:
        assert file.attrs["model_sha256"] == PINNED["paper-v1"]
        row = file["grids"][0, 0, 0]
    assert np.all(np.diff(row) >= 0)
    assert 0 < row[0] < 0.3
    assert 0.8 < row[-1] <= 1
