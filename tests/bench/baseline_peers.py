"""The hand-crafted grids by tonic, evlib and eventcv. Each peer has a way to cut a file into
windows, and for each kind of grid a way from a window to it."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import eventcv
import evlib
import expelliarmus
import numpy as np
from evlib import representations
from tonic import functional

from bench.grid_files import Grids
from bench.inputs import WINDOW_EVENTS

BINS = 5
TAU_US = 30_000
FILTER_US = 10_000

Size = tuple[int, int]  # width and height
Reader = Callable[[Path, Size], Iterable[Any]]
Painter = Callable[[Any, Size], Grids]


def cut(events: Any) -> Iterator[Any]:
    return (events[n : n + WINDOW_EVENTS] for n in range(0, len(events), WINDOW_EVENTS))


def eventcv_read(path: Path, size: Size) -> Iterator[Any]:
    yield from eventcv.open(str(path), max_events=WINDOW_EVENTS, sensor_size=size).windows()


def eventcv_denoised(path: Path, size: Size) -> Iterator[Any]:
    # The lazy reader's filter would forget the past at every window.
    kept = eventcv.load(str(path), sensor_size=size).background_activity_filter(FILTER_US)
    for window in cut(kept.numpy()):
        yield eventcv.from_numpy(window, sensor_size=size, time_unit="us")


def eventcv_count(window: Any, _: Size) -> Any:
    return window.count().numpy()


def eventcv_voxel(window: Any, _: Size) -> Any:
    t = window.numpy()[:, 2]
    # With the exact span, rounding may leave the first event out.
    return window.voxel(bins=BINS, window_us=float(t[-1] - t[0]) * (1 + 1e-9)).numpy()


def eventcv_exp(window: Any, _: Size) -> Any:
    return np.maximum(*window.tsurf(tau_us=TAU_US).numpy())


def tonic_read(path: Path, _: Size) -> Iterator[Any]:
    return cut(expelliarmus.Wizard("evt2").read(path))


def tonic_denoised(path: Path, _: Size) -> Iterator[Any]:
    return cut(functional.denoise_numpy(expelliarmus.Wizard("evt2").read(path), FILTER_US))


def tonic_count(window: Any, size: Size) -> Any:
    return np.add(*functional.to_frame_numpy(window, (*size, 2), event_count=len(window))[0])


def tonic_voxel(window: Any, size: Size) -> Any:
    signed = window.astype([("t", "i8"), ("x", "i2"), ("y", "i2"), ("p", "i1")])
    return functional.to_voxel_grid_numpy(signed, (*size, 2), BINS)


def tonic_exp(window: Any, size: Size) -> Any:
    span_us = window["t"][-1] - window["t"][0] + 1
    surfaces = functional.to_timesurface_numpy(window, (*size, 2), span_us, TAU_US, 0, True)
    return np.maximum(*surfaces[0])


def evlib_read(path: Path, _: Size) -> Iterator[Any]:
    return cut(evlib.load_events(str(path), sort=False).collect())


def evlib_count(window: Any, size: Size) -> Any:
    sparse = representations.create_event_frame(window, *size[::-1], 1)
    return np.add(*representations.densify_event_frame(sparse, 1, 2, *size[::-1])[0])


def evlib_voxel(window: Any, size: Size) -> Any:
    sparse = representations.create_voxel_grid(window, *size[::-1], BINS)
    return representations.densify_voxel_grid(sparse, BINS, *size[::-1])


def evlib_exp(window: Any, size: Size) -> Any:
    first_us, last_us = window["t"].dt.total_microseconds()[[0, -1]]
    span_us = last_us - first_us
    sparse = representations.create_time_surface(window, *size[::-1], span_us, TAU_US)
    surfaces = representations.densify_time_surface(
        sparse, 1, 2, *size[::-1], span_us, TAU_US, first_us
    )
    return np.maximum(*surfaces[0])


# evlib has no filter that looks at a pixel's neighbours.
PEERS: dict[str, dict[str, tuple[Reader, Painter]]] = {
    "count": {
        "eventcv": (eventcv_read, eventcv_count),
        "tonic": (tonic_read, tonic_count),
        "evlib": (evlib_read, evlib_count),
    },
    "voxel": {
        "eventcv": (eventcv_read, eventcv_voxel),
        "tonic": (tonic_read, tonic_voxel),
        "evlib": (evlib_read, evlib_voxel),
    },
    "exp": {
        "eventcv": (eventcv_read, eventcv_exp),
        "tonic": (tonic_read, tonic_exp),
        "evlib": (evlib_read, evlib_exp),
    },
    "denoise": {
        "eventcv": (eventcv_denoised, eventcv_count),
        "tonic": (tonic_denoised, tonic_count),
    },
}
