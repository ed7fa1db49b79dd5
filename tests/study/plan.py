"""What the study runs, and how it tunes the hand-crafted representations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import mean
from typing import Any

from classify import Settings
from study.encodings import FINE_TUNED, Encodings, Representation
from study.runs import FOLDS, Classifier, Experiment, FromScratch, Pretrained

HEADLINE_SEEDS = 5
OTHER_SEEDS = 3
HEADLINE_BASELINES = 3
COUNT_SCALINGS = "log1p", "tanh(n/2)"
RESNET = Pretrained("ResNet-18", "fine-tune", Settings("resnet18.a1_in1k", epochs=2, bfloat16=True))
FROZEN = Pretrained("MobileNet, SVM", "svm", Settings())


@dataclass(frozen=True)
class Task:
    name: str
    window: dict[str, Any]  # gives one grid a clip
    epochs: int
    taus_us: tuple[int, ...]
    bins: tuple[int, ...]
    asynchronous: dict[str, Any] | None = None  # the paper's window, for a dataset that it uses


TASKS = (
    Task(
        "N-Cars",
        {"duration_us": 100_000},
        10,
        (10_000, 30_000, 100_000),
        (2, 3, 5),
        {"events": 3000},
    ),
    Task("N-MNIST", {"whole": True}, 15, (30_000, 100_000, 300_000), (3, 5, 9)),
)


@dataclass(frozen=True)
class Row:
    representation: Representation
    classifier: Classifier
    seeds: int
    held_out: float | None = None


def tune(task: Task, encodings: Encodings) -> list[tuple[float, Representation]]:
    """Each baseline's best settings and their held-out accuracy, best first. Reads no test clip."""

    def best(candidates: list[Representation]) -> tuple[float, Representation]:
        experiments = [Experiment(encodings, one, FromScratch(task.epochs)) for one in candidates]
        accuracies = [mean(map(experiment.held_out, range(FOLDS))) for experiment in experiments]
        return max(zip(accuracies, candidates, strict=True), key=lambda pair: pair[0])

    def baseline(name: str, scaling: str = "unscaled", **fields: int) -> Representation:
        spec = {"representation": name, "window": task.window, "polarity": "split", **fields}
        return Representation(spec, scaling)

    _, voxel = best([baseline("voxel", "log1p", bins=bins) for bins in task.bins])
    tuned = [
        best([baseline("count", scaling) for scaling in COUNT_SCALINGS]),
        best([baseline("sae")]),
        best([baseline("exp", tau_us=tau_us) for tau_us in task.taus_us]),
        best([replace(voxel, scaling=scaling) for scaling in COUNT_SCALINGS]),
        best([baseline("snn", "log1p")]),
    ]
    return sorted(tuned, key=lambda pair: -pair[0])


def rows(task: Task, encodings: Encodings) -> Iterator[Row]:
    cnn = FromScratch(task.epochs)
    paper = Representation({"model": "paper-v1", "window": task.window, "polarity": "merge"})
    rich = Representation({"model": "rich-v1", "window": task.window})
    fine_tuned = paper.but(model=FINE_TUNED)
    baselines = tune(task, encodings)
    (_, best), (_, second) = baselines[:2]

    yield Row(rich, cnn, HEADLINE_SEEDS)
    yield Row(paper, cnn, HEADLINE_SEEDS)
    yield Row(fine_tuned, cnn, OTHER_SEEDS)
    yield Row(paper.but(polarity="split"), cnn, OTHER_SEEDS)
    for rank, (held_out, baseline) in enumerate(baselines):
        seeds = HEADLINE_SEEDS if rank < HEADLINE_BASELINES else OTHER_SEEDS
        yield Row(baseline, cnn, seeds, held_out)
        yield Row(baseline.but(polarity="merge"), cnn, seeds)
    if task.asynchronous:
        for representation in rich, paper, fine_tuned, best, second:
            yield Row(representation.but(window=task.asynchronous), cnn, OTHER_SEEDS)
        for classifier, seeds in (RESNET, OTHER_SEEDS), (FROZEN, 1):
            for representation in rich, paper, best:
                yield Row(representation, classifier, seeds)
