"""The rules about size, polarity and time order, which are the same for every format."""

import itertools
import re

import numpy as np
import pytest

from support import writers
from support import writers_arrays as arrays
from support import writers_cameras as cameras
from support.event_file import upload_and_read
from support.writers import events_of, random_events


def text(events, template="{} {} {} {}\n"):
    return "".join(template.format(*event) for event in events.tolist()).encode()


def with_times(events, dtype):
    return events.astype([("x", "i4"), ("y", "i4"), ("t", dtype), ("p", "i1")])


# Formats of plain numbers, which state no size.
TABLES = {
    "text": text,
    "csv": lambda events: b"x,y,t,p\n" + text(events, "{},{},{},{}\n"),
    "npy records": arrays.npy,
    "npy table": lambda events: arrays.npy(arrays.table(events)),
    "npz": lambda events: arrays.npz(arrays.fields(events)),
    "hdf5": lambda events: arrays.hdf5(arrays.fields(events)),
    "mat5": lambda events: arrays.mat5(arrays.fields(events)),
    "mat73": lambda events: arrays.mat73(arrays.fields(events)),
}
UNSIZED = TABLES | {"dat": writers.dat, "aedat4": writers.aedat4}
SIZE = {"width": 346, "height": 260}
# Those that can hold a step back in time.
FORMATS = UNSIZED | {
    "evt2": lambda events: writers.evt2(events, **SIZE),
    "evt21": lambda events: cameras.evt21(events, **SIZE),
    "evt3": lambda events: writers.evt3(events, **SIZE),
    "aedat2": cameras.aedat2_davis,
    "aedat3": lambda events: cameras.aedat3(events, "DAVIS346B"),
    "rosbag": lambda events: cameras.rosbag(events, **SIZE),
}
# AEDAT 2 counts rows from the bottom, so it has no way to write one below the sensor.
WITH_STRAYS = [name for name in FORMATS if name != "aedat2"]
CLOCKS_OF_32_BITS = {
    "dat": writers.dat,
    "aedat1": lambda events: cameras.aedat2_dvs128(events, version=1),
    "aedat2 dvs128": cameras.aedat2_dvs128,
    "aedat2 davis": cameras.aedat2_davis,
} | {
    name: lambda events, name=name: TABLES[name](with_times(events, "u4"))
    for name in ("npy records", "npz", "hdf5", "mat5", "mat73")
}


def in_order(events):
    return events[np.argsort(events["t"], kind="stable")]


def at_times(*times):
    return events_of(*((x, 0, t, 1) for x, t in enumerate(times)))


def test_options_override_the_header_one_side_at_a_time(server):
    events = random_events(100)
    for file, size in (writers.dat(events, 70, 50), (99, 50)), (writers.dat(events), (99, 48)):
        recording = server.upload(file, width=99)
        assert (recording["width"], recording["height"]) == size


@pytest.mark.parametrize(
    ("name", "value"), [("y", 306), ("y", 260), ("x", 346), ("x", -1), ("y", -32768)]
)
def test_stray_event_is_dropped_and_counted(server, name, value):
    events = random_events(1000, 346, 260)
    events[name][500] = value
    recording, stored = upload_and_read(server, writers.aedat4(events, 346, 260))
    assert np.array_equal(stored, np.delete(events, 500))
    assert "dropped 1 event outside the sensor (first event 501," in recording["warnings"][0]


@pytest.mark.parametrize("name", WITH_STRAYS)
@pytest.mark.parametrize("count", [100, 300])
def test_lone_stray_in_every_format(server, name, count):
    events = random_events(count, **SIZE)
    events["y"][50] = 306
    recording, stored = upload_and_read(server, FORMATS[name](events), **SIZE)
    assert np.array_equal(stored, np.delete(events, 50))
    assert "dropped 1 event outside" in " ".join(recording["warnings"])


@pytest.mark.parametrize("name", WITH_STRAYS)
@pytest.mark.parametrize(("count", "strays"), [(99, 1), (300, 2), (1999, 2)])
def test_many_stray_events_mean_a_wrong_size(server, name, count, strays):
    events = random_events(count, **SIZE)
    events["y"][5 : 5 + strays] = 306
    detail = server.upload(FORMATS[name](events), 422, **SIZE)["detail"]
    assert f"{strays} of {count} events" in detail
    assert '"height"' in detail


@pytest.mark.parametrize("name", UNSIZED)
@pytest.mark.parametrize("count", [8, 300])
@pytest.mark.parametrize("x", [8000, 65534])
def test_outlier_in_every_format_with_no_size(server, name, count, x):
    events = random_events(count, **SIZE)
    events["x"][1] = min(x, 2**14 - 1) if name == "dat" else x
    assert '"width"' in server.upload(UNSIZED[name](events), 422)["detail"]


