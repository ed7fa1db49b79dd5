"""Encode jobs, against the NumPy reference."""

import hashlib
import json
import subprocess
import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference import pipeline
from support import jobs, writers
from support.product import Server, run

EVENTS = jobs.scattered(6000, t0=1_600_000_000_000_000)


@pytest.fixture(scope="module")
def recording(server):
    return jobs.store(server, EVENTS)


@pytest.fixture(scope="module")
def wide_model(server, recording):
    return jobs.trained(server, recording, layers=[7, 3], epochs=2)["model"]


def check(server, recording, events, size=(40, 30), model="paper-v1", **spec):
    job = server.run_job(type="encode", recordings=[recording], model=model, **spec)
    expected = pipeline.encode(events, jobs.checkpoint(server, model), *size, **spec)
    pipeline.assert_matches(jobs.artifact(server, job), expected)
    assert job["result"]["grids"] == len(expected["grids"])
    assert job["result"]["events"] == expected["events"].sum()
    return expected


@pytest.mark.parametrize(
    "window",
    [
        {"events": 1000},
        {"events": 1700},
        {"events": 1700, "tail": "drop"},
        {"events": 3},
        {"duration_us": 30_000},
        {"duration_us": 30_000, "tail": "drop"},
        {"duration_us": 40},
        {"duration_us": 30_000, "origin_us": 1_599_999_999_950_000},
        {"duration_us": 30_000, "origin_us": 1_600_000_000_050_000},
        {"whole": True},
    ],
    ids=json.dumps,
)
def test_windows(server, recording, window):
    check(server, recording, EVENTS, window=window)


@pytest.mark.parametrize("values", ["scaled", "raw"])
@pytest.mark.parametrize("polarity", ["merge", "split", "on", "off"])
def test_channels(server, recording, wide_model, polarity, values):
    spec = {"window": {"events": 2500}, "polarity": polarity, "values": values}
    check(server, recording, EVENTS, model=wide_model, **spec)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    count=st.integers(1, 300),
    size=st.tuples(st.integers(1, 700), st.integers(1, 20)),
    window=st.one_of(
        st.builds(dict, events=st.integers(10, 400)),
        st.builds(dict, duration_us=st.integers(20, 2000)),
    ),
    polarity=st.sampled_from(["merge", "split", "on", "off"]),
)
def test_any_small_clip(server, count, size, window, polarity):
    events = jobs.scattered(count, *size, span_us=1000, seed=count)
    check(server, jobs.store(server, events, *size), events, size, window=window, polarity=polarity)


@pytest.mark.parametrize(
    ("events", "window", "active"),
    [
        (writers.events_of((0, 0, 0, 1), (2, 1, 5000, 0)), {"duration_us": 10_000}, [2]),
        (writers.events_of((2, 1, 77, 1)), {"events": 10_000}, [1]),
        (writers.events_of((0, 0, 0, 1), (1, 1, 250, 1)), {"duration_us": 100}, [1, 0, 1]),
        (writers.events_of(*[(i % 3, i % 2, 5, 1) for i in range(1000)]), {"whole": True}, [6]),
        (writers.events_of(*[(1, 1, i, 1) for i in range(40_000)]), {"whole": True}, [1]),
    ],
    ids=["short clip", "one event", "empty window", "one timestamp", "one hot pixel"],
)
def test_corner_cases(server, events, window, active):
    expected = check(server, jobs.store(server, events, 3, 2), events, (3, 2), window=window)
    assert expected["grids"].shape == (len(active), 1, 2, 3)
    assert np.count_nonzero(expected["grids"], axis=(1, 2, 3)).tolist() == active


