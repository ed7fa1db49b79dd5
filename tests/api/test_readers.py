"""The binary formats: what each one's layout means, and how it is told from the others."""

import gzip
import struct

import numpy as np
import pytest

from support import writers
from support.event_file import upload_and_read
from support.writers import events_of, random_events

WRITERS = {
    "evt2": lambda events: writers.evt2(events, 64, 48),
    "evt3": lambda events: writers.evt3(events, 64, 48),
    "dat": lambda events: writers.dat(events, 64, 48),
    "aedat4": lambda events: writers.aedat4(events, 64, 48),
    "nmnist": writers.nmnist,
}
EVENTS = random_events(3000)


def read(server, file, **query):
    return upload_and_read(server, file, **query)[1].tolist()


def refusal(server, file, **query):
    return server.upload(file, 422, **query)["detail"]


def evt3_words(*words):
    return writers.raw_header(3, 1280, 720) + struct.pack(f"<{len(words)}H", *words)


Y, X, BASE, VECT_12, VECT_8, LOW, HIGH = (kind << 12 for kind in (0, 2, 3, 4, 5, 6, 8))
ON = 1 << 11


@pytest.mark.parametrize("name", WRITERS)
def test_reads_back_under_a_misleading_name(server, name):
    events = random_events(100_003, duration_us=1_500_000, start_us=6_400_000)
    events["t"][0] = 6_400_000
    recording, stored = upload_and_read(server, WRITERS[name](events), name="events.txt")
    assert np.array_equal(stored, events)
    assert (recording["format"], recording["width"], recording["height"]) == (name, 64, 48)
    assert (recording["events"], recording["on_events"]) == (len(events), events["p"].sum())
    assert (recording["t_first_us"], recording["t_last_us"]) == (6_400_000, events["t"][-1])
    assert len(recording["warnings"]) == (name == "nmnist")  # which has to assume a size


@pytest.mark.parametrize("name", WRITERS)
def test_single_event(server, name):
    assert read(server, WRITERS[name](events_of((3, 4, 5, 1))), name="a.bin") == [(3, 4, 5, 1)]


@pytest.mark.parametrize("name", WRITERS)
def test_no_events(server, name):
    problem = server.upload(WRITERS[name](EVENTS[:0]), 422, name="a.bin")
    assert problem["code"] == "no_events"
    assert "no events" in problem["detail"]


@pytest.mark.parametrize("name", ["evt2", "evt3", "dat"])
def test_cut_record_is_dropped_with_a_warning(server, name):
    recording, stored = upload_and_read(server, WRITERS[name](EVENTS)[:-1])
    assert np.array_equal(stored, EVENTS[:-1])
    assert "truncated" in recording["warnings"][0]


@pytest.mark.parametrize("name", ["evt2", "evt3", "dat", "aedat4"])
def test_cut_header(server, name):
    assert "no events" in refusal(server, WRITERS[name](EVENTS)[: 45 if name == "dat" else 30])


@pytest.mark.parametrize("name", WRITERS)
def test_damage_is_read_or_refused_but_never_crashes(server, name):
    rng = np.random.default_rng(1)
    clean = np.frombuffer(WRITERS[name](EVENTS[:100]), np.uint8)
    for _ in range(15):
        damaged = clean.copy()
        damaged[rng.integers(0, len(clean), 2)] = rng.integers(0, 256, 2)
        answer = server.post("/v1/recordings", data=damaged.tobytes(), params={"format": name})
        assert answer.status_code == 201 or answer.json()["code"] in (
            "unreadable_file",
            "ambiguous_file",
            "limit_exceeded",
            "no_events",
        )


