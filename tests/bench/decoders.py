"""The peers that decode files. Each yields its events in packets, in its own form."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import aedat
import dv_processing
import evlib
import evt3
import expelliarmus
import faery
import numpy as np
import polars
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

CHUNK_EVENTS = 1 << 16
CSV_TYPES = {"t": "Int64", "x": "UInt16", "y": "UInt16", "p": "UInt8"}

Decoder = Callable[[Path], Iterable[Any]]


def columns(packet: Any) -> dict[str, NDArray[Any]]:
    """Any peer's packet as x, y, t and p."""
    if isinstance(packet, evt3.Events):
        return {name: getattr(packet, name) for name in "xytp"}
    if isinstance(packet, dv_processing.EventStore):
        packet = packet.numpy()
    names = (
        packet.dtype.names if isinstance(packet, np.ndarray) else polars.DataFrame(packet).columns
    )
    short = {"timestamp": "t", "polarity": "p", "on": "p"}
    found = {short.get(name, name): np.asarray(packet[name]) for name in names or ()}
    return found | {"t": found["t"].astype(np.int64), "p": found["p"] > 0}


def expelliarmus_whole(encoding: str, path: Path) -> Iterator[Any]:
    yield expelliarmus.Wizard(encoding).read(path)


def expelliarmus_chunks(encoding: str, path: Path) -> Iterator[Any]:
    yield from expelliarmus.Wizard(encoding, path, chunk_size=CHUNK_EVENTS).read_chunk()


def evlib_whole(path: Path) -> Iterator[Any]:
    yield evlib.load_events(str(path), sort=False).collect()


def evt3_whole(path: Path) -> Iterator[Any]:
    yield evt3.decode_file(str(path))


def evt3_batches(path: Path) -> Iterator[Any]:
    yield from evt3.decode_file_batches(str(path))


def aedat_packets(path: Path) -> Iterator[Any]:
    return (packet["events"] for packet in aedat.Decoder(path))


def dv_packets(path: Path) -> Iterator[Any]:
    recording = dv_processing.io.MonoCameraRecording(str(path))
    while (packet := recording.getNextEventBatch()) is not None:
        yield packet


def polars_whole(path: Path) -> Iterator[Any]:
    schema = {name: getattr(polars, kind) for name, kind in CSV_TYPES.items()}
    yield polars.read_csv(path, schema=schema, quote_char=None)


def pyarrow_csv(read: Callable[..., Any], path: Path) -> Any:
    types = {name: pyarrow.type_for_alias(kind.lower()) for name, kind in CSV_TYPES.items()}
    return read(
        path,
        parse_options=pyarrow.csv.ParseOptions(quote_char=False),
        convert_options=pyarrow.csv.ConvertOptions(column_types=types, null_values=[]),
    )


def pyarrow_whole(path: Path) -> Iterator[Any]:
    yield pyarrow_csv(pyarrow.csv.read_csv, path)


def prophesee(encoding: str) -> dict[str, list[Decoder]]:
    ways = expelliarmus_whole, expelliarmus_chunks
    return {
        "expelliarmus": [partial(way, encoding) for way in ways],
        "faery": [faery.events_stream_from_file],
    }


# For each format, the peers that read it, and each way that they have. evlib reads no DAT.
PEERS: dict[str, dict[str, list[Decoder]]] = {
    "EVT2": prophesee("evt2") | {"evlib": [evlib_whole]},
    "EVT3": prophesee("evt3") | {"evlib": [evlib_whole], "evt3": [evt3_whole, evt3_batches]},
    "DAT": prophesee("dat"),
    "AEDAT 4": {
        "faery": [faery.events_stream_from_file],
        "evlib": [evlib_whole],
        "aedat": [aedat_packets],
        "dv-processing": [dv_packets],
    },
    "CSV": {
        "polars": [polars_whole],
        "pyarrow": [pyarrow_whole, partial(pyarrow_csv, pyarrow.csv.open_csv)],
    },
}
