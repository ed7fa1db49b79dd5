"""What every benchmark is given, and what it gives back."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.inputs import Input, prepare_inputs
from support.product import Server

CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Row:
    """Two rates in one unit, and the least ratio that the project aims for."""

    what: str
    input: str
    unit: str
    rate: float
    peer: str
    peer_rate: float
    target: float

    @property
    def ratio(self) -> float:
        return self.rate / self.peer_rate

    @property
    def meets_target(self) -> bool:
        return self.ratio >= self.target


@dataclass
class Bench:
    server: Server
    folder: Path  # deleted after the run
    quick: bool

    @cached_property
    def inputs(self) -> list[Input]:
        return list(prepare_inputs(self.server, self.folder, 200_000 if self.quick else 5_000_000))

    def median_seconds(self, *contenders: Callable[[], object]) -> list[float]:
        """Each one's median time. They take turns, so that a busy spell slows all alike."""
        rounds = [[seconds(run) for run in contenders] for _ in range(1 if self.quick else 3)]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]

    def model_file(self, model: str) -> Path:
        path = self.folder / f"{model}.h5"
        path.write_bytes(self.server.get(f"/v1/models/{model}/content").content)
        return path


@dataclass
class Job:
    """Calling it submits the spec and waits; `finished` is then the job's description."""

    server: Server
    spec: dict[str, Any]
    finished: Any = None

    def __call__(self) -> None:
        self.finished = self.server.run_job(**self.spec)


def seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start