@pytest.mark.parametrize(
    ("typed", "name"),
    [("EVT2", "evt2"), ("evt 3.0", "evt3"), ("AEDAT-4", "aedat4"), ("N-MNIST", "nmnist")],
)
def test_format_as_people_type_it(server, typed, name):
    assert server.upload(WRITERS[name](EVENTS), format=typed)["format"] == name


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"format": "evt4"}, "one of evt2, evt21, evt3"),
        ({"format": "evt2"}, "it is evt3"),
        ({"format": "nmnist"}, "it is evt3"),
        ({"columns": "txyp"}, '"columns"'),
        ({"time_unit": "ms"}, '"time_unit"'),
        ({"stream": "0"}, '"stream"'),
        ({"width": 8193}, '"width"'),
    ],
)
def test_options_that_cannot_hold_are_refused(server, query, cause):
    assert cause in refusal(server, WRITERS["evt3"](EVENTS), **query)


FOREIGN = {
    "random": np.random.default_rng(0).bytes(5000),
    "short random": np.random.default_rng(1).bytes(40),
    "zeros": bytes(5000),
    "ones": b"\1" * 5000,
    "words": b"hello" * 100,
    "bare array": np.array(EVENTS.tolist(), np.int64).tobytes(),
    "bare evt2": writers.evt2(EVENTS, header=b""),
    "bare evt3": writers.evt3(EVENTS, header=b""),
    "gzip": gzip.compress(writers.nmnist(EVENTS)),
    "hdf5": b"\x89HDF\r\n\x1a\n" + bytes(1000),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_other_files_are_never_taken_for_nmnist(server, kind):
    data = FOREIGN[kind]
    assert server.upload(data[: len(data) // 5 * 5], 422, name="a.bin")["code"] == "unreadable_file"


@pytest.mark.parametrize("name", ["evt2", "evt3"])
def test_headerless_stream(server, name):
    bare = getattr(writers, name)(EVENTS, header=b"")
    assert '"format"' in refusal(server, bare)
    assert read(server, bare, format=name) == EVENTS.tolist()
    assert "unknown type" in refusal(server, FOREIGN["random"], format=name)


@pytest.mark.parametrize(
    ("name", "header", "size"),
    [
        ("evt2", "% evt 2.0\n% plugin_name hal_plugin_gen3_fx3\n", (640, 480)),
        ("evt3", "% plugin_name hal_plugin_gen41_evk3 \n% evt 3.0 \n", (1280, 720)),
        ("evt3", "% evt 3.0\r\n%\r\n% geometry 100x50\r\n% end\r\n", (100, 50)),
        ("evt2", "% format EVT2;width=70;height=60\n% plugin_name hal_plugin_gen3\n", (70, 60)),
        ("evt2", "% evt 2.0\n% sensor_name GenX320\n% plugin_name hal_plugin_gen41\n", (320, 320)),
        ("evt2", "% integrator_name Prophesee\n% system_ID 21\n", (640, 480)),
        ("evt3", "% evt 3.0\n% plugin_name someone's\n", (64, 48)),
    ],
)
def test_raw_headers(server, name, header, size):
    file = getattr(writers, name)(EVENTS, header=header.encode())
    recording, stored = upload_and_read(server, file)
    assert (recording["width"], recording["height"]) == size
    assert np.array_equal(stored, EVENTS)


@pytest.mark.parametrize("first_bytes", [b"%\0\0", b"% \n", b"%\n\0", b"% a"])
def test_data_that_begins_like_a_header_line(server, first_bytes):
    start_us = int.from_bytes(first_bytes, "little") << 6
    events = random_events(100, duration_us=60, start_us=start_us)
    assert read(server, writers.evt2(events, header=b"% evt 2.0\n")) == events.tolist()


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("% evt 2.1\n", "EVT2.1"),
        ("% format EVT4;height=720;width=1280\n% end\n", "EVT4"),
        ("% format EVT2;height=48;width=64\n% geometry 640x480\n", "two sensor sizes"),
        ("% evt 2.0\n% geometry 9000x480\n", "8192"),
        ("% evt 2.0\n" + "% note many words\n" * 4000, "limit"),
    ],
    ids=["evt", "format", "two sizes", "huge sensor", "huge header"],
)
def test_raw_headers_that_are_refused(server, header, cause):
    assert cause in refusal(server, writers.evt2(EVENTS, header=header.encode()))


def test_time_origin_that_faery_writes(server):
    file = writers.evt2(events_of((1, 2, 3, 1)), header=b"% evt 2.0\n% t0 1600000000000000\n")
    assert read(server, file) == [(1, 2, 1600000000000003, 1)]


def test_evt2_drops_early_events_and_skips_other_words(server):
    words = 1 << 28 | 5, 8 << 28 | 2, 0xA << 28, 0xE << 28, 0xF << 28, 3 << 22 | 7 << 11 | 9
    file = writers.raw_header(2, 64, 48) + struct.pack("<6I", *words)
    recording, stored = upload_and_read(server, file)
    assert stored.tolist() == [(7, 9, 131, 0)]
    assert "TIME_HIGH" in recording["warnings"][0]


@pytest.mark.parametrize(("name", "bits"), [("evt2", 34), ("evt3", 24), ("dat", 32)])
def test_clock_wraps_with_late_events_around_the_wrap(server, name, bits):
    events = random_events(5000, duration_us=8000, start_us=2**bits - 4000)
    assert read(server, WRITERS[name](events)) == events.tolist()
    late = events_of(*((1, 1, 2**bits + t, 1) for t in (-9, 2, -3, 5)))
    assert [t - 2**bits for _, _, t, _ in read(server, WRITERS[name](late))] == [-9, -3, 2, 5]


@pytest.mark.parametrize(
    ("words", "times"),
    [
        ((HIGH | 4095, Y, X, HIGH, X), [4095 << 12, 1 << 24]),
        ((HIGH, LOW | 4000, Y, X, HIGH | 1, LOW | 10, X), [4000, 4106]),
        ((HIGH, LOW | 4000, Y, X, HIGH | 1, X), [4000, 4096]),
        ((HIGH | 1, LOW | 4000, Y, X, LOW | 10, X), [4106, 8096]),
        ((HIGH | 1, LOW | 7, Y, X, HIGH | 1, X), [4103, 4103]),
        ((LOW | 9, Y, X, HIGH | 1, X), [4096]),
        ((HIGH, Y, 0xA001, 0xE019, 0xF123, 0xF456, 0x7001, HIGH | 1, LOW | 1, X), [4097]),
    ],
)
def test_evt3_times(server, words, times):
    assert [t for _, _, t, _ in read(server, evt3_words(*words))] == times


def test_evt3_vectors(server):
    rng = np.random.default_rng(0)
    words, expected = [HIGH], []
    for t in range(2000):
        x, y, p = rng.integers(0, (1200, 720, 2))
        words += [LOW | t, Y | y, BASE | p * ON | x]
        for span in (12, 12, 8, 8)[: t % 5] if t % 2 else rng.choice((8, 12), 3):
            bits = rng.integers(0, 4096)
            words.append((VECT_12 if span == 12 else VECT_8) | bits)
            expected += [(x + k, y, t, p) for k in range(span) if bits >> k & 1]
            x += span
    assert read(server, evt3_words(*words)) == expected


def test_evt3_as_expelliarmus_writes_it(server):
    header = b"% Date 1970-12-25 07:51:03 \n% evt 3.0 \n"
    words = Y, HIGH | 1, LOW | 4000, X, LOW | 10, X, LOW | 5, X
    recording, stored = upload_and_read(server, header + struct.pack("<8H", *words))
    assert stored["t"].tolist() == [8096, 8202, 12293]
    assert "expelliarmus" in recording["warnings"][0]


@pytest.mark.parametrize("options", [{"version": 1}, {"kind": 0}])
def test_older_dat(server, options):
    assert read(server, writers.dat(EVENTS, **options)) == EVENTS.tolist()


def test_dat_of_other_records(server):
    assert "trigger" in refusal(server, writers.dat(EVENTS, kind=14))
    assert "type 3" in refusal(server, writers.dat(EVENTS, kind=3))


def test_dat_wraps_only_if_it_falls_by_over_half_its_range(server):
    assert read(server, writers.dat(events_of((0, 0, 2**31 + 1, 0), (0, 0, 0, 0))))[1][2] == 2**32
    assert "time_order" in refusal(server, writers.dat(events_of((0, 0, 2**31, 0), (0, 0, 0, 0))))


def test_nmnist_overflow_record(server):
    file = writers.nmnist(events_of((1, 2, 8000, 1), (0, 240, 0, 0), (3, 4, 10, 0)))
    assert read(server, file, name="a.bs2") == [(1, 2, 8000, 1), (3, 4, 8202, 0)]


def test_cut_nmnist_is_refused(server):
    assert "ends inside" in refusal(server, writers.nmnist(EVENTS)[:-2], name="a.bin")


@pytest.mark.parametrize("compression", writers.AEDAT4_COMPRESSIONS)
@pytest.mark.parametrize("packet_events", [999, 16382, 100_000])
def test_aedat4_packets(server, compression, packet_events):
    events = random_events(60_000, start_us=1_600_000_000_000_000)
    recording, stored = upload_and_read(
        server, writers.aedat4(events, 64, 48, compression, packet_events)
    )
    assert np.array_equal(stored, events)
    assert recording["warnings"] == []


@pytest.mark.parametrize("compression", ["none", "lz4", "zstd"])
@pytest.mark.parametrize("closed", [True, False])
def test_cut_aedat4_keeps_its_whole_packets(server, compression, closed):
    file = writers.aedat4(EVENTS, 64, 48, compression, closed=closed)
    assert server.upload(file)["warnings"] == []
    recording, stored = upload_and_read(server, file[:-500])
    assert np.array_equal(stored, EVENTS[:2000])
    assert "truncated" in recording["warnings"][0]


def test_aedat4_streams(server):
    right = random_events(500, 32, 24, seed=1)
    streams = [(0, "FRME", "left", 9, 9), (2, "EVTS", "left", 64, 48), (5, "EVTS", "right", 32, 24)]
    packets = [
        (0, b"a frame"),
        (2, writers.aedat4_packet(EVENTS[:10])),
        (5, writers.aedat4_packet(right)),
        (2, writers.aedat4_packet(EVENTS[:0])),
        (2, writers.aedat4_packet(EVENTS[10:])),
    ]
    stereo = writers.aedat4_file(streams, packets)
    assert "stream=2 (left, output2) or stream=5 (right, output5)" in refusal(server, stereo)
    assert "stream=2" in refusal(server, stereo, stream="0")
    assert read(server, stereo, stream="2") == EVENTS.tolist()
    recording, stored = upload_and_read(server, stereo, stream="Right")
    assert np.array_equal(stored, right)
    assert (recording["width"], recording["height"]) == (32, 24)
    assert read(server, writers.aedat4_file(streams[:2], packets[:2])) == EVENTS[:10].tolist()
    assert "no events" in refusal(server, writers.aedat4_file(streams[:1], packets[:1]))


@pytest.mark.parametrize("compression", ["none", "lz4", "zstd"])
@pytest.mark.parametrize(
    ("packet", "cause"),
    [
        ((0, writers.aedat4_packet(EVENTS)[:-16]), "fewer events"),
        ((0, b"not a FlatBuffer"), "not a list of events"),
        ((7, writers.aedat4_packet(EVENTS)), "no such stream"),
    ],
    ids=["short", "other", "unlisted"],
)
def test_damaged_aedat4_packet(server, compression, packet, cause):
    file = writers.aedat4_file([(0, "EVTS", "camera", 64, 48)], [packet], compression)
    assert cause in refusal(server, file)
