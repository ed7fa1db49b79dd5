"""The recordings to measure on, each imported by the service and decoded for its peers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support import writers
from support.event_file import upload_and_read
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


def recordings(server: Server, folder: Path, count: int) -> Iterator[tuple[str, Path]]:
    """A name and a file of `count` events. Each file is written over by the next."""
    file = folder / "input.dat"
    for width, height in SCENES:
        run("simulate", "--output", file, "--width", width, "--height", height, "--events", count)
        yield "simulated", file
    if shared := shared_folder():
        for name, path in PUBLIC_RECORDINGS.items():
            short, events = upload_and_read(server, shared / "recordings" / path)
            file.write_bytes(writers.dat(repeated(events, count), short["width"], short["height"]))
            yield name, file


def prepare_inputs(server: Server, folder: Path, count: int) -> Iterator[Input]:
    for name, file in recordings(server, folder, count):
        recording, events = upload_and_read(server, file)
        assert len(events) == count, recording
        width, height = recording["width"], recording["height"]
        npy = folder / f"{recording['id']}.npy"
        np.save(npy, events)
        yield Input(f"{name}, {width}x{height}", recording["id"], npy, width, height, count)