def test_the_file_is_plain_hdf5(server, tmp_path):
    events = writers.events_of((0, 0, 0, 1), (1279, 719, 250, 1))
    recording = jobs.store(server, events, 1280, 720, name="näme.aedat4")
    job = server.run_job(type="encode", recordings=[recording], window={"duration_us": 100})
    path = server.download(job, tmp_path / "grids.h5")
    assert job["artifacts"][0]["name"] == "grids.h5"
    assert job["artifacts"][0]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    with h5py.File(path) as file:
        grids = file["grids"]
        assert (grids.chunks, grids.compression) == ((1, 1, 720, 1280), "gzip")
        assert grids.id.get_num_chunks() == 2, "the empty grid is not written"
        assert zlib.decompress(grids.id.read_direct_chunk((2, 0, 0, 0))[1]) == grids[2].tobytes()
        assert np.argwhere(grids[()]).tolist() == [[0, 0, 0, 0], [2, 0, 719, 1279]]
        assert file["clip_names"].asstr()[()].tolist() == ["näme.aedat4"]
        assert file.attrs["format_version"] == 1
        assert json.loads(file.attrs["spec"]) == job["spec"]
        assert file.attrs["model_sha256"] == server.get("/v1/models/paper-v1").json()["sha256"]
    subprocess.run(
        ["h5dump", "-d", "/grids", "-s", "2,0,719,1279", "-c", "1,1,1,1", path], check=True
    )


def test_clips_share_the_largest_size_and_windows_stay_within_them(server):
    clips = [
        (jobs.scattered(250, 8, 20), 8, 20),
        (jobs.scattered(50, 5, 5), 5, 5),
        (jobs.scattered(120, 16, 4), 16, 4),
    ]
    ids = [jobs.store(server, *clip) for clip in clips]
    window = {"events": 100, "tail": "drop"}
    job = server.run_job(type="encode", recordings=ids, window=window, height=24)
    found = jobs.datasets(jobs.artifact(server, job))
    model = jobs.checkpoint(server, "paper-v1")
    expected = [pipeline.encode(events, model, 16, 24, window)["grids"] for events, *_ in clips]
    np.testing.assert_allclose(found["grids"], np.concatenate(expected), atol=1e-4)
    assert found["clip"].tolist() == [0, 0, 2]
    assert (job["result"]["clips"], job["result"]["empty_clips"]) == (3, 1)


def test_more_recordings_than_open_files(server, recording):
    job = server.run_job(type="encode", recordings=[recording] * 100, window={"whole": True})
    grids = jobs.datasets(jobs.artifact(server, job))["grids"]
    assert len(grids) == 100
    assert (grids == grids[0]).all()


def test_a_job_that_gives_no_grid_fails(server, recording):
    window = {"events": 10_000, "tail": "drop"}
    job = server.run_job("failed", type="encode", recordings=[recording], window=window)
    assert job["error"]["code"] == "no_events"
    assert "tail" in job["error"]["detail"]
    assert job["artifacts"] == []


def test_the_thread_count_changes_no_byte(tmp_path):
    source = tmp_path / "clip.aedat4"
    source.write_bytes(writers.aedat4(jobs.scattered(300_000, 200, 100), 200, 100))
    for command, *flags in (("train", "--epochs", 1, "--batch-size", 512), ("encode",)):
        outputs = [tmp_path / f"{command}-{threads}.h5" for threads in (1, 2, 5)]
        for threads, output in zip((1, 2, 5), outputs, strict=True):
            run(command, source, "-o", output, "--threads", threads, *flags)
        assert len({output.read_bytes() for output in outputs}) == 1


@pytest.mark.parametrize("kernels", ["baseline", "avx2", "avx512"])
def test_every_kernel_variant(tmp_path, kernels):
    with open("/proc/cpuinfo") as cpu:
        if kernels != "baseline" and kernels not in cpu.read():
            pytest.skip(f"this processor lacks {kernels}")
    with Server(tmp_path / "data", env={"EVENT_LSTM_KERNELS": kernels}) as server:
        check(server, jobs.store(server, EVENTS), EVENTS, window={"events": 2500})


def test_a_job_large_enough_for_every_table(server, recording):
    job = server.run_job(type="encode", recordings=[recording] * 2000, window={"events": 2000})
    expected = pipeline.encode(
        EVENTS, jobs.checkpoint(server, "paper-v1"), 40, 30, {"events": 2000}
    )
    with h5py.File(jobs.artifact(server, job)) as file:
        np.testing.assert_allclose(file["grids"][-3:], expected["grids"], atol=1e-4)
