"""The rules about size, polarity and time order, which are the same for every format."""

import itertools

import numpy as np
import pytest

from support import writers
from support.event_file import upload_and_read
from support.writers import events_of, random_events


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


def test_many_stray_events_mean_a_wrong_size(server):
    events = random_events(1999, 346, 260)
    events["y"][[5, 9]] = 306
    detail = server.upload(writers.dat(events, 346, 260), 422)["detail"]
    assert "2 of 1999 events" in detail
    assert '"height"' in detail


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


@pytest.mark.parametrize("write", [writers.dat, writers.aedat4])
@pytest.mark.parametrize("polarity", [2, 3])
def test_third_polarity(server, write, polarity):
    events = random_events(3000)
    events["p"][2500] = polarity
    detail = server.upload(write(events, 64, 48), 422)["detail"]
    assert f"event 2501 has a polarity of {polarity}" in detail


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


@pytest.mark.parametrize("write", [writers.evt2, writers.evt3, writers.dat, writers.aedat4])
def test_clock_reset(server, write):
    events = at_times(9_000_000, 10, 20)
    file = write(events, 64, 48)
    detail = server.upload(file, 422)["detail"]
    assert all(part in detail for part in ("event 2", "time_order=sort", "time_order=continue"))

    recording, stored = upload_and_read(server, file, time_order="sort")
    assert np.array_equal(stored, in_order(events))
    assert "sorted 2 events" in recording["warnings"][0]

    recording, stored = upload_and_read(server, file, time_order="continue")
    assert np.array_equal(stored, at_times(9_000_000, 9_000_000, 9_000_010))
    assert "1 clock reset" in recording["warnings"][0]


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