@pytest.mark.parametrize(("count", "x"), [(3, 8000), (5000, 8000), (5000, -2), (5000, 1000)])
def test_outlier_in_a_file_with_no_size(server, count, x):
    events = random_events(count, 346, 260)
    events["x"][1] = x
    file = writers.aedat4(events)
    assert '"width"' in server.upload(file, 422)["detail"]
    if count >= 1000:
        assert server.upload(file, width=346, height=260)["events"] == count - 1


@pytest.mark.parametrize(
    "events",
    [
        events_of((0, 0, 0, 1), (1279, 719, 1, 1)),
        events_of(*[(3, 4, 0, 1)] * 5000, (345, 259, 1, 1)),
        random_events(300, 8192, 8192),
    ],
)
def test_sparse_coordinates_are_no_outliers(server, events):
    recording = server.upload(writers.dat(events))
    assert recording["width"] == events["x"].max() + 1
    assert recording["height"] == events["y"].max() + 1
    assert "largest coordinates" in recording["warnings"][0]


@pytest.mark.parametrize("name", [*UNSIZED, "rosbag"])
@pytest.mark.parametrize("polarity", [2, 3])
def test_third_polarity(server, name, polarity):
    events = random_events(3000)
    events["p"][2500] = polarity
    detail = server.upload(FORMATS[name](events), 422)["detail"]
    assert "event 2501" in detail
    assert re.search(f"polarity (is|of) {polarity}", detail)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("spelling", [np.int8([0, 1]), np.int8([-1, 1]), np.bool_([0, 1])], ids=str)
def test_spellings_of_polarity(server, name, spelling):
    events = random_events(300)
    spelled = events.astype([*events.dtype.descr[:3], ("p", spelling.dtype)])
    spelled["p"] = spelling[events["p"]]
    assert np.array_equal(upload_and_read(server, TABLES[name](spelled))[1], events)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    "times_us", [[1589163147368868, 1589163147368869], [1833]], ids=["epoch", "small"]
)
def test_seconds_keep_every_microsecond(server, name, times_us):
    events = at_times(*times_us)
    seconds = with_times(events, "f8")
    seconds["t"] /= 1e6
    file = arrays.npy(arrays.table(seconds, dtype="f8")) if name == "npy table" else None
    assert np.array_equal(upload_and_read(server, file or TABLES[name](seconds))[1], events)


@pytest.mark.parametrize("name", FORMATS)
def test_a_late_start_and_a_small_step_back_in_every_format(server, name):
    events = at_times(6_400_000, 6_420_000, 6_410_000, 6_410_000, 6_430_000)
    recording, stored = upload_and_read(server, FORMATS[name](events))
    assert np.array_equal(stored, in_order(events))
    assert recording["t_first_us"] == 6_400_000
    assert "sorted 2 events" in " ".join(recording["warnings"])


@pytest.mark.parametrize("name", CLOCKS_OF_32_BITS)
def test_a_32_bit_clock_wraps_only_if_it_falls_by_over_half(server, name):
    write = CLOCKS_OF_32_BITS[name]
    for times in (2**32 - 9, 2**32 + 2, 2**32 - 3, 2**32 + 5), (2**31 + 11, 2**32 + 10):
        events = at_times(*times)
        assert np.array_equal(upload_and_read(server, write(events))[1], in_order(events))
    assert "time_order" in server.upload(write(at_times(2**31 + 10, 10)), 422)["detail"]


@pytest.mark.parametrize("name", FORMATS)
def test_no_events_in_every_format(server, name):
    assert server.upload(FORMATS[name](at_times()), 422)["code"] == "no_events"


@pytest.mark.parametrize("duration_us", [1, 30_000, 5_000_000])
@pytest.mark.parametrize("late_share", [0.0005, 1])
def test_small_steps_back_are_sorted_stably(server, duration_us, late_share):
    events = random_events(100_000, duration_us=duration_us, start_us=10_000)
    rng = np.random.default_rng(0)
    events["t"] -= rng.integers(0, 101, len(events)) * 100 * (rng.random(len(events)) < late_share)
    recording, stored = upload_and_read(server, writers.dat(events, 64, 48))
    assert np.array_equal(stored, in_order(events))
    late = (events["t"] < np.maximum.accumulate(events["t"])).sum()
    assert f"sorted {late} events" in recording["warnings"][0]


