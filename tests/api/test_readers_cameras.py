"""AEDAT 1 to 3, Event Stream and EVT2.1."""

import struct

import faery
import numpy as np
import pytest

from support import writers
from support import writers_cameras as cameras
from support.event_file import upload_and_read
from support.writers import events_of, random_events

EVENTS = random_events(3000, 128, 128)
# Each takes events on a sensor of 128 x 128. The name's first word is the format.
WRITERS = {
    "aedat1": lambda events: cameras.aedat2_dvs128(events, version=1),
    "aedat2 dvs128": cameras.aedat2_dvs128,
    "aedat2 davis": lambda events: cameras.aedat2_davis(events, 128, 128),
    "aedat3": cameras.aedat3,
    "es dvs": lambda events: cameras.event_stream(events, 128, 128),
    "es atis": lambda events: cameras.event_stream(events, 128, 128, atis=True),
    "evt21 little": lambda events: cameras.evt21(events, 128, 128),
    "evt21 legacy": lambda events: cameras.evt21(events, 128, 128, "legacy"),
    "rosbag": lambda events: cameras.rosbag(events, 128, 128),
}


def read(server, file, **query):
    """The events and the warnings."""
    recording, events = upload_and_read(server, file, **query)
    return events.tolist(), recording["warnings"]


def refusal(server, file, code, **query):
    problem = server.upload(file, 422, **query)
    assert problem["code"] == code
    return problem["detail"]


@pytest.mark.parametrize("name", WRITERS)
def test_reads_back_under_a_misleading_name(server, name):
    events = random_events(60_003, 128, 128, duration_us=3_000_000, start_us=6_400_000)
    recording, stored = upload_and_read(server, WRITERS[name](events), name="events.bin")
    assert np.array_equal(stored, events)
    expected = {"format": name.split()[0], "width": 128, "height": 128, "warnings": []}
    assert expected.items() <= recording.items()


@pytest.mark.parametrize("name", WRITERS)
def test_no_events(server, name):
    assert "no events" in refusal(server, WRITERS[name](EVENTS[:0]), "no_events")


@pytest.mark.parametrize("name", ["aedat1", "aedat2 davis", "aedat3", "es dvs", "rosbag"])
def test_cut_header(server, name):
    assert "no events" in refusal(server, WRITERS[name](EVENTS)[:19], "no_events")


@pytest.mark.parametrize("name", WRITERS)
def test_cut_file_gives_its_whole_events(server, name):
    events, (warning,) = read(server, WRITERS[name](EVENTS)[: -6 if name == "es atis" else -1])
    assert events == EVENTS[:-1].tolist()
    assert "truncated" in warning


@pytest.mark.parametrize("name", ["aedat2", "aedat3", "es", "evt21", "rosbag"])
def test_format_does_not_fit(server, name):
    refusal(server, writers.evt2(EVENTS, header=b""), "unreadable_file", format=name)


def test_jaer_turns_the_picture(server):
    dvs128 = cameras.jaer_header("DVS128") + struct.pack(">II", 2 << 8 | 1 << 1, 5)
    assert read(server, dvs128)[0] == [(126, 125, 5, 1)]
    davis = cameras.jaer_header("DAVIS240C") + struct.pack(">II", 2 << 22 | 1 << 12, 5)
    assert read(server, davis)[0] == [(238, 177, 5, 0)]


@pytest.mark.parametrize("newline", ["\r\n", "\n"])
@pytest.mark.parametrize("x", [0, 161, 162, 208, 345])
def test_aedat2_record_that_begins_like_a_header_line(server, newline, x):
    events = events_of((345 - x, 259 - 140, 0x41414141, 1), (1, 2, 0x41414143, 0))
    header = cameras.jaer_header("Davis346red", newline=newline)
    file = cameras.aedat2_davis(events, header=header)
    assert file[len(header)] == ord("#")
    assert read(server, file) == (events.tolist(), [])


def test_aedat2_long_header(server):
    header = cameras.jaer_header("DVS128") + "#<entry é/>\r\n#\n".encode() * 20_000
    header += b"#" + b"x" * 300_000 + b"\r\n"
    assert read(server, cameras.aedat2_dvs128(EVENTS, header)) == (EVENTS.tolist(), [])


def test_aedat2_frames_imu_and_external_input_are_not_events(server):
    others = struct.pack(">6I", 0x80000123, 0, 0x8002AC00, 0, 0x403, 0)
    file = cameras.aedat2_davis(EVENTS, header=cameras.jaer_header("Davis346B") + others)
    events, (warning,) = read(server, file)
    assert events == EVENTS.tolist()
    assert warning.endswith("special: 1")


@pytest.mark.parametrize("start_us", [2**31 - 500, 2**32 - 500])
def test_aedat2_times_are_unsigned_and_wrap(server, start_us):
    events = random_events(100, duration_us=1000, start_us=start_us)
    assert read(server, cameras.aedat2_dvs128(events)) == (events.tolist(), [])


def test_aedat2_without_a_camera(server):
    events, (warning,) = read(server, cameras.aedat2_dvs128(EVENTS, cameras.jaer_header()))
    assert events == EVENTS.tolist()
    assert "DVS128" in warning
    for chip in None, "Prototype", "MultiDAVIS346BCameraChip":
        file = cameras.aedat2_davis(EVENTS, header=cameras.jaer_header(chip))
        assert '"width" and "height"' in refusal(server, file, "ambiguous_file")
        assert read(server, file, width=346, height=260)[0] == EVENTS.tolist()


