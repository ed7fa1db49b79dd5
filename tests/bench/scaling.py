"""Whether time is proportional to a recording's length: one against another a tenth as long."""

from collections.abc import Iterator

from bench.harness import Bench, Row
from support.long_run import long_run

TARGET = 0.7  # leaves room for the disk, since only the short one fits in the page cache


def run(bench: Bench) -> Iterator[Row]:
    millions = 1 if bench.quick else 40
    short, long = (long_run(bench.server, bench.folder, n * millions * 10**6) for n in (1, 10))
    for step in long:
        yield Row(
            what=f"{step}, at length",
            input=f"simulated, {10 * millions} M events",
            unit="M events/s",
            rate=10 * millions / long[step].seconds,
            peer=f"itself, on {millions} M",
            peer_rate=millions / short[step].seconds,
            target=TARGET,
        )
