"""The recordings and models to measure on. Each is made once, when it is first asked for."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support import writers
from support.product import ROOT, run, shared_folder

WINDOW_EVENTS = 10_000
DEFAULT_LAYERS = "16-16-1"

# A small sensor, VGA and HD. The HD ones are EVT3.
PUBLIC = {
    "DAVIS346": "aedat4/davis346_emlb_lz4.aedat4",
    "Gen3 sparklers": "evt2/gen3_vga_sparklers.raw",
    "Gen4.1": "evt3/gen41_hd_sample.raw",
}
PUBLIC_HELD_OUT = {
    "DVS128": "aedat2/dvs128_person_walking.aedat",
    "VGA from a bag": "evt3/vga_triggers_from_rosbag.raw",
    "HD from a bag": "evt3/hd_triggers_from_rosbag.raw",
}
STAND_INS = (
    "--width 346 --height 260 --background-speed 100",
    "--width 640 --height 480 --hot-pixels 400 --speed 10 --noise-hz 0.1",
    "--width 1280 --height 720 --background-speed 400",
)

Events = NDArray[Any]


def convert(file: Path, npy: Path) -> tuple[Events, int, int]:
    """The file's events as event-lstm reads them, and the sensor's width and height."""
    about = json.loads(run("convert", file, "-o", npy).stdout)
    return np.load(npy, mmap_mode="r"), about["width"], about["height"]


def write_looped(path: Path, raw: bytes, version: int, loops: int) -> None:
    """Plays a Prophesee RAW file in a loop: its own words, with the clock's high bits moved on."""
    header = re.match(rb"(%[ -~]*\n)*", raw)
    assert header
    dtype, bits = {2: ("<u4", 28), 3: ("<u2", 12)}[version]
    words = np.frombuffer(raw, dtype, offset=header.end())
    words = words[np.argmax(words >> bits == 8) :].copy()
    is_clock = words >> bits == 8
    clock = words[is_clock].astype(np.int64)
    clock = (clock - clock[0]) % 2**bits
    with path.open("wb") as file:
        file.write(header[0])
        for loop in range(loops):
            words[is_clock] = 8 << bits | (clock + loop * (clock[-1] + 1)) % 2**bits
            file.write(words.data)


@dataclass
class Recording:
    """A short recording, repeated to `count` events."""

    name: str
    original: Path
    once: Events  # from time 0
    width: int
    height: int
    loops: int
    raw: Path  # EVT2

    @property
    def count(self) -> int:
        return self.loops * len(self.once)

    @cached_property
    def npy(self) -> Path:
        path = self.raw.with_suffix(".npy")
        assert len(convert(self.raw, path)[0]) == self.count
        return path

    @property
    def events(self) -> Events:
        events: Events = np.load(self.npy, mmap_mode="r")
        return events

    def evt2(self, events: Events) -> bytes:
        return bytes(writers.evt2(events, self.width, self.height))

    def write_evt3(self, path: Path, loops: int) -> None:
        """From the camera's own words where it wrote EVT3, since ours have no vectors."""
        if self.original.parent.name == "evt3":
            raw = self.original.read_bytes()
        else:
            raw = writers.evt3(self.once, self.width, self.height)
        write_looped(path, raw, 3, loops)


@dataclass
class Inputs:
    folder: Path
    quick: bool
    held_out: bool

    def _originals(self) -> list[tuple[str, Path]]:
        if shared := shared_folder():
            chosen = PUBLIC_HELD_OUT if self.held_out else PUBLIC
            return [(name, shared / "recordings" / path) for name, path in chosen.items()]
        files = [self.folder / f"scene-{n}.raw" for n in range(len(STAND_INS))]
        for file, flags in zip(files, STAND_INS, strict=True):
            seed = int(self.held_out)
            run("simulate", "-o", file, "--events", 500_000, "--seed", seed, *flags.split())
        return [("simulated", file) for file in files]

    def _repeated(self, name: str, original: Path) -> Recording:
        events, width, height = convert(original, self.folder / "once.npy")
        once = np.array(events)
        once["t"] -= events["t"][0]
        loops = -(-(200_000 if self.quick else 20_000_000) // len(once))
        raw = self.folder / f"{width}x{height}.raw"
        name = f"{name}, {width}x{height}"
        recording = Recording(name, original, once, width, height, loops, raw)
        write_looped(raw, recording.evt2(once), 2, loops)
        return recording

    @cached_property
    def recordings(self) -> list[Recording]:
        """A small sensor, VGA and HD."""
        return [self._repeated(*original) for original in self._originals()]

    @property
    def layers(self) -> tuple[str, str]:
        """The model that jobs use, and a wide one."""
        return ("24-12-2", "48-48-3") if self.held_out else (DEFAULT_LAYERS, "64-32-4")

    def model(self, layers: str) -> Path:
        if layers == DEFAULT_LAYERS:
            return Path(ROOT / "models" / "paper-v1.h5")
        path = self.folder / f"{layers}.h5"
        if not path.exists():
            flags = ["--layers", layers.replace("-", ","), "--epochs", 1 if self.quick else 3]
            run("train", self.recordings[0].original, "-o", path, *flags)
        return path
