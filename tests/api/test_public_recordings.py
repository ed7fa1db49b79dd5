"""Files from real cameras, against totals that their formats' owners' decoders gave."""

import json

import h5py
import numpy as np
import pytest

from support.event_file import upload_and_read
from support.product import shared_folder

FORMATS = {
    "evt2": "evt2",
    "evt3": "evt3",
    "dat": "dat",
    "aedat2": "aedat2",
    "aedat4": "aedat4",
    "es": "es",
    "rosbag": "rosbag",
    "nmnist_bin": "nmnist",
    "text": "text",
    "npy": "npy",
    "hdf5": "hdf5",
    "mat": "mat",
}
# The manifest's reasons, and the words of each that the message must have.
REFUSALS = {"holds no events": "no events", "is a pickled object, not an array": "pickle"}


def entries(readable):
    folder = shared_folder()
    if folder is None:
        return [None]  # the `shared` fixture skips it, and says why
    manifest = json.loads((folder / "recordings" / "manifest.json").read_text())
    return [
        pytest.param(entry, id=entry["path"])
        for entry in manifest
        if ("refuse" not in entry) == readable
    ]


@pytest.mark.parametrize("entry", entries(readable=True))
def test_gives_every_total(server, shared, entry):
    path = shared / "recordings" / entry["path"]
    recording, events = upload_and_read(server, path, **entry.get("query", {}))
    assert recording["format"] == FORMATS[path.parent.name]
    assert recording["sha256"] == entry["sha256"]
    stored = {
        "events": len(events),
        "on_events": events["p"].sum(),
        "t_first_us": events["t"][0],
        "t_last_us": events["t"][-1],
    }
    assert stored.items() <= recording.items()
    found = recording | {
        "sum_x": events["x"].sum(),
        "sum_y": events["y"].sum(),
        "sum_t_minus_first": (events["t"] - events["t"][0]).sum(),
    }
    assert {name: found[name] for name in entry["expect"]} == entry["expect"]
    assert (np.diff(events["t"]) >= 0).all()


@pytest.mark.parametrize("entry", entries(readable=True))
def test_trains_and_encodes(server, shared, entry, tmp_path):
    recording = server.upload(shared / "recordings" / entry["path"], **entry.get("query", {}))
    inputs = {"recordings": [recording["id"]]}
    model = server.run_job(type="train", epochs=1, **inputs)["result"]["model"]
    job = server.run_job(type="encode", model=model, **inputs)
    assert job["result"]["events"] == entry["expect"]["events"]
    with h5py.File(server.download(job, tmp_path / "grids.h5")) as file:
        windows = -(-recording["events"] // 10000)
        assert file["grids"].shape == (windows, 1, recording["height"], recording["width"])
        assert 0 < file["grids"][-1].max() <= 1


@pytest.mark.parametrize("entry", entries(readable=False))
def test_is_refused_for_its_reason(server, shared, entry):
    problem = server.upload(shared / "recordings" / entry["path"], 422)
    assert REFUSALS[entry["refuse"]] in problem["detail"]


def test_headerless_capture_is_not_taken_for_nmnist(server, shared):
    path = shared / "recordings" / "evt2" / "genx320_headerless_trial.bin"
    whole_records = path.read_bytes()[: 5 * 100_000]
    assert '"format"' in server.upload(whole_records, 422, name=path.name)["detail"]
