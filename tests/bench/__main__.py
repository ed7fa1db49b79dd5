"""Runs the benchmarks, and prints one table."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import encoding, scaling, training
from bench.harness import Bench, Row
from bench.report import report
from support.product import Server

# A benchmark is a module whose run(bench) yields rows.
BENCHMARKS = {
    "encode": encoding.run,
    "train": training.run,
    "scale": scaling.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="may be repeated")
    parser.add_argument("--quick", action="store_true", help="tiny inputs; the ratios mean little")
    args = parser.parse_args()

    rows: list[Row] = []
    with (
        tempfile.TemporaryDirectory(prefix="event-lstm-bench-") as folder,
        Server(Path(folder) / "data") as server,
    ):
        bench = Bench(server, Path(folder), args.quick)
        for name in args.only or BENCHMARKS:
            for row in BENCHMARKS[name](bench):
                print(f"{row.what}, {row.input}: {row.ratio:.1f} times", file=sys.stderr)
                rows.append(row)
    print(report(rows))
    return 0 if args.quick or all(row.meets_target for row in rows) else 1


sys.exit(main())
