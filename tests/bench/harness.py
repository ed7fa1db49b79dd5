"""What every benchmark is given, and how it takes times."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.inputs import Inputs, Recording
from support.product import BINARY, Server

CORES = len(os.sched_getaffinity(0))


class Seconds(float):
    """What a contender returns if it times itself, to leave its set-up out."""


def seconds(run: Callable[[], object]) -> Seconds:
    start = time.perf_counter()
    result = run()  # held, so that freeing it is not timed
    return result if isinstance(result, Seconds) else Seconds(time.perf_counter() - start)


@dataclass
class Bench:
    server: Server
    folder: Path  # deleted after the run
    quick: bool
    inputs: Inputs

    def median_seconds(
        self, *contenders: Callable[[], object], rounds: int = 5, budget_s: float = 1
    ) -> list[float]:
        """Each one's median time. They take turns, so that a busy spell slows all alike, and each
        stops once it has used its budget."""
        os.sync()  # or a contender's sync would wait for the inputs
        times: list[list[float]] = [[] for _ in contenders]
        for _ in range(1 if self.quick else rounds):
            for run, taken in zip(contenders, times, strict=True):
                if sum(taken) < budget_s:
                    taken.append(seconds(run))
        return [statistics.median(taken) for taken in times]

    def drive(self, *words: object) -> float:
        """The figure that driver.c prints."""
        command = [str(word) for word in (BINARY.with_name("bench-driver"), *words)]
        return float(subprocess.check_output(command, cwd=self.folder))


def stored(server: Server, recording: Recording) -> str:
    """The recording's id on that server, which is sent it the first time."""
    found = server.get("/v1/recordings", params={"name": recording.raw.name}).json()["items"]
    return str((found[0] if found else server.upload(recording.raw))["id"])


@dataclass
class Job:
    """Calling it submits the spec and waits; `finished` is then the job's description."""

    server: Server
    spec: dict[str, Any]
    finished: Any = None

    def __call__(self) -> Seconds:
        self.delete()
        start = time.perf_counter()
        self.finished = self.server.run_job(**self.spec)
        return Seconds(time.perf_counter() - start)

    def delete(self) -> None:
        if self.finished:
            self.server.delete(f"/v1/jobs/{self.finished['id']}")
        self.finished = None


def encode_job(server: Server, model: Path, **spec: object) -> Job:
    imported = server.post("/v1/models", 201, data=model.read_bytes()).json()
    return Job(server, {"type": "encode", "model": imported["id"], **spec})
