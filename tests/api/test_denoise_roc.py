"""The background-activity filter against the usual k-of-8-neighbours filter, on recordings with
added Poisson noise. With `-s`, this prints the table of docs/denoise.md."""

import numpy as np
import pytest

from reference.denoise import DEFAULTS, neighbour_ages
from support import writers
from support.event_file import upload_and_read
from support.jobs import encoded, store
from support.product import run

EVENTS = 50_000
PROBES, STACK = 1000, 1024
RATES_HZ = (1, 10)
THRESHOLDS = [1e-3, *np.geomspace(0.05, 30, 11)]


def with_noise(events, width, height, rate_hz):
    """The clock runs twice as fast, so that it can carry the truth: noise has the odd times."""
    span_us = int(np.ptp(events["t"]))
    count = np.random.default_rng(0).poisson(rate_hz * width * height * span_us / 1e6)
    noise = writers.random_events(count, width, height, span_us, int(events["t"][0]), rate_hz)
    mixed = np.concatenate([events, noise])
    mixed["t"] = 2 * mixed["t"] + (np.arange(len(mixed)) >= len(events))
    return mixed[np.argsort(mixed["t"], kind="stable")]


def probed_times(events):
    """Both filters see all events, and are scored on those at these times."""
    times = np.random.default_rng(0).permutation(np.unique(events["t"]))
    return np.sort(np.concatenate([times[times % 2 == odd][:PROBES] for odd in (0, 1)]))


def best_k_of_8(events, times):
    """The exact area over all time windows: the chance that signal has the lower age."""
    probed = np.isin(events["t"], times)
    odd = events["t"][probed] % 2 == 1
    areas = []
    for ages in neighbour_ages(events)[:, probed]:
        signal, noise = np.sort(ages[~odd]), ages[odd]
        lower = np.searchsorted(signal, noise, "left") + np.searchsorted(signal, noise, "right")
        areas.append(lower.mean() / 2 / len(signal))
    return max(areas), np.argmax(areas) + 1


def swept_area(server, recording, times, tau_us):
    """Straight lines join the thresholds, which can only understate a concave curve."""
    alone = {"tau_us": 2 * tau_us, "hot_pixel_ratio": 0, "refractory_us": 0}
    kept = []
    for threshold in [0, *THRESHOLDS]:
        counts = encoded(
            server,
            recording,
            representation="count",
            downscale=8192,
            stack=STACK,
            window={"duration_us": 1, "ends_us": (times + 1).tolist()},
            denoise=alone | {"threshold": threshold},
        )["grids"].ravel()[: len(times)]
        kept.append(np.bincount(times % 2, counts))
    signal, noise = (np.array([*kept, (0, 0)]) / kept[0]).T
    return (-np.diff(noise) * (signal[1:] + signal[:-1]) / 2).sum()


def compare(server, path, tau_us=DEFAULTS["tau_us"]):
    recording, events = upload_and_read(server, path)
    size = recording["width"], recording["height"]
    areas = []
    for rate_hz in RATES_HZ:
        mixed = with_noise(events[:EVENTS], *size, rate_hz)
        times = probed_times(mixed)
        ours = swept_area(server, store(server, mixed, *size), times, tau_us)
        areas.append((ours, *best_k_of_8(mixed, times)))
    cells = " | ".join(f"{ours:.3f} | {usual:.3f} (k = {k})" for ours, usual, k in areas)
    print(f"\n| `{path.name}` | {cells} |")
    assert all(ours >= usual for ours, usual, _ in areas)


@pytest.mark.heavy
def test_a_simulated_scene(server, tmp_path):
    run("simulate", "-o", tmp_path / "scene.raw")
    compare(server, tmp_path / "scene.raw")


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("dat/ncars_car_004397.dat", {}),
        ("nmnist_bin/nmnist_00002.bin", {}),
        ("aedat2/dvs128_person_walking.aedat", {}),
        ("aedat2/davis240c_boxes.aedat", {}),
        ("text/eth_txyp_slider_depth.txt", {}),
        ("aedat4/dvxplorer_320x240_person_lz4.aedat4", {}),
        ("aedat4/davis346_emlb_lz4.aedat4", {}),
        ("evt3/gen41_hd_sample.raw", {}),
        ("evt2/gen3_vga_sparklers.raw", {}),
        ("evt2/gen3_vga_sparklers.raw", {"tau_us": 300}),  # sparks are gone within a millisecond
    ],
    ids=str,
)
@pytest.mark.heavy
def test_real_recordings(server, shared, path, options):
    compare(server, shared / "recordings" / path, **options)
