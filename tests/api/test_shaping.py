"""Time ranges, downscaling, given ends, stacks and bytes."""

import json

import numpy as np
import pytest

from reference import baselines, pipeline
from support import jobs

EVENTS = jobs.scattered(3000, t0=1000)
SHAPE = (30, 40)


@pytest.fixture(scope="module")
def recording(server):
    return jobs.store(server, EVENTS)


def between(start_us, end_us):
    return EVENTS[(EVENTS["t"] >= start_us) & (EVENTS["t"] < end_us)]


def check(found, windows, shape=SHAPE):
    np.testing.assert_allclose(found["grids"], baselines.encode(windows, shape, "sae"), atol=1e-6)
    assert found["t_start_us"].tolist() == [w.t_start_us for w in windows]
    assert found["t_end_us"].tolist() == [w.t_end_us for w in windows]
    assert found["events"].tolist() == [len(w.events) for w in windows]


@pytest.mark.parametrize("window", [{"events": 400}, {"duration_us": 7000}, {"whole": True}])
@pytest.mark.parametrize(("start_us", "end_us"), [(20_001, 55_555), (0, 10**9)])
def test_a_time_range(server, recording, window, start_us, end_us):
    spec = {"t_start_us": start_us, "t_end_us": end_us, "window": window}
    found = jobs.encoded(server, recording, representation="sae", **spec)
    check(found, pipeline.cut_windows(between(start_us, end_us), window | {"origin_us": start_us}))


def test_a_range_leaves_some_clips_empty(server, recording):
    late = jobs.store(server, jobs.scattered(10, t0=10**6))
    job = server.run_job(type="encode", recordings=[recording, late], t_start_us=10**6)
    assert (job["result"]["events"], job["result"]["empty_clips"]) == (10, 1)
    for kind in ("encode", "train"):
        job = server.run_job("failed", type=kind, recordings=[recording], t_end_us=1000)
        assert job["error"]["code"] == "no_events"


@pytest.mark.parametrize("factor", [2, 7, 100])
def test_downscaling(server, recording, factor):
    events = EVENTS.copy()
    events["x"] //= factor
    events["y"] //= factor
    height, width = (-(-side // factor) for side in SHAPE)
    expected = pipeline.encode(events, jobs.checkpoint(server, "paper-v1"), width, height)
    found = jobs.encoded(server, recording, downscale=factor)
    np.testing.assert_allclose(found["grids"], expected["grids"], atol=1e-4)


ENDS_US = [50_000, 1000, 3000, 50_000, 10**7, int(EVENTS["t"][700]), 55_000]


def test_durations_before_given_ends(server, recording):
    window = {"duration_us": 5000, "ends_us": ENDS_US}
    found = jobs.encoded(server, recording, representation="sae", window=window)
    check(found, [pipeline.Window(between(end - 5000, end), end - 5000, end) for end in ENDS_US])


def test_counts_before_given_ends(server, recording):
    window = {"events": 500, "ends_us": ENDS_US}
    found = jobs.encoded(server, recording, representation="sae", window=window)
    runs = {end: between(0, end)[-500:] for end in ENDS_US}
    windows = [
        pipeline.spanning(runs[end]) if len(runs[end]) else pipeline.Window(runs[end], end, end)
        for end in ENDS_US
    ]
    check(found, windows)


def test_training_takes_ranges_ends_and_downscaling(server, recording):
    window = {"duration_us": 50_000, "ends_us": [60_000]}
    spec = {"window": window, "t_start_us": 30_000, "downscale": 4, "epochs": 1}
    result = jobs.trained(server, recording, **spec)
    pixels = len({(x // 4, y // 4) for x, y in between(30_000, 60_000)[["x", "y"]].tolist()})
    assert result["sequences"] == pixels - pixels // 10
    job = server.run_job(type="encode", recordings=[recording], model=result["model"])
    assert (job["spec"]["window"], job["spec"]["downscale"]) == ({"duration_us": 50_000}, 4)


@pytest.mark.parametrize(
    "spec",
    [
        {"window": {"events": 400}},
        {"window": {"duration_us": 30}, "representation": "count"},
        {"window": {"events": 700}, "representation": "voxel", "polarity": "split"},
    ],
    ids=json.dumps,
)
def test_stacks_stay_within_a_clip_and_are_padded(server, recording, spec):
    single = jobs.encoded(server, recording, **spec)
    job = server.run_job(type="encode", recordings=[recording] * 2, stack=3, **spec)
    found = jobs.datasets(jobs.artifact(server, job))
    count = len(single["grids"])
    stacks = -(-count // 3)
    padded = np.pad(single["grids"], [(0, 3 * stacks - count), (0, 0), (0, 0), (0, 0)])
    expected = padded.reshape(stacks, -1, *SHAPE)
    np.testing.assert_array_equal(found["grids"], np.concatenate([expected] * 2))
    firsts = np.arange(0, count, 3)
    assert found["t_start_us"].tolist() == 2 * single["t_start_us"][firsts].tolist()
    assert (
        found["t_end_us"].tolist() == 2 * np.maximum.reduceat(single["t_end_us"], firsts).tolist()
    )
    assert found["events"].tolist() == 2 * np.add.reduceat(single["events"], firsts).tolist()
    assert job["result"]["grids"] == 2 * stacks


def test_a_stack_of_large_windows(server):
    recording = jobs.store(server, jobs.scattered(200_000))
    spec = {"representation": "count", "window": {"events": 30_000}}
    single = jobs.encoded(server, recording, **spec)["grids"]
    np.testing.assert_array_equal(
        jobs.encoded(server, recording, stack=7, **spec)["grids"][0], single[:, 0]
    )


@pytest.mark.parametrize(
    ("representation", "factor"),
    [("lstm", 255), ("sae", 255), ("exp", 255), ("count", 1), ("snn", 1)],
)
def test_bytes(server, recording, representation, factor):
    spec = {"representation": representation, "window": {"events": 900}, "polarity": "split"}
    floats = jobs.encoded(server, recording, **spec)["grids"]
    found = jobs.encoded(server, recording, dtype="uint8", **spec)["grids"]
    assert found.dtype == np.uint8
    np.testing.assert_array_equal(found, np.round(factor * floats))
