"""The noise filters against their definitions, and how jobs take them."""

import json

import h5py
import numpy as np
import pytest

from reference.denoise import BLOCK_EVENTS, DEFAULTS, denoise
from support import archives, writers
from support.event_file import upload_and_read
from support.jobs import artifact, datasets, encoded, scattered, store, trained
from support.product import run

WHOLE = {"whole": True}


def merged(*parts):
    events = np.concatenate(parts)
    return events[np.argsort(events["t"], kind="stable")]


def firing(pixels, times_us):
    return writers.events_of(*((x, y, t, 1) for t in times_us for x, y in pixels))


def noisy(seed=0):
    """Three bursts, one soon after the first and one much later, with three hot pixels."""
    bursts = [scattered(4000, span_us=900_000, seed=seed + t0, t0=t0) for t0 in (0, 10**6, 2**33)]
    return merged(*bursts, firing([(39, 29), (30, 20), (31, 20)], range(0, 900_000, 3000)))


def counted(server, recording, **spec):
    return server.run_job(type="encode", recordings=[recording], representation="count", **spec)


def assert_agrees(grids, result, events, **options):
    """Each pixel of each window has the reference's count, but for events at the threshold."""
    sure, unsure, removed = denoise(events, **options)
    assert len(unsure) <= len(events) / 1000

    def counts(some):
        found = np.zeros_like(grids["grids"][:, 0])
        window = np.searchsorted(grids["t_start_us"], some["t"], "right") - 1
        np.add.at(found, (window, some["y"], some["x"]), 1)
        return found

    extra = grids["grids"][:, 0] - counts(sure)
    assert ((extra >= 0) & (extra <= counts(unsure))).all()
    removed["background"] = len(events) - sum(removed.values()) - int(grids["events"].sum())
    assert result["denoise"] == {"events": len(events), "removed": removed}
    return removed


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"radius": 1, "tau_us": 1_000_000, "threshold": 9.5},
        {"radius": 3, "tau_us": 1, "threshold": 1e-6, "refractory_us": 20_000},
        {"threshold": 0, "refractory_us": 1_000_000},
        {"hot_pixel_ratio": 0, "refractory_us": 0},
        {"hot_pixel_ratio": 1, "tau_us": 300, "threshold": 0.01},
    ],
    ids=str,
)
def test_the_filters_follow_their_definitions(server, options):
    events = noisy()
    job = counted(server, store(server, events), denoise=options, window={"duration_us": 10**7})
    assert job["spec"]["denoise"] == DEFAULTS | options
    removed = assert_agrees(datasets(artifact(server, job)), job["result"], events, **options)
    fields = {"hot_pixel": "hot_pixel_ratio", "refractory": "refractory_us"}
    for name, count in removed.items():
        assert (count > 0) == (job["spec"]["denoise"][fields.get(name, "threshold")] > 0)


