"""Reads the event file from its documented layout (storage/event_file.c), sharing no code."""

import struct
from pathlib import Path

import numpy as np

from support.writers import EVENT

HEADER = struct.Struct("<6sH5Q")


def read_event_file(path):
    """The events of all its clips."""
    data = Path(path).read_bytes()
    magic, version, count, block_count, *_ = HEADER.unpack_from(data)
    assert (magic, version) == (b"EVLSTM", 1)
    address, offset_us = np.frombuffer(data, "<u4", 2 * count, HEADER.size).reshape(-1, 2).T
    blocks = np.frombuffer(data, "<i8", 2 * block_count, HEADER.size + 8 * count).reshape(-1, 2)
    events = np.zeros(count, EVENT)
    events["x"], events["y"], events["p"] = address & 0xFFFF, address >> 16 & 0x7FFF, address >> 31
    events["t"] = np.repeat(blocks[:, 1], np.diff(blocks[:, 0], append=count)) + offset_us
    return events


def _is_event_file(path):
    with path.open("rb") as file:
        return file.read(6) == b"EVLSTM"


def upload_and_read(server, file, **query):
    """Uploads a path or bytes. Returns the recording, and the events that the server stored."""
    before = set(server.data.rglob("*"))
    recording = server.upload(file, **query)
    added = set(server.data.rglob("*")) - before
    (stored,) = (path for path in added if path.is_file() and _is_event_file(path))
    return recording, read_event_file(stored)
