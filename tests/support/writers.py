"""Writes events in the cameras' formats. Each writer takes an array of EVENT and returns bytes."""

import struct

import lz4.frame
import numpy as np
import zstandard

EVENT = np.dtype([("x", "<i4"), ("y", "<i4"), ("t", "<i8"), ("p", "u1")])


def events_of(*rows):
    """From (x, y, t, p) tuples."""
    return np.array(list(rows), EVENT)


def random_events(count, width=64, height=48, duration_us=100_000, start_us=0, seed=0):
    """Uniform events in time order. The first lies on the sensor's last pixel."""
    rng = np.random.default_rng(seed)
    events = np.zeros(count, EVENT)
    events["x"] = rng.integers(0, width, count)
    events["y"] = rng.integers(0, height, count)
    events["t"] = start_us + np.sort(rng.integers(0, duration_us, count))
    events["p"] = rng.integers(0, 2, count)
    events["x"][:1], events["y"][:1] = width - 1, height - 1
    return events


def _columns(events):
    return (events[name].astype(np.int64) for name in "xytp")


def _changes(values):
    return np.diff(values, prepend=values[:1] - 1) != 0


def _words(dtype, *parts):
    """Event by event, the word of each (words, wanted) part where it is wanted."""
    words = np.stack([words for words, _ in parts], axis=1)
    wanted = np.stack([np.broadcast_to(wanted, len(words)) for _, wanted in parts], axis=1)
    return words[wanted].astype(dtype).tobytes()


def raw_header(version, width=None, height=None):
    size = f";height={height};width={width}" if width else ""
    return f"% evt {version}.0\n% format EVT{version}{size}\n% end\n".encode()


def evt2(events, width=None, height=None, header=None):
    """Prophesee RAW. `header` replaces the usual one."""
    x, y, t, p = _columns(events)
    return (raw_header(2, width, height) if header is None else header) + _words(
        "<u4",
        (8 << 28 | (t >> 6) % 2**28, _changes(t >> 6)),
        (p << 28 | t % 64 << 22 | x << 11 | y, True),
    )


def evt3(events, width=None, height=None, header=None):
    """Prophesee RAW, without vector words. Its clock wraps at 2^24 us, so gaps must be short."""
    x, y, t, p = _columns(events)
    return (raw_header(3, width, height) if header is None else header) + _words(
        "<u2",
        (0x8000 | (t >> 12) % 4096, _changes(t >> 12)),
        (0x6000 | t % 4096, _changes(t)),
        (y, _changes(y)),
        (0x2000 | p << 11 | x, True),
    )


def dat(events, width=None, height=None, version=2, kind=12):
    """Prophesee DAT."""
    x, y, t, p = _columns(events)
    address = x | y << 14 | p << 28 if version == 2 else x | y << 9 | p << 17
    header = f"% Data file containing CD events.\n% Version {version}\n"
    if width:
        header += f"% Height {height}\n% Width {width}\n"
    return header.encode() + bytes([kind, 8]) + _words("<u4", (t % 2**32, True), (address, True))


def nmnist(events):
    """N-MNIST `.bin`: coordinates below 240 and times below 2^23."""
    x, y, t, p = _columns(events)
    parts = x, y, p << 7 | t >> 16, t >> 8 & 255, t & 255
    return _words("u1", *((part, True) for part in parts))


AEDAT4_COMPRESSIONS = {
    "none": (0, bytes),
    "lz4": (1, lz4.frame.compress),
    "lz4_high": (2, lambda data: lz4.frame.compress(data, 9, content_checksum=True)),
    "zstd": (3, zstandard.compress),
    "zstd_high": (4, lambda data: zstandard.ZstdCompressor(9, write_checksum=True).compress(data)),
}


def _size_prefixed(data):
    return struct.pack("<I", len(data)) + data


def aedat4_packet(events):
    """The FlatBuffer of one packet of events."""
    layout = {"names": list("txyp"), "formats": ["<i8", "<i2", "<i2", "u1"], "itemsize": 16}
    records = np.zeros(len(events), layout)
    for name in "txyp":
        records[name] = events[name]
    table = struct.pack("<I4s2x3HiII", 16, b"EVTS", 6, 8, 4, 6, 4, len(events))
    return _size_prefixed(table + records.tobytes())


def _aedat4_stream(number, kind, camera, width, height):
    path = f"/outInfo/{number}/"
    size = (
        f'<attr key="sizeX" type="int">{width}</attr><attr key="sizeY" type="int">{height}</attr>'
    )
    return f"""<node name="{number}" path="{path}">
        <attr key="originalOutputName" type="string">output{number}</attr>
        <attr key="typeIdentifier" type="string">{kind}</attr>
        <node name="info" path="{path}info/">
            {size if width else ""}<attr key="source" type="string">{camera}</attr>
        </node>
    </node>"""


def aedat4_file(streams, packets, compression="lz4", closed=True):
    """From streams (id, type, camera, width, height) and packets (stream id, FlatBuffer).

    A closed file ends in a table of its packets, here an empty one, which the header points to.
    """
    code, compress = AEDAT4_COMPRESSIONS[compression]
    nodes = "".join(_aedat4_stream(*stream) for stream in streams)
    xml = f'<dv version="2.0"><node name="outInfo" path="/outInfo/">{nodes}</node></dv>'.encode()
    body = b"".join(struct.pack("<i", id) + _size_prefixed(compress(data)) for id, data in packets)

    def header(table_position):
        vtable = struct.pack("<I4s6x5H", 24, b"IOHE", 10, 20, 4, 12, 8)
        table = struct.pack("<iiIq", 10, code, 12, table_position)
        return b"#!AER-DAT4.0\r\n" + _size_prefixed(vtable + table + _size_prefixed(xml) + b"\0")

    if not closed:
        return header(-1) + body
    table = compress(_size_prefixed(struct.pack("<I4s2Hi", 12, b"FTAB", 4, 4, 4)))
    return header(len(header(0)) + len(body)) + body + table


def aedat4(events, width=None, height=None, compression="lz4", packet_events=1000, closed=True):
    """AEDAT 4 with one stream."""
    starts = range(0, len(events), packet_events)
    packets = [(0, aedat4_packet(events[i : i + packet_events])) for i in starts]
    return aedat4_file([(0, "EVTS", "camera", width, height)], packets, compression, closed)