@pytest.mark.parametrize("late", [1, 1024, 15_000, 65_536, 99_999])
def test_one_late_event_anywhere(server, late):
    events = random_events(100_000, start_us=10_000)
    events["t"][late] = events["t"][late - 1] - 10_000
    recording, stored = upload_and_read(server, writers.dat(events, 64, 48))
    assert np.array_equal(stored, in_order(events))
    assert (recording["t_first_us"], recording["t_last_us"]) == (stored["t"][0], stored["t"][-1])
    assert recording["on_events"] == events["p"].sum()


def test_steps_back_count_from_the_latest_time(server):
    assert server.upload(writers.dat(at_times(20_000, 10_000)))["t_first_us"] == 10_000
    assert "event 3" in server.upload(writers.dat(at_times(20_000, 15_000, 9_999)), 422)["detail"]


@pytest.mark.parametrize("name", FORMATS)
def test_clock_reset(server, name):
    events = at_times(9_000_000, 10, 20)
    file = FORMATS[name](events)
    detail = server.upload(file, 422)["detail"]
    assert all(part in detail for part in ("event 2", "time_order=sort", "time_order=continue"))

    recording, stored = upload_and_read(server, file, time_order="sort")
    assert np.array_equal(stored, in_order(events))
    assert "sorted 2 events" in " ".join(recording["warnings"])

    recording, stored = upload_and_read(server, file, time_order="continue")
    assert np.array_equal(stored, at_times(9_000_000, 9_000_000, 9_000_010))
    assert "1 clock reset" in " ".join(recording["warnings"])


@pytest.mark.parametrize(("time_order", "duration_us"), [("sort", 50_000), ("check", 5_000)])
def test_sorts_more_events_than_it_holds_in_memory(own_server, time_order, duration_us):
    part = random_events(1_100_000, duration_us=duration_us)
    parts = [part.copy() for _ in range(4)]
    for number, events in enumerate(parts):
        events["y"] = number
    file = writers.dat(parts[0], 64, 48)
    file += b"".join(writers.dat(events)[-8 * len(events) :] for events in parts[1:])
    _, stored = upload_and_read(own_server, file, time_order=time_order)
    assert np.array_equal(stored, in_order(np.concatenate(parts)))


def test_time_limits(server):
    events = at_times(-(2**61), -1, 2**32, 2**61)
    assert np.array_equal(upload_and_read(server, writers.aedat4(events))[1], events)
    for times in (0, 2**61 + 1), (-(2**61) - 1, 0), (0, 2**62, -(2**63), -(2**62), 1):
        assert "2^61" in server.upload(writers.aedat4(at_times(*times)), 422)["detail"]
    resets = writers.aedat4(at_times(2**61, 0, 1))
    assert "2^61" in server.upload(resets, 422, time_order="continue")["detail"]


@pytest.mark.parametrize("stated", [(), (700, 500)], ids=["measured", "stated"])
@pytest.mark.parametrize(("x", "y", "polarity"), [*itertools.product([False, True], repeat=3)])
def test_flips(server, stated, x, y, polarity):
    events = random_events(70_001, 346, 260, start_us=10_000)
    events["x"][0], events["x"][-1] = 0, 399  # the width shows only at the end
    events["t"][::1000] -= 5000
    file = writers.dat(events, *stated)
    recording, stored = upload_and_read(server, file, flip_x=x, flip_y=y, invert_polarity=polarity)
    width, height = stated or (400, 260)
    for name, flipped, last in ("x", x, width - 1), ("y", y, height - 1), ("p", polarity, 1):
        if flipped:
            events[name] = last - events[name]
    assert np.array_equal(stored, in_order(events))
    assert (recording["width"], recording["height"]) == (width, height)
    assert recording["on_events"] == events["p"].sum()


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"),
        (b"<!DOCTYPE html><title>Quota exceeded</title>", "web page"),
        (b"Rar!\x1a\x07\1\0", "RAR"),
        (b"\x89MCAP0\r\n", "ROS 2"),
        (b"SQLite format 3\0", "ROS 2"),
        (b"PAR1\x15\4", "Parquet"),
    ],
)
def test_file_of_another_kind_is_named(server, start, kind):
    for options in ({}, {"format": "evt3"}):
        assert kind in server.upload(start, 422, name="clip.raw", **options)["detail"]


@pytest.mark.parametrize("kind", TABLES)
def test_padding_is_not_called_a_step_back(server, kind):
    events = np.concatenate([random_events(5000, start_us=50_000), np.zeros(9, writers.EVENT)])
    assert "event 5001 is all zeros" in server.upload(TABLES[kind](events), 422)["detail"]
