"""An encode job on two threads beside one, and the serial share that follows from it."""

from collections.abc import Iterator

from bench.harness import Bench, encode_job, stored
from bench.report import EVENT_RATE, Row
from support.product import Server

TARGET = 1.8


def run(bench: Bench) -> Iterator[Row]:
    model = bench.inputs.model(bench.inputs.layers[0])
    with (
        Server(bench.folder / "one-thread", "--threads", 1) as one,
        Server(bench.folder / "two-threads", "--threads", 2) as two,
    ):
        for recording in bench.inputs.recordings:
            jobs = [encode_job(s, model, recordings=[stored(s, recording)]) for s in (one, two)]
            one_s, two_s = bench.median_seconds(*jobs, rounds=7, budget_s=4)
            outside_s = jobs[0]() - jobs[0].finished["result"]["seconds"]
            serial = 2 * two_s / one_s - 1  # Amdahl's law, solved for it
            yield Row(
                what="encode job, two threads",
                input=recording.name,
                unit=EVENT_RATE,
                figure=recording.count / 1e6 / two_s,
                peer="one thread",
                peer_figure=recording.count / 1e6 / one_s,
                target=TARGET,
                note=f"serial share {serial:.0%}; outside the task {outside_s / one_s:.0%}",
            )
            for job in jobs:
                job.delete()
