"""The claim of speed invariance: one recording, played at half and at double speed."""

import io
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from study.encodings import download_grids
from support.event_file import upload_and_read
from support.product import Server

RECORDING = "aedat4/davis346_emlb_lz4.aedat4"
SPEEDS = Fraction(1, 2), Fraction(2)
WINDOWS = {"10,000 events": {"events": 10_000}, "100 ms": {"duration_us": 100_000}}
SPECS = {
    "rich-v1": {"model": "rich-v1"},
    "paper-v1": {"model": "paper-v1"},
    "sae": {"representation": "sae"},
    "exp": {"representation": "exp"},
}
HEADER = ("representation", "window", "grids at speed 1/2, 1, 2", "change at 1/2", "change at 2")

Array = NDArray[Any]


def upload_at_speeds(server: Server, file: Path) -> dict[Fraction, str]:
    recording, events = upload_and_read(server, file)
    ids = {Fraction(1): recording["id"]}
    for speed in SPEEDS:
        played, body = events.copy(), io.BytesIO()
        played["t"] = (events["t"] - events["t"][0]) * speed.denominator // speed.numerator
        np.save(body, played)
        sensor = {side: recording[side] for side in ("width", "height")}
        ids[speed] = server.upload(body.getvalue(), name="played.npy", **sensor)["id"]
    return ids


def change(original: Array, played: Array, pace: Fraction) -> float:
    """0 for equal grids, and 1 for grids that share no pixel.

    One played grid covers `pace` original ones. Those that start at the same event are compared.
    """
    pairs = list(zip(original[:: pace.numerator], played[:: pace.denominator], strict=False))
    difference = sum(np.abs(a - b).sum() for a, b in pairs)
    return float(difference / sum(np.abs(a).sum() + np.abs(b).sum() for a, b in pairs))


def rows(server: Server, file: Path, folder: Path, names: list[str]) -> Iterator[tuple[str, ...]]:
    ids = upload_at_speeds(server, file)

    def encode(recording: str, **spec: Any) -> Array:
        path = download_grids(server, folder / "speed.h5", recordings=[recording], **spec)
        with h5py.File(path) as grids:
            return np.asarray(grids["grids"])

    for name in names:
        for label, window in WINDOWS.items():
            grids = {
                speed: encode(ids[speed], window=window, **SPECS[name]) for speed in sorted(ids)
            }
            changes = [
                change(
                    grids[Fraction(1)], grids[speed], Fraction(1) if "events" in window else speed
                )
                for speed in SPEEDS
            ]
            counts = ", ".join(str(len(played)) for played in grids.values())
            yield name, label, counts, *(f"{value:.4f}" for value in changes)