def test_aedat2_that_names_the_wrong_camera(server):
    for file in (
        cameras.aedat2_davis(EVENTS, header=cameras.jaer_header("DVS128")),
        cameras.aedat2_dvs128(EVENTS, cameras.jaer_header("DAVIS240C")),
    ):
        assert "addresses" in refusal(server, file, "unreadable_file")


def test_aedat1_without_a_header(server):
    file = cameras.aedat2_dvs128(EVENTS, b"", version=1)
    assert read(server, file, format="AEDAT 1.0")[0] == EVENTS.tolist()


def test_aedat3_skips_what_is_no_valid_event_and_counts_overflows(server):
    early, late = events_of((1, 2, 2**31 - 1, 1)), events_of((3, 4, 2**31, 0), (5, 6, 2**31, 1))
    frame = struct.pack("<2h6i", 2, 1, 300_000, 8, 0, 2, 1, 1) + bytes(600_000)
    file = cameras.aedat3_header() + cameras.aedat3_packet(early, spare=3) + frame
    file += cameras.aedat3_packet(late, kind=0)
    file += cameras.aedat3_packet(late, valid=np.array([0, 1]))
    events, (warning,) = read(server, file)
    assert events == [(1, 2, 2**31 - 1, 1), (5, 6, 2**31, 1)]
    assert warning.endswith("invalid: 1")


def test_aedat3_with_two_cameras(server):
    file = cameras.aedat3_header([(1, "DVS128"), (2, "DAVIS240C")])
    file += cameras.aedat3_packet(EVENTS[:10], 1) + cameras.aedat3_packet(EVENTS[10:], 2)
    assert "stream=2 (DAVIS240C)" in refusal(server, file, "ambiguous_file")
    assert "stream=2" in refusal(server, file, "invalid_value", stream="3")
    assert read(server, file, stream="1")[0] == EVENTS[:10].tolist()
    recording, stored = upload_and_read(server, file, stream="davis240c")
    assert np.array_equal(stored, EVENTS[10:])
    assert (recording["width"], recording["height"]) == (240, 180)


def test_aedat30_counts_rows_from_the_bottom(server):
    packet = cameras.aedat3_packet(events_of((1, 2, 3, 1)))
    assert read(server, cameras.aedat3_header(version="3.0") + packet)[0] == [(1, 125, 3, 1)]
    nameless = cameras.aedat3_header([], "3.0") + packet
    assert '"height"' in refusal(server, nameless, "ambiguous_file")


def test_aedat3_packets_that_are_refused(server):
    header, packet = cameras.aedat3_header(), cameras.aedat3_packet(EVENTS)
    damaged = header + packet + bytes(100)
    assert f"byte {len(header + packet)}" in refusal(server, damaged, "unreadable_file")
    assert "compressed" in refusal(server, header + b"\1\x80" + packet[2:], "unreadable_file")


def test_atis_stream_written_by_faery(server, tmp_path):
    fields = [("t", "<u8"), ("x", "<u2"), ("y", "<u2"), ("exposure", "?"), ("polarity", "?")]
    events = random_events(3000, 304, 240, duration_us=1_000_000)
    written = np.zeros(len(events), fields)
    written["t"], written["x"], written["y"] = events["t"], events["x"], 239 - events["y"]
    written["polarity"], written["exposure"][::3] = events["p"], True
    path = tmp_path / "atis.es"
    with faery.es.Encoder(path, "atis", False, (304, 240)) as encoder:
        encoder.write(written)
    assert read(server, path) == (events[~written["exposure"]].tolist(), [])


def test_event_streams_that_are_refused(server):
    file = cameras.event_stream(EVENTS, 128, 128)
    assert "version 2" in refusal(server, file[:12] + b"\1" + file[13:], "unreadable_file")
    assert "type 4" in refusal(server, file[:15] + b"\4" + file[16:], "unreadable_file")


def test_text_with_the_title_event_stream(server):
    assert server.upload(b"Event Stream\nt,x,y,p\n1,2,3,1\n")["format"] == "text"


@pytest.mark.parametrize("order", ["little", "legacy"])
def test_evt21_masks_triggers_and_wrap(server, order):
    high, on, trigger = 8 << 28, 1 << 28, 10 << 28
    words = [(on, 0b11), (high | 2**28 - 1, 0), (on | 5 << 22 | 32 << 11 | 7, 2**32 - 1)]
    words += [(trigger, 0), (high, 0), (3, 1 << 31)]
    header = f"% evt 2.1\n% endianness {order}\n% geometry 64x8\n% end\n".encode()
    events, (warning,) = read(server, header + cameras.evt21_words(words, order))
    assert events == [(x, 7, 2**34 - 59, 1) for x in range(32, 64)] + [(31, 3, 2**34, 0)]
    assert warning.endswith(": 2")


@pytest.mark.parametrize("order", ["little", "legacy"])
@pytest.mark.parametrize("header", ["", "% evt 2.1\n"])
@pytest.mark.parametrize("count", [1, 3000])
def test_evt21_order_follows_from_the_words(server, order, header, count):
    file = cameras.evt21(EVENTS[:count], 128, 128, order, header)
    events, (warning,) = read(server, file, format="EVT2.1", width=128, height=128)
    assert events == EVENTS[:count].tolist()
    assert f'"{order}"' in warning
