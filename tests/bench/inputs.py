"""The recordings to measure on, each imported by the service and decoded for its peers."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support.product import Server, run, shared_folder

SCENES = ((346, 260), (1280, 720))
PUBLIC_RECORDINGS = {
    "DAVIS346": "aedat4/davis346_emlb_lz4.aedat4",
    "Gen3 sparklers": "evt2/gen3_vga_sparklers.raw",
    "Gen4.1": "evt3/gen41_hd_sample.raw",
}

Events = NDArray[Any]


@dataclass(frozen=True)
class Input:
    name: str
    id: str
    npy: Path  # the same events, with fields x, y, t and p
    width: int
    height: int
    events: int


def repeated(events: Events, count: int) -> Events:
    """The first `count` events of the recording played in a loop, from time 0."""
    period_us = events["t"][-1] - events["t"][0] + 1
    loops, index = np.divmod(np.arange(count), len(events))
    looped: Events = events[index]
    looped["t"] += loops * period_us - events["t"][0]
    return looped


def as_text(events: Events) -> bytes:
    text = io.BytesIO()
    np.savetxt(text, events[["x", "y", "t", "p"]], "%d", header="x y t p", comments="")
    return text.getvalue()


def lengthen(server: Server, name: str, source: Path, npy: Path, count: int) -> Input:
    short = server.upload(source)
    width, height = short["width"], short["height"]
    decoded = np.load(io.BytesIO(server.get(f"/v1/recordings/{short['id']}/events").content))
    events = repeated(decoded, count)
    np.save(npy, events)
    long = server.upload(as_text(events), width=width, height=height, time_unit="us")
    assert long["events"] == count, long
    return Input(f"{name}, {width}x{height}", long["id"], npy, width, height, count)


def prepare_inputs(server: Server, folder: Path, count: int) -> list[Input]:
    sources = []
    for width, height in SCENES:
        scene = folder / f"scene-{width}.raw"
        run("simulate", "--output", scene, "--width", width, "--height", height)
        sources.append(("simulated", scene))
    if shared := shared_folder():
        sources += [(name, shared / "recordings" / p) for name, p in PUBLIC_RECORDINGS.items()]
    return [
        lengthen(server, name, source, folder / f"events-{n}.npy", count)
        for n, (name, source) in enumerate(sources)
    ]
