"""`event-lstm simulate`, with its files decoded here from the formats' definitions."""

import json
import re

import numpy as np
import pytest

from support.product import run

EVENT = np.dtype([("x", "i8"), ("y", "i8"), ("t", "i8"), ("p", "i8")])


def decode(path):
    data = path.read_bytes()
    header = re.match(rb"(%[ -~]*\n)+", data).end()
    if path.suffix == ".dat":
        assert data[header + 1] == 8
        t, rest = np.frombuffer(data, "<u4", offset=header + 2).astype("i8").reshape(-1, 2).T
        return np.rec.fromarrays([rest & 0x3FFF, rest >> 14 & 0x3FFF, t, rest >> 28], EVENT)
    words = np.frombuffer(data, "<u4", offset=header).astype("i8")
    is_time = words >> 28 == 8
    assert is_time[0]
    high = (words[is_time] & 0xFFFFFFF)[np.cumsum(is_time) - 1]
    fields = [words >> 11 & 0x7FF, words & 0x7FF, high << 6 | words >> 22 & 63, words >> 28]
    return np.rec.fromarrays(fields, EVENT)[~is_time]


@pytest.fixture
def film(tmp_path):
    def film(flags="", name="scene.raw"):
        run("simulate", "-o", tmp_path / name, *flags.split())
        return decode(tmp_path / name)

    return film


def pixels(events):
    return events.y << 16 | events.x


@pytest.mark.parametrize(
    ("name", "width", "height"),
    [("a.raw", 346, 260), ("a.raw", 2048, 3), ("a.raw", 1, 1), ("a.dat", 17, 8192)],
)
def test_summary_file_and_import_agree(tmp_path, name, width, height):
    path = tmp_path / name
    flags = ["--width", width, "--height", height, "--events", 20000, "--noise-hz", 20]
    summary = json.loads(run("simulate", "-o", path, *flags).stdout)
    events = decode(path)
    assert np.all(np.diff(events.t) >= 0)
    assert events.x.max() < width
    assert events.y.max() < height
    assert set(events.p) == {0, 1}
    expected = {
        "width": width,
        "height": height,
        "events": len(events),
        "on_events": events.p.sum(),
        "t_first_us": events.t[0],
        "t_last_us": events.t[-1],
        "bytes": path.stat().st_size,
    }
    imported = json.loads(run("inspect", path).stdout)
    assert len(events) == 20000
    assert expected.items() <= summary.items()
    assert expected.items() <= imported.items()
    assert (imported["format"], imported["warnings"]) == (summary["format"], [])


def test_the_seed_decides_the_events_in_both_formats(film):
    events = film("--events 50000 --seed 3")
    assert np.array_equal(events, film("--events 50000 --seed 3", "scene.dat"))
    assert not np.array_equal(events, film("--events 50000 --seed 4"))


def test_a_shorter_run_is_the_start_of_a_longer_one(film):
    long = film("--duration-us 100000")
    assert 99000 < long.t[-1] < 100000
    assert np.array_equal(film("--duration-us 31234"), long[long.t < 31234])
    assert np.array_equal(film("--duration-us 100000 --events 777"), long[:777])


def test_default_windows_mix_short_and_long_sequences(film):
    windows = pixels(film("--events 500000")).reshape(-1, 10000)
    lengths = np.concatenate([np.unique(window, return_counts=True)[1] for window in windows])
    shares = np.bincount(np.minimum(lengths, 4), weights=lengths)[1:] / windows.size
    assert shares.min() > 0.08


def test_times_are_spread_within_the_steps(film):
    events = film("--duration-us 200000 --noise-hz 0")
    assert len(np.unique(events.t)) > 0.4 * min(len(events), 200000)


def test_events_follow_the_change_in_brightness(film):
    """Each pixel's ON minus OFF count, times the threshold, is its change in log brightness."""
    scene = "--duration-us 100000 --noise-hz 0 --mismatch 0 --refractory-us 0"

    def change(threshold):
        events = film(f"{scene} --threshold {threshold}")
        return threshold * np.bincount(events.y * 346 + events.x, 2 * events.p - 1, 346 * 260)

    fine, coarse = change(0.05), change(0.15)
    assert np.abs(fine).max() > 1
    assert np.abs(fine - coarse).max() < 2 * (0.05 + 0.15)


def test_speed_only_scales_time(film):
    slow = film("--noise-hz 0 --refractory-us 0 --speed 300 --duration-us 100000")
    fast = film("--noise-hz 0 --refractory-us 0 --speed 600 --duration-us 50000")
    assert len(fast) == pytest.approx(len(slow), rel=0.01)


def test_a_moving_background_fires_all_over(film):
    events = film("--shapes 0 --noise-hz 0 --background-speed 300 --duration-us 200000")
    assert np.histogram2d(events.x, events.y, 4, [[0, 346], [0, 260]])[0].min() > 100


def test_noise_is_poisson(film):
    events = film("--shapes 0 --noise-hz 5 --width 100 --height 100 --refractory-us 0")
    counts = np.bincount(events.y * 100 + events.x, minlength=10000)
    assert counts.mean() == pytest.approx(5, rel=0.02)
    assert counts.var() == pytest.approx(5, rel=0.06)
    assert events.p.mean() == pytest.approx(0.5, abs=0.01)


def test_hot_pixels(film):
    counts = np.unique(pixels(film("--shapes 0 --noise-hz 0 --hot-pixels 3")), return_counts=True)
    assert list(counts[1]) == pytest.approx([500] * 3, rel=0.2)


def test_a_pixel_rests_after_each_event(film):
    events = film("--refractory-us 3000 --noise-hz 20 --duration-us 100000")
    events = events[np.argsort(pixels(events), kind="stable")]
    assert np.diff(events.t)[np.diff(pixels(events)) == 0].min() == 3000


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("-o a.raw --width 2049", 2, "write a .dat file"),
        ("-o a.dat --height 8193", 2, "--height must be a whole number from 1 to 8192"),
        ("-o a.aedat4", 2, ".raw or .dat"),
        ("--seed 1", 2, "-o scene.raw"),
        ("-o a.raw --events 9e15", 1, "more than the disk has free"),
        ("-o a.raw --shapes 0 --noise-hz 0", 1, "no events"),
        ("-o a.raw --shapes 0 --noise-hz 0 --events 5", 1, "--noise-hz"),
    ],
)
def test_refusals_name_the_cause_and_leave_nothing(tmp_path, flags, code, cause):
    assert cause in run("simulate", *flags.split(), expect=code, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []
