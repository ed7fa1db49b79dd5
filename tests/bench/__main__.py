"""Runs the benchmarks, and prints a Markdown table as its rows come."""

import argparse
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

from bench.harness import Bench
from bench.inputs import Inputs
from bench.report import HEADER, line, setting
from support.product import Server

# A function that takes a Bench and yields rows. Each is imported when its turn comes, so that a
# peer that will not load costs only its own rows.
BENCHMARKS = {
    "encode": "encoding.run",
    "encode-avx2": "encoding.run_avx2",
    "threads": "threads.run",
    "train": "training.run",
    "kernel": "kernel.run",
    "decode": "decoding.run",
    "baselines": "baselines.run",
    "upload": "serving.upload",
    "clip": "serving.small_clip",
    "status": "serving.status",
    "frames": "frames.run",
    "dataset": "dataset.run",
    "scale": "scaling.run",
}


def passes(name: str, bench: Bench) -> bool:
    module, function = BENCHMARKS[name].split(".")
    passed, start = True, time.perf_counter()
    try:
        for row in getattr(import_module(f"bench.{module}"), function)(bench):
            print(line(row), flush=True)
            passed &= bench.quick or not row.missed
    except Exception:
        traceback.print_exc()
        passed = False
    print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="may be repeated")
    parser.add_argument("--quick", action="store_true", help="tiny inputs; the ratios mean little")
    parser.add_argument(
        "--held-out", action="store_true", help="recordings and model sizes not used in tuning"
    )
    args = parser.parse_args()

    with (
        tempfile.TemporaryDirectory(prefix="event-lstm-bench-") as folder,
        Server(Path(folder) / "data") as server,
    ):
        inputs = Inputs(Path(folder), args.quick, args.held_out)
        bench = Bench(server, Path(folder), args.quick, inputs)
        print(HEADER, flush=True)
        failed = [name for name in args.only or BENCHMARKS if not passes(name, bench)]
    print(f"\n{setting()}")
    if failed:
        print(f"Failed or missed a target: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


sys.exit(main())
