"""The hand-crafted representations, against the NumPy reference."""

import h5py
import numpy as np
import pytest

from reference import baselines, pipeline
from support import jobs, writers
from support.event_file import upload_and_read

EVENTS = jobs.scattered(3000, span_us=400_000, t0=1_600_000_000_000_000)
POLARITIES = ["merge", "split", "on", "off"]


@pytest.fixture(scope="module")
def recording(server):
    return jobs.store(server, EVENTS)


def check(server, recording, events, shape, window, **spec):
    found = jobs.encoded(server, recording, window=window, **spec)["grids"]
    expected = baselines.encode(pipeline.cut_windows(events, window), shape, **spec)
    assert found.shape == expected.shape
    assert expected.any()
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize("polarity", POLARITIES)
@pytest.mark.parametrize("representation", baselines.REPRESENTATIONS)
def test_each_in_each_polarity_mode(server, recording, representation, polarity):
    for window in ({"events": 1300}, {"duration_us": 150_000}):
        spec = {"representation": representation, "polarity": polarity}
        check(server, recording, EVENTS, (30, 40), window, **spec)


@pytest.mark.parametrize("representation", baselines.REPRESENTATIONS)
@pytest.mark.parametrize("file", ["dat/ncars_car_004397.dat", "aedat4/davis346_emlb_lz4.aedat4"])
def test_on_real_recordings(server, shared, file, representation):
    found, events = upload_and_read(server, shared / "recordings" / file)
    events = events[:20_000]
    shape = found["height"], found["width"]
    recording = jobs.store(server, events, *shape[::-1])
    for polarity in POLARITIES:
        spec = {"representation": representation, "polarity": polarity}
        check(server, recording, events, shape, {"events": 8000}, **spec)


@pytest.mark.parametrize(
    "spec",
    [
        {"representation": "exp", "tau_us": 50},
        {"representation": "voxel", "bins": 1},
        {"representation": "voxel", "bins": 17},
    ],
)
def test_options(server, recording, spec):
    check(server, recording, EVENTS, (30, 40), {"events": 700}, **spec)


def one_pixel(server, times, **spec):
    recording = jobs.store(server, writers.events_of(*[(0, 0, t, 1) for t in times]), 1, 1)
    return jobs.encoded(server, recording, window={"whole": True}, **spec)["grids"].ravel().tolist()


def test_known_values(server):
    assert one_pixel(server, range(40_000), representation="count") == [40_000]
    assert one_pixel(server, range(300), representation="count", dtype="uint8") == [255]
    assert one_pixel(server, [0, 100], representation="voxel", bins=2) == [1, 1]
    assert one_pixel(server, [7] * 9, representation="voxel", bins=2) == [0, 9]
    assert one_pixel(server, [0, 39_999], representation="snn") == [1]
    assert one_pixel(server, [0, 40_000], representation="snn") == [0]


def test_a_baseline_names_no_model_and_only_its_own_option(server, recording):
    job = server.run_job(type="encode", recordings=[recording], representation="voxel")
    assert job["spec"].keys() & {"model", "values", "tau_us", "bins"} == {"bins"}
    assert server.run_job(**job["spec"])["spec"] == job["spec"]
    with h5py.File(jobs.artifact(server, job)) as file:
        assert "model_sha256" not in file.attrs


def test_a_baseline_can_take_a_model_s_settings(server, recording):
    settings = {"window": {"events": 1000}, "polarity": "split", "downscale": 2}
    model = jobs.trained(server, recording, epochs=1, **settings)["model"]
    found = jobs.encoded(server, recording, representation="count", model=model)
    assert found["grids"].shape == (3, 2, 15, 20)
