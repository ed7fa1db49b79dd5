"""Writes events as AEDAT 1 to 3, Event Stream, EVT2.1 and ROS bags. Each writer returns bytes."""

import bz2
import struct

import lz4.frame
import numpy as np


def _records(events, fields, **columns):
    records = np.zeros(len(events), fields)
    for name, column in columns.items():
        records[name] = column
    return records.tobytes()


def _columns(events):
    return (events[name].astype(np.int64) for name in "xytp")


def jaer_header(chip=None, version=2, newline="\r\n"):
    lines = [f"#!AER-DAT{version}.0", "# Timestamps tick is 1 us"]
    lines += [f"# AEChip: some.package.{chip}"] if chip else []
    return "".join(line + newline for line in lines).encode()


def aedat2_dvs128(events, header=None, version=2):
    """AEDAT 2.0 or 1.0. `header` replaces the usual one."""
    x, y, t, p = _columns(events)
    fields = [("address", ">u4" if version == 2 else ">u2"), ("t", ">u4")]
    body = _records(events, fields, address=(127 - y) << 8 | (127 - x) << 1 | 1 - p, t=t % 2**32)
    return (jaer_header("DVS128", version) if header is None else header) + body


def aedat2_davis(events, width=346, height=260, header=None):
    x, y, t, p = _columns(events)
    address = (height - 1 - y) << 22 | (width - 1 - x) << 12 | p << 11
    body = _records(events, [("address", ">u4"), ("t", ">u4")], address=address, t=t % 2**32)
    return (jaer_header(f"Davis{width}") if header is None else header) + body


def aedat3_header(sources=((1, "DVS128"),), version="3.1"):
    lines = [f"#!AER-DAT{version}", "#Format: RAW"]
    lines += [f"#Source {number}: {name}" for number, name in sources]
    lines += ["#!END-HEADER"] if version == "3.1" else []
    return "".join(line + "\r\n" for line in lines).encode()


def aedat3_packet(events, source=1, kind=1, valid=1, spare=0):
    """The times must share all but their lowest 31 bits. `spare` is unused capacity, in events."""
    x, y, t, p = _columns(events)
    data = x << 17 | y << 2 | p << 1 | valid
    counts = len(events) + spare, len(events), np.sum(data & 1)
    head = struct.pack("<2h6i", kind, source, 8, 4, t[0] >> 31, *counts)
    body = _records(events, [("data", "<u4"), ("t", "<u4")], data=data, t=t % 2**31)
    return head + body + b"\xff" * 8 * spare


def _batches(events, size):
    return [events[start : start + size] for start in range(0, len(events), size)]


def aedat3(events, camera="DVS128", packet_events=1000):
    packets = map(aedat3_packet, _batches(events, packet_events))
    return aedat3_header([(1, camera)]) + b"".join(packets)


def event_stream(events, width, height, atis=False):
    """Event Stream 2.0. An ATIS stream has an exposure measurement after each event."""
    data = bytearray(b"Event Stream\2\0\0" + struct.pack("<BHH", 1 + atis, width, height))
    previous = 0
    for x, y, t, p in events.tolist():
        overflows, step = divmod(t - previous, 63 if atis else 127)
        place = struct.pack("<HH", x, height - 1 - y)
        if atis:
            data += b"\xff" * (overflows // 3) + bytes([0xFC | overflows % 3, step << 2 | p << 1])
            data += place + b"\1" + place
        else:
            data += b"\xff" * overflows + bytes([step << 1 | p]) + place
        previous = t
    return bytes(data)


def evt21_words(words, endianness):
    """From pairs of an EVT2 word and its mask."""
    pairs = np.array(words, "<u4").reshape(-1, 2)
    return (pairs if endianness == "legacy" else pairs[:, ::-1]).tobytes()


def evt21(events, width, height, endianness="little", header=None):
    """Prophesee RAW, with one event a word."""
    words, high = [], None
    for x, y, t, p in events.tolist():
        if t >> 6 != high:
            high = t >> 6
            words.append((8 << 28 | high % 2**28, 0))
        words.append((p << 28 | t % 64 << 22 | x // 32 * 32 << 11 | y, 1 << x % 32))
    if header is None:
        header = f"% format EVT21;endianness={endianness};height={height};width={width}\n% end\n"
    return header.encode() + evt21_words(words, endianness)


BAG_COMPRESSIONS = {"none": bytes, "lz4": lz4.frame.compress, "bz2": bz2.compress}
EVENT_ARRAY, EVENT_PACKET = "dvs_msgs/EventArray", "event_camera_msgs/EventPacket"


def _sized(data):
    return struct.pack("<I", len(data)) + data


def _fields(**fields):
    return b"".join(_sized(name.encode() + b"=" + value) for name, value in fields.items())


def _bag_record(op, data, **fields):
    return _sized(_fields(op=bytes([op]), **fields)) + _sized(data)


def _message_start(width, height):
    return bytes(12) + _sized(b"camera") + struct.pack("<II", height, width)


def event_array(events, width, height):
    x, y, t, p = _columns(events)
    fields = [("x", "<u2"), ("y", "<u2"), ("s", "<u4"), ("ns", "<u4"), ("p", "u1")]
    body = _records(events, fields, x=x, y=y, s=t // 10**6, ns=t % 10**6 * 1000, p=p)
    return _message_start(width, height) + struct.pack("<I", len(events)) + body


def event_packet(data, width, height, encoding="evt3", base_ns=0):
    middle = struct.pack("<QQ", 0, base_ns) + _sized(encoding.encode()) + b"\0"
    return _message_start(width, height) + middle + _sized(data)


def bag_file(messages, compression="none", chunk_messages=3, closed=True):
    """From (topic, type, message) tuples, with no index. An open bag's last chunk has no size."""
    numbers, chunks = {}, []
    batches = _batches(messages, chunk_messages)
    for batch in batches:
        data = b""
        for topic, kind, message in batch:
            if topic not in numbers:
                numbers[topic] = struct.pack("<I", len(numbers))
                about = _fields(topic=topic.encode(), type=kind.encode())
                data += _bag_record(7, about, conn=numbers[topic], topic=topic.encode())
            data += _bag_record(2, message, conn=numbers[topic], time=bytes(8))
        packed = BAG_COMPRESSIONS[compression](data)
        fields = {"compression": compression.encode(), "size": struct.pack("<I", len(data))}
        if closed or batch is not batches[-1]:
            chunks.append(_bag_record(5, packed, **fields))
        else:
            chunks.append(_bag_record(5, b"", **fields) + packed)
    return b"#ROSBAG V2.0\n" + _bag_record(3, b" " * 16, index_pos=bytes(8)) + b"".join(chunks)


def rosbag(events, width, height, compression="none", message_events=1000, closed=True):
    """A ROS 1 bag with one topic of EventArray."""
    arrays = (event_array(batch, width, height) for batch in _batches(events, message_events))
    messages = [("/dvs/events", EVENT_ARRAY, array) for array in arrays]
    return bag_file(messages, compression, closed=closed)
