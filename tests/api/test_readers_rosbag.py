"""ROS 1 bags, most of them written by the `rosbags` package."""

import numpy as np
import pytest
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from support import writers
from support import writers_cameras as cameras
from support.event_file import upload_and_read
from support.writers import random_events

EVENTS = random_events(3000, start_us=1_589_163_147_950_000)
COMPRESSIONS = ["none", "lz4", "bz2"]
START = "std_msgs/Header header\nuint32 height\nuint32 width\n"
PACKET = "event_camera_msgs/msg/EventPacket"

STORE = get_typestore(Stores.ROS1_NOETIC)
for package in "dvs_msgs", "prophesee_event_msgs", "renamed_msgs":
    for name, text in {
        "Event": "uint16 x\nuint16 y\ntime ts\nbool polarity",
        "EventArray": START + "Event[] events",
    }.items():
        STORE.register(get_types_from_msg(text, f"{package}/msg/{name}"))
PACKET_FIELDS = "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events"
STORE.register(get_types_from_msg(START + PACKET_FIELDS, PACKET))
Time = STORE.types["builtin_interfaces/msg/Time"]
HEADER = STORE.types["std_msgs/msg/Header"](0, Time(0, 0), "camera")


def array(events, package="dvs_msgs"):
    event = STORE.types[f"{package}/msg/Event"]
    items = [event(x, y, Time(t // 10**6, t % 10**6 * 1000), p) for x, y, t, p in events.tolist()]
    return STORE.types[f"{package}/msg/EventArray"](HEADER, 48, 64, items)


def packet(data, encoding, base_ns=0):
    data = np.frombuffer(data, np.uint8)
    return STORE.types[PACKET](HEADER, 48, 64, 0, base_ns, encoding, False, data)


def write(path, messages, compression="none"):
    """From (topic, message) pairs, with a text message before each, in small chunks."""
    writer = Writer(path)
    writer.chunk_threshold = 10_000
    if compression != "none":
        writer.set_compression(Writer.CompressionFormat[compression.upper()])
    note, connections = STORE.types["std_msgs/msg/String"]("no event"), {}
    with writer:
        for time, pair in enumerate(messages):
            for topic, message in ("/notes", note), pair:
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
                writer.write(connections[topic], time, STORE.serialize_ros1(message, kind))
    return path


def assert_reads(server, file, events, **query):
    recording, stored = upload_and_read(server, file, **query)
    assert np.array_equal(stored, events)
    assert {
        "format": "rosbag",
        "width": 64,
        "height": 48,
        "warnings": [],
    }.items() <= recording.items()


@pytest.mark.parametrize(
    ("compression", "package"),
    [("none", "dvs_msgs"), ("lz4", "prophesee_event_msgs"), ("bz2", "renamed_msgs")],
)
def test_event_arrays(server, tmp_path, compression, package):
    messages = [("/events", array(part, package)) for part in np.split(EVENTS, [0, 700, 701, 2000])]
    assert_reads(server, write(tmp_path / "a.bag", messages, compression), EVENTS)


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_evt3_state_carries_across_packets(server, tmp_path, compression):
    events = random_events(3000, start_us=6_400_000)
    data = writers.evt3(events, header=b"")
    messages = [("/events", packet(data[at : at + 202], "evt3")) for at in range(0, len(data), 202)]
    messages.insert(3, ("/trigger", packet(bytes(8), "trigger")))
    assert_reads(server, write(tmp_path / "a.bag", messages, compression), events)


def test_mono_packets_are_rounded_to_microseconds(server, tmp_path):
    x, y, t, p = (EVENTS[name].astype(np.uint64) for name in "xytp")
    words = p << 63 | y << 48 | x << 32 | (t - t[0]) * 1000
    message = packet(words.tobytes(), "mono", int(t[0]) * 1000 - 400)
    assert_reads(server, write(tmp_path / "a.bag", [("/events", message)]), EVENTS)


def test_several_topics_need_stream(server, tmp_path):
    messages = [("/left/events", array(EVENTS[:10])), ("/right/events", array(EVENTS[10:20]))]
    path = write(tmp_path / "a.bag", messages)
    for query, code in ({}, "ambiguous_file"), ({"stream": "/notes"}, "invalid_value"):
        problem = server.upload(path, 422, **query)
        assert problem["code"] == code
        assert "stream=/left/events or stream=/right/events" in problem["detail"]
    assert_reads(server, path, EVENTS[:10], stream="/left/events")
    assert_reads(server, path, EVENTS[10:20], stream="right/events")


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_large_messages_in_a_bag_that_was_never_closed(server, compression):
    events = random_events(250_000)
    assert_reads(server, cameras.rosbag(events, 64, 48, compression, 100_000, closed=False), events)


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_cut_bag(server, tmp_path, compression):
    messages = [("/events", array(part)) for part in np.split(EVENTS, 10)]
    data = write(tmp_path / "a.bag", messages, compression).read_bytes()
    second_chunk = data.index(b"op=\5", data.index(b"op=\5") + 1) - 8
    for size in second_chunk, second_chunk + 2, second_chunk + 20, second_chunk + 2000:
        recording, stored = upload_and_read(server, data[:size])
        assert len(stored) >= 900
        assert np.array_equal(stored, EVENTS[: len(stored)])
        assert "truncated" in recording["warnings"][0]


def one_topic(kind, *messages):
    return cameras.bag_file([("/events", kind, message) for message in messages])


SOME = cameras.event_array(EVENTS[:10], 64, 48)
BZIP2 = cameras.rosbag(EVENTS, 64, 48, "bz2")
REFUSED = {
    "no events": one_topic("sensor_msgs/Image", SOME),
    "length": one_topic(cameras.EVENT_ARRAY, SOME + b"\0"),
    "two sensor sizes": one_topic(cameras.EVENT_ARRAY, SOME, cameras.event_array(EVENTS, 99, 48)),
    "libcaer_cmp": one_topic(
        cameras.EVENT_PACKET, cameras.event_packet(bytes(8), 64, 48, "libcaer_cmp")
    ),
    "bzip2": BZIP2[:-4] + bytes(4),
    "version 2.0": b"#ROSBAG V1.2\n" + bytes(100),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bags_that_are_refused(server, cause):
    assert cause in server.upload(REFUSED[cause], 422)["detail"]
