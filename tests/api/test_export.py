"""A recording's events as a .npy, from the server and from `convert`."""

import io
import json
import os

import numpy as np
import pytest

from support import writers
from support.event_file import download_events
from support.product import run

EVENTS = writers.random_events(150_000, 8192, 8192, duration_us=20_000, start_us=-5000)
EVENTS["t"][100_000:] += 2**40
FILE = writers.aedat4(EVENTS, 8192, 8192)


@pytest.fixture(scope="module")
def recording(server):
    return server.upload(FILE, name="walk.aedat4")


@pytest.fixture(scope="module")
def route(recording):
    return f"/v1/recordings/{recording['id']}/events"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "walk.aedat4").write_bytes(FILE)
    return tmp_path


def test_the_array_and_its_headers(server, route):
    answer = server.get(route)
    events = np.load(io.BytesIO(answer.content))
    assert events.dtype == [("x", "<i2"), ("y", "<i2"), ("t", "<i8"), ("p", "i1")]
    assert np.array_equal(events, EVENTS)
    head = server.request("HEAD", route, 200)
    for headers in answer.headers, head.headers:
        assert int(headers["Content-Length"]) == len(answer.content)
        assert headers["Content-Disposition"] == 'attachment; filename="walk.events.npy"'


def test_time_ranges_are_half_open(server, recording):
    t = EVENTS["t"]
    times = [-(2**61), t[0], 0, t[65_536], 2**39, t[100_000], t[-1], t[-1] + 1, 2**61]
    for start in [None, *times]:
        for end in [None, *(time for time in times if start is None or time >= start)]:
            inside = t >= (t[0] if start is None else start)
            inside &= t < (t[-1] + 1 if end is None else end)
            events = download_events(server, recording, t_start_us=start, t_end_us=end)
            assert np.array_equal(events, EVENTS[inside]), (start, end)


def test_refusals(server, route):
    problem = server.get(route, 422, params={"t_start_us": 5, "t_end_us": 4}).json()
    assert '"t_start_us" (5) is after "t_end_us" (4)' in problem["detail"]
    server.get("/v1/recordings/rec_none/events", 404)
    server.get(route, 401, headers={"Authorization": None})


def test_a_download_can_be_resumed_at_any_byte(server, route):
    whole = server.get(route)
    size, etag = len(whole.content), whole.headers["ETag"]
    for first, last in (0, 0), (100, 200), (192, 204), (193, 700_000), (size - 1, size - 1):
        part = server.get(route, 206, headers={"Range": f"bytes={first}-{last}", "If-Range": etag})
        assert part.content == whole.content[first : last + 1]
    server.get(route, 416, headers={"Range": f"bytes={size}-"})
    server.get(route, 304, headers={"If-None-Match": etag})
    server.get(route, 200, headers={"If-None-Match": etag}, params={"t_end_us": 0})


def test_a_download_outlives_its_recording(server):
    path = f"/v1/recordings/{server.upload(FILE)['id']}"
    answer = server.get(f"{path}/events", stream=True, expect=None)
    server.delete(path)
    assert np.array_equal(np.load(io.BytesIO(answer.content)), EVENTS)


def test_convert_writes_the_same_bytes_and_replaces_its_own(server, folder):
    id = server.upload(FILE, flip_y=True)["id"]
    for query in {}, {"t_start_us": -10, "t_end_us": 10}, {"t_end_us": -5000}, {"t_start_us": 7}:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in query.items()]
        done = run("convert", "walk.aedat4", "-o", "events.npy", "--flip-y", *flags)
        expected = server.get(f"/v1/recordings/{id}/events", params=query).content
        assert (folder / "events.npy").read_bytes() == expected
        assert json.loads(done.stdout) == {
            "file": "events.npy",
            "bytes": len(expected),
            "events": len(np.load("events.npy")),
            "width": 8192,
            "height": 8192,
        }
    assert sorted(os.listdir()) == ["events.npy", "walk.aedat4"]


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("walk.aedat4", 2, "-o events.npy"),
        ("walk.aedat4 -o events.csv", 2, "-o events.npy"),
        ("walk.aedat4 -o ours.npy --t-start-us 2 --t-end-us 1", 2, "--t-start-us (2) is after"),
        ("ours.npy -o ours.npy", 2, "overwrite the input"),
        ("-o theirs.npy walk.aedat4", 2, "may be one of the recordings"),
        ("walk.aedat4 -o ours.npy --width 5", 1, "outside the sensor"),
        ("absent.raw -o ours.npy", 1, "absent.raw"),
    ],
)
def test_convert_fails_without_harm(folder, line, code, cause):
    run("convert", "walk.aedat4", "-o", "ours.npy")
    np.save("theirs.npy", np.load("ours.npy"))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert cause in run("convert", *line.split(), expect=code).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
