"""Hand-crafted grids and the noise filter, from a RAW file to grids.h5 on the command line."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.baseline_peers import BINS, PEERS, Painter, Reader, Size
from bench.grid_files import same_grids, write_grids
from bench.harness import Bench
from bench.inputs import WINDOW_EVENTS, Recording
from bench.report import EVENT_RATE, Row, fastest
from support import product

TARGET = 3
PEER_WINDOWS = 60


def run_peer(
    read: Reader, paint: Painter, raw: Path, output: Path, channels: int, size: Size
) -> None:
    blocks = (partial(map, paint, [window], [size]) for window in read(raw, size))
    write_grids(output, blocks, (channels, size[1], size[0]))


def row(bench: Bench, kind: str, recording: Recording, prefix: Path, prefix_events: int) -> Row:
    output, size = bench.folder / "grids.h5", (recording.width, recording.height)
    flags = ["count", "--denoise"] if kind == "denoise" else [kind]
    ours = partial(product.run, "encode", recording.raw, "-o", output, "--representation", *flags)
    outputs = {name: bench.folder / f"{name}.h5" for name in PEERS[kind]}
    channels = BINS if kind == "voxel" else 1
    peers = [
        partial(run_peer, *peer, prefix, outputs[name], channels, size)
        for name, peer in PEERS[kind].items()
    ]
    ours_s, *peer_s = bench.median_seconds(ours, *peers, rounds=3, budget_s=0.7)
    unequal = [name for name, path in outputs.items() if not same_grids(output, path, every=10)]
    # Each library's filter is of its own design.
    assert kind == "denoise" or len(unequal) < len(peers), f"no peer gives the same {kind} grids"
    peer, peer_rate, note = fastest(outputs, (prefix_events / 1e6 / s for s in peer_s), unequal)
    what, rate = f"{kind}, file to grids", recording.count / 1e6 / ours_s
    return Row(what, recording.name, EVENT_RATE, rate, peer, peer_rate, TARGET, note)


def run(bench: Bench) -> Iterator[Row]:
    prefix, events = (
        bench.folder / "prefix.raw",
        WINDOW_EVENTS * (4 if bench.quick else PEER_WINDOWS),
    )
    for recording in bench.inputs.recordings:
        prefix.write_bytes(recording.evt2(recording.events[:events]))
        for kind in PEERS:
            yield row(bench, kind, recording, prefix, events)