@pytest.mark.parametrize(
    ("path", "least_kept"),
    [
        ("dat/ncars_car_004397.dat", 0.9),
        ("dat/ncars_tonic_sample.dat", 0.7),
        ("evt3/gen41_hd_sample.raw", 0.6),
        ("aedat2/dvs128_person_walking.aedat", 0.5),  # a still camera, with much noise
        ("evt2/gen3_vga_sparklers.raw", 0.6),
    ],
)
def test_the_defaults_on_real_recordings(server, shared, path, least_kept):
    recording, events = upload_and_read(server, shared / "recordings" / path)
    span_us = int(np.ptp(events["t"]))
    job = counted(server, recording["id"], denoise=True, window={"duration_us": span_us // 3})
    assert_agrees(datasets(artifact(server, job)), job["result"], events)
    assert least_kept < job["result"]["events"] / len(events) < 1


def test_a_blinking_light_and_a_fast_edge_stay_and_a_hot_pixel_goes(server):
    light = firing([(3, 3), (3, 4), (4, 3), (4, 4)], range(0, 100_000, 100))
    edge = merged(*(firing([(x, y) for y in range(10, 20)], [50_000 + x]) for x in range(40)))
    events = merged(light, edge, firing([(20, 25)], range(0, 100_000, 1000)))
    job = counted(server, store(server, events), denoise=True, window=WHOLE)
    # Nothing comes before the first event of the light, or of the edge.
    assert job["result"]["denoise"]["removed"] == {
        "hot_pixel": 100,
        "refractory": 0,
        "background": 2,
    }


def test_a_long_clip_is_the_same_on_any_number_of_threads(tmp_path):
    steady = writers.random_events(9 * BLOCK_EVENTS, 200, 100, 4_000_000)
    events = merged(steady, firing([(7, 7)], range(3 * 10**6, 4 * 10**6, 300)))
    (tmp_path / "long.dat").write_bytes(writers.dat(events, 200, 100))
    flags = "--representation count --window-duration-us 500000 --denoise-radius 1"
    grids = []
    for threads in (1, 3):
        output = tmp_path / f"{threads}.h5"
        done = run(
            "encode", tmp_path / "long.dat", "-o", output, "--threads", threads, *flags.split()
        )
        grids.append(datasets(output))
    np.testing.assert_equal(*grids)
    assert_agrees(grids[0], json.loads(done.stdout), events, radius=1)


def test_the_range_comes_first_and_the_downscale_and_the_windows_after(server):
    events = noisy()
    within = events[(events["t"] >= 200_000) & (events["t"] < 1_500_000)]
    kept, unsure, _ = denoise(within)
    assert len(unsure) == 0
    raw, clean = store(server, events), store(server, kept)
    spec = {"t_start_us": 200_000, "t_end_us": 1_500_000, "downscale": 2}
    for window in (
        {"events": 333},
        {"duration_us": 70_000},
        {"events": 100, "ends_us": [900_000, 0, 250_000, 2**40]},
    ):
        np.testing.assert_equal(
            encoded(server, raw, denoise=True, window=window, **spec),
            encoded(server, clean, window=window, **spec),
        )


def test_windows_by_time_are_those_of_the_unfiltered_clip(server):
    events = merged(firing([(0, 0)], [5, 999]), firing([(20, 20), (21, 20)], [450]))
    grids = encoded(server, store(server, events), denoise=True, window={"duration_us": 200})
    assert list(grids["t_start_us"]) == [5, 205, 405, 605, 805]
    assert list(grids["events"]) == [0, 0, 1, 0, 0]


def test_clips_are_filtered_apart_and_an_emptied_one_is_counted(server):
    lone = firing([(1, 1)], [0, 2 * 10**7])  # too many windows, were it not emptied
    clips = [(scattered(300, w, h, 900, seed=w), w, h) for w, h in [(9, 9), (40, 30), (20, 50)]]
    files = {f"{i}.dat": writers.dat(*clip) for i, clip in enumerate([*clips, (lone, 4, 4)])}
    dataset = server.post("/v1/datasets", 201, data=archives.tar(files)).json()["id"]
    spec = {"type": "encode", "dataset": dataset, "window": {"duration_us": 1}}
    server.submit(422, **spec)
    job = server.run_job(**spec, denoise=True)
    grids = datasets(artifact(server, job))
    assert job["result"]["empty_clips"] == 1
    kept = [len(denoise(events)[0]) for events, _, _ in clips]
    assert list(np.bincount(grids["clip"], grids["events"])) == kept


@pytest.mark.parametrize("kind", ["train", "encode"])
def test_a_job_that_is_left_no_events_says_why(server, kind):
    recording = store(server, scattered(100))
    job = server.run_job("failed", type=kind, recordings=[recording], denoise={"threshold": 1e6})
    assert job["error"]["code"] == "no_events"
    assert '"denoise"' in job["error"]["detail"]


def test_training_learns_the_filtered_events_and_passes_its_filters_on(server):
    events, options = noisy(), {"radius": 1, "tau_us": 30_000}
    raw, clean = store(server, events), store(server, denoise(events, 0, **options)[0])
    result, plain = (
        trained(server, raw, epochs=1, denoise=options),
        trained(server, clean, epochs=1),
    )
    assert result["validation_loss"] == plain["validation_loss"]
    assert result["denoise"]["events"] == len(events)
    assert "denoise" not in plain

    def resolved(**spec):
        return counted(server, raw, model=result["model"], **spec)["spec"]["denoise"]

    assert resolved() == DEFAULTS | options
    assert resolved(denoise={"radius": 3}) == DEFAULTS | options | {"radius": 3}
    assert resolved(denoise=True) == DEFAULTS
    assert resolved(denoise=False) is False
    tuned = server.run_job(type="train", recordings=[raw], init_model=result["model"], epochs=1)
    assert tuned["spec"]["denoise"] == DEFAULTS | options


@pytest.fixture(scope="module")
def large(server):
    events = writers.random_events(1_100_000, 64, 48, 10**7)
    recording = store(server, events, 64, 48)
    items = [{"recording": recording}] * 16
    return server.post("/v1/datasets", 201, json={"items": items}).json()


@pytest.mark.parametrize(
    "window", [{"events": 1000}, {"duration_us": 30_000, "tail": "drop"}], ids=str
)
def test_training_filters_only_a_part_of_a_large_input(server, large, window):
    spec = {"denoise": True, "epochs": 1, "max_sequences": 1000, "window": window}
    result = server.run_job(type="train", dataset=large["id"], **spec)["result"]
    assert result["sequences"] == 900
    assert 0.4 < result["denoise"]["events"] / large["events"] < 0.6


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--denoise", DEFAULTS),
        ("--denoise false", False),
        ("--denoise --denoise-radius 3", DEFAULTS | {"radius": 3}),
        ("--denoise-radius 3 --denoise", DEFAULTS | {"radius": 3}),
        ('--denoise {"radius":3} --denoise-threshold 0', DEFAULTS | {"radius": 3, "threshold": 0}),
        ("--denoise=false --denoise-radius 3", "--denoise is false"),
        ("--denoise-radius 3 --denoise=false", "--denoise false would undo"),
        ("--denoise=yes", "--denoise must be true, false or an object"),
        ("--denoise-radius 4", "--denoise-radius must be a whole number from 1 to 3"),
    ],
)
def test_flags(tmp_path, flags, expected):
    (tmp_path / "a.dat").write_bytes(writers.dat(scattered(500), 40, 30))
    refused = isinstance(expected, str)
    words = ["encode", *flags.split(), tmp_path / "a.dat", "-o", tmp_path / "g.h5"]
    done = run(*words, expect=2 if refused else 0)
    if refused:
        assert expected in done.stderr
    else:
        with h5py.File(tmp_path / "g.h5") as file:
            assert json.loads(file.attrs["spec"])["denoise"] == expected
