"""Files large enough to be read, written and hashed on threads give what one thread gives."""

import hashlib

import numpy as np
import pytest

from support import writers
from support.event_file import upload_and_read
from support.product import Server
from support.serving import blobs

WIDTH, HEIGHT = 640, 480
EVENTS = writers.random_events(700_000, WIDTH, HEIGHT, duration_us=10_000_000)
STREAMS = [(0, "EVTS", "camera", WIDTH, HEIGHT), (1, "FRME", "camera", WIDTH, HEIGHT)]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    with (
        Server(folder / "one", "--threads", 1) as one,
        Server(folder / "many", "--threads", 5) as many,
    ):
        yield one, many


@pytest.fixture(params=[0, 1], ids=["one thread", "five threads"])
def server(request, servers):
    return servers[request.param]


@pytest.fixture(scope="module")
def lines():
    return [b"%d,%d,%d,%d" % row for row in EVENTS[["t", "x", "y", "p"]][:250_000].tolist()]


def packets(*sizes):
    """Event packets of these sizes and then of 2,000, with a frame after each."""
    starts = np.cumsum(sizes, dtype=int)
    cuts = [*starts, *range(sum(sizes) + 2000, len(EVENTS), 2000)]
    parts = map(writers.aedat4_packet, np.split(EVENTS, cuts))
    return [packet for part in parts for packet in ((0, part), (1, bytes(100)))]


def check(server, file, expected, **query):
    recording, events = upload_and_read(server, file, **query)
    assert all(np.array_equal(events[name], expected[name]) for name in "xytp")
    assert recording["sha256"] == hashlib.sha256(file).hexdigest()
    return recording


def test_events_are_taken_back_and_mirrored_behind_the_writing_thread(server):
    late = EVENTS.copy()
    late["t"][600_000] -= 5000
    expected = late[np.argsort(late["t"], kind="stable")]
    expected["x"] = WIDTH - 1 - expected["x"]
    check(server, writers.dat(late, WIDTH, HEIGHT), expected, flip_x="true")


def test_stored_files_keep_no_room_past_their_end(server):
    server.upload(writers.dat(np.repeat(EVENTS, 2), WIDTH, HEIGHT))
    files = [path.stat() for path in server.data.rglob("*") if path.name in blobs(server)]
    assert files
    assert all(file.st_blocks * 512 < file.st_size + (1 << 20) for file in files)


def test_text_with_odd_lines_far_in(server, lines):
    odd = [*lines[:150_000], b"# a pause", b"", lines[150_000] + b" ", *lines[150_001:], b"99"]
    recording = check(server, b"\r\n".join([b"t,x,y,p", *odd]), EVENTS[: len(lines)])
    assert f"the last line ({len(odd) + 1})" in " ".join(recording["warnings"])


def test_text_is_refused_at_its_first_bad_line(server, lines):
    bad = [b"t,x,y,p", *lines[:180_000], b"1,2,three,1", *lines[180_000:220_000], b"1,2", b""]
    assert "event 180001, line 180002" in server.upload(b"\n".join(bad), 422)["detail"]


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
@pytest.mark.parametrize("sizes", [(), (250_000, 0, 10, 300_000), (200_000, 10, 400_000)])
def test_aedat4_packets_of_every_size(server, compression, sizes):
    check(server, writers.aedat4_file(STREAMS, packets(*sizes), compression), EVENTS)


def test_aedat4_is_refused_at_its_first_damaged_packet(server):
    damaged = packets()
    for at in (500, 600):
        damaged[at] = (0, damaged[at][1][:-16])
    position = len(writers.aedat4_file(STREAMS, damaged[:500], closed=False))
    detail = server.upload(writers.aedat4_file(STREAMS, damaged), 422)["detail"]
    assert f"byte {position} is damaged: it has fewer events" in detail


def test_aedat4_that_is_cut_short_keeps_its_whole_packets(server):
    whole = writers.aedat4_file(STREAMS, packets()[:600], closed=False)
    file = writers.aedat4_file(STREAMS, packets())[: len(whole) + 100]
    recording = check(server, file, EVENTS[:600_000])
    assert f"starts at byte {len(whole)}" in recording["warnings"][0]


def evt3_words(count, shares, seed):
    """Words of the types in `shares` in any order, on a clock that wraps several times."""
    rng = np.random.default_rng(seed)
    odds = np.array(list(shares.values()))
    types = rng.choice(list(shares), count, p=odds / odds.sum())
    types[:3] = 8, 0, 3
    payloads = rng.integers(0, 1 << 12, count)
    payloads[types == 8] = np.cumsum(rng.choice([0, 0, 1, 90], (types == 8).sum())) % 4096
    payloads[np.isin(types, [0, 2, 3])] &= 0x8FF
    return (types << 12 | payloads).astype("<u2").tobytes()


# By type: row 0, event 2, vector base 3, vectors 4 and 5, time 6 and 8, trigger 10, unknown 1.
EVT3_SHARES = {
    "mixed": {0: 9, 2: 20, 3: 4, 4: 1, 5: 1, 6: 9, 8: 1, 10: 40},
    "state lasts for blocks": {0: 1, 2: 9000, 3: 1, 4: 5, 5: 5, 6: 1, 8: 1, 10: 40_000},
    "dense": {0: 10, 3: 100, 4: 400, 6: 10, 8: 1},
    "some unknown": {0: 900, 2: 2000, 6: 900, 8: 10, 1: 1},
}


@pytest.mark.parametrize("shares", EVT3_SHARES)
def test_evt3_on_threads_is_as_on_one(servers, shares):
    file = writers.raw_header(3, 2048, 256) + evt3_words(900_000, EVT3_SHARES[shares], 1) + b"\0"
    (one, expected), (many, events) = (upload_and_read(server, file) for server in servers)
    assert np.array_equal(events, expected)
    assert many["warnings"] == one["warnings"]


def test_evt3_that_turns_to_noise_is_refused_at_the_same_word(servers):
    file = writers.evt3(EVENTS[:300_000], WIDTH, HEIGHT) + b"\0\x10" * 200_000
    one, many = (server.upload(file, 422)["detail"] for server in servers)
    assert one == many
    assert "unknown type" in one
