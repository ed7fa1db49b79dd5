"""Measures each representation's accuracy on N-Cars and N-MNIST, and prints one table."""

import argparse
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, stdev

import torch

from study import plan, speed
from study.cache import Cache
from study.encodings import Encodings
from study.runs import Experiment
from support.markdown import table
from support.product import ROOT, Server, shared_folder

NAMES = ("dataset", "classifier", "window", "representation", "settings")
HEADER = (*NAMES, "held out", "seeds", "test, per clip", "per grid")


def window_name(window: dict[str, int]) -> str:
    if "events" in window:
        return f"{window['events']:,} events"
    return f"{window['duration_us'] // 1000} ms" if "duration_us" in window else "whole"


def spread(values: list[float]) -> str:
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def measure(
    task: plan.Task, encodings: Encodings, wanted: Callable[..., bool]
) -> Iterator[tuple[str, ...]]:
    for row in plan.rows(task, encodings):
        grid = row.representation
        window = window_name(grid.spec["window"])
        names = task.name, row.classifier.name, window, grid.name, grid.settings
        if wanted(*names):
            experiment = Experiment(encodings, grid, row.classifier)
            outcomes = [experiment.test(seed) for seed in range(row.seeds)]
            per_clip = spread([outcome.per_clip for outcome in outcomes])
            per_grid = spread([outcome.per_grid for outcome in outcomes])
            held_out = "" if row.held_out is None else f"{row.held_out:.3f}"
            if grid.spec["window"] == task.window:
                per_grid = ""
            else:
                per_grid += f" of {outcomes[0].grids:,}"
            yield *names, held_out, str(row.seeds), per_clip, per_grid


def main() -> None:
    parts = [*(task.name for task in plan.TASKS), "speed"]
    parser = argparse.ArgumentParser(prog="study", description=__doc__)
    parser.add_argument("--only", action="append", choices=parts, help="may be repeated")
    parser.add_argument("--rows", type=re.compile, default="", help="a regex over a row's names")
    parser.add_argument("--cache", type=Path, default=ROOT / "build" / "study")
    args = parser.parse_args()
    parts = args.only or parts
    shared = shared_folder()
    if shared is None:
        parser.error("EVENT_LSTM_SHARED must name the folder of public data; see docs/accuracy.md")

    def wanted(*names: str) -> bool:
        return bool(args.rows.search(" ".join(names)))

    # Sums, and so results, would depend on the number of threads.
    torch.set_num_threads(1)
    with (
        tempfile.TemporaryDirectory(prefix="event-lstm-study-") as name,
        Server(Path(name) / "data") as server,
    ):
        folder = Path(name)
        rows: list[tuple[str, ...]] = []
        for task in plan.TASKS:
            if task.name in parts:
                archive = shared / "datasets" / f"{task.name.lower()}.tar.xz"
                rows += measure(task, Encodings(server, Cache(args.cache), archive, folder), wanted)
        if rows:
            print(table(HEADER, rows))
        if "speed" in parts:
            file, names = shared / "recordings" / speed.RECORDING, list(filter(wanted, speed.SPECS))
            print(table(speed.HEADER, speed.rows(server, file, folder, names)))


main()
