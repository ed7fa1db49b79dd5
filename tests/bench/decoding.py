"""The import's readers and checks, beside the libraries that decode the same file."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import faery
import numpy as np
import polars

from bench.decoders import CSV_TYPES, PEERS, Decoder, columns
from bench.harness import Bench, Seconds
from bench.inputs import Events, Recording, convert
from bench.report import EVENT_RATE, Row, fastest
from support import writers

TARGET, TEXT_TARGET = 2, 1
# What becomes of the decoded events.
FATES: dict[str, Callable[[Iterable[Any]], object]] = {
    "kept": list,
    "dropped": partial(deque, maxlen=0),
}


def files(bench: Bench) -> Iterator[tuple[str, Recording, Path]]:
    """Each format, on the sensor whose cameras write it."""
    small, vga, hd = bench.inputs.recordings
    yield "EVT2", vga, vga.raw
    hd.write_evt3(path := bench.folder / "decode.raw", hd.loops)
    yield "EVT3", hd, path
    (path := path.with_suffix(".dat")).write_bytes(writers.dat(vga.events, vga.width, vga.height))
    yield "DAT", vga, path
    # dv-processing needs the table of packets, which the tests' writer leaves empty.
    faery.events_stream_from_file(small.raw).to_file(path := path.with_suffix(".aedat4"))
    yield "AEDAT 4", small, path
    events = small.events
    table = polars.DataFrame({name: np.ascontiguousarray(events[name]) for name in CSV_TYPES})
    table.write_csv(path := path.with_suffix(".csv"))
    yield "CSV", small, path


def outcome(decoder: Decoder, path: Path, expected: Events) -> str:
    """One of "equal", "differs" and "stops", which is a decoder that gives up early."""
    done, equal = 0, True
    for packet in (columns(packet) for packet in decoder(path) if packet is not None):
        part = expected[done : (done := done + len(packet["t"]))]
        equal = equal and all(np.array_equal(packet[name], part[name]) for name in "xytp")
    if done < 0.99 * len(expected):
        return "stops"
    return "equal" if equal and done == len(expected) else "differs"


def run_ours(bench: Bench, path: Path, fate: str) -> Seconds:
    return Seconds(bench.drive("decode", path, fate))


def run_peer(decoder: Decoder, path: Path, fate: str) -> object:
    return FATES[fate](decoder(path))


def rows(bench: Bench, kind: str, recording: Recording, path: Path) -> Iterator[Row]:
    expected = convert(path, bench.folder / "decoded.npy")[0]
    assert len(expected) == recording.count
    ways, unequal, stopped = [], set(), ""
    for name, decoders in PEERS[kind].items():
        outcomes = {decoder: outcome(decoder, path, expected) for decoder in decoders}
        best = min(outcomes.values(), key=("equal", "differs", "stops").index)
        if best != "equal":
            unequal.add(name)
        if best == "stops":
            stopped += f"; {name} stops early"
        else:
            ways += [(name, decoder) for decoder in decoders if outcomes[decoder] == best]
    assert unequal != set(PEERS[kind]), f"no peer reads the same events from {kind}"
    for fate in FATES:
        peers = [partial(run_peer, decoder, path, fate) for _, decoder in ways]
        ours = partial(run_ours, bench, path, fate)
        times = bench.median_seconds(ours, *peers, budget_s=0.5)
        rate, *rates = (recording.count / 1e6 / taken_s for taken_s in times)
        peer, peer_rate, note = fastest((name for name, _ in ways), rates, unequal)
        what, target = f"decode {kind}, events {fate}", TEXT_TARGET if kind == "CSV" else TARGET
        yield Row(what, recording.name, EVENT_RATE, rate, peer, peer_rate, target, note + stopped)


def run(bench: Bench) -> Iterator[Row]:
    for file in files(bench):
        yield from rows(bench, *file)
