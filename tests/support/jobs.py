"""Steps that the tests of train and encode jobs share."""

import io

import h5py
import numpy as np

from support import writers


def scattered(count, width=40, height=30, span_us=100_000, seed=0, t0=0):
    """Random events, crowded towards one corner so that sequences are of many lengths."""
    random = np.random.default_rng(seed)
    events = np.zeros(count, writers.EVENT)
    events["x"] = random.random(count) ** 2 * width
    events["y"] = random.random(count) ** 2 * height
    events["t"] = t0 + np.sort(random.integers(0, span_us, count))
    events["p"] = random.integers(0, 2, count)
    return events


def store(server, events, width=40, height=30, name="clip.aedat4"):
    """Uploads the events, and returns the recording's id."""
    return server.upload(writers.aedat4(events, width, height), name=name)["id"]


def artifact(server, job):
    return io.BytesIO(server.get(job["artifacts"][0]["url"]).content)


def checkpoint(server, model):
    return io.BytesIO(server.get(f"/v1/models/{model}/content").content)


def datasets(file):
    """Every dataset of an HDF5 file, by path."""
    found = {}
    with h5py.File(file, "r") as opened:
        opened.visititems(
            lambda name, item: (
                found.update({name: item[()]}) if isinstance(item, h5py.Dataset) else None
            )
        )
    return found


def encoded(server, recording, **spec):
    """The datasets of an encode job's grids.h5."""
    return datasets(artifact(server, server.run_job(type="encode", recordings=[recording], **spec)))


def trained(server, recording, **spec):
    """The result of a train job."""
    return server.run_job(type="train", recordings=[recording], **spec)["result"]
