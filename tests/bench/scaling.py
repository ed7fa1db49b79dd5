"""Whether a very long recording goes as fast as one a tenth as long, or as the disk allows."""

import itertools
import os
from collections.abc import Iterator

from bench.harness import Bench
from bench.report import EVENT_RATE, Row
from bench.serving import BLOCK_BYTES, write_and_sync
from support.long_run import long_run

TARGET = 0.7  # leaves room for the disk, since only the short one fits in the page cache
# The quickest counts, on both sides: a virtual machine is slow to give fresh memory.
ROUNDS = 3
STORED_BYTES = 4 + 8  # an event, in the EVT2 original and in the event file


def run(bench: Bench) -> Iterator[Row]:
    millions = 1 if bench.quick else 40
    short, long = (
        long_run(bench.server, bench.folder, n * millions * 10**6, ROUNDS) for n in (1, 10)
    )
    peers = [(step, (f"itself, on {millions} M", 10 * short[step].seconds)) for step in short]
    count = 10 * millions * 10**6 * STORED_BYTES // BLOCK_BYTES
    os.sync()
    block, copy = os.urandom(BLOCK_BYTES), bench.folder / "copy"
    copy_s = min(write_and_sync(copy, itertools.repeat(block, count)) for _ in range(ROUNDS))
    peers.append(("import", ("copy and sync as many bytes", copy_s)))
    for step, (peer, peer_s) in peers:
        yield Row(
            what=f"{step}, at length",
            input=f"simulated, {10 * millions} M events",
            unit=EVENT_RATE,
            figure=10 * millions / long[step].seconds,
            peer=peer,
            peer_figure=10 * millions / peer_s,
            target=TARGET,
        )
