"""One run: a classifier, trained on a representation's grids with one seed."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from typing import Protocol

from torch import Tensor
from torch.utils.data import TensorDataset

import classify
from grids_dataset import GridsDataset
from study import small_cnn, tensors
from study.cache import code
from study.encodings import Encodings, Representation

FOLDS = 3

# A representation's two splits stay in memory over its seeds.
load = lru_cache(maxsize=2)(tensors.load)


class Classifier(Protocol):
    @property
    def name(self) -> str: ...

    def key(self) -> object:
        """All that its scores depend on, but for the arguments of `scores`."""

    def scores(self, train: Tensor, labels: Tensor, test: Tensor, seed: int) -> Tensor: ...


@dataclass(frozen=True)
class FromScratch:
    epochs: int
    name: str = "small CNN"

    def key(self) -> object:
        return self.epochs, code(small_cnn), version("torch")

    def scores(self, train: Tensor, labels: Tensor, test: Tensor, seed: int) -> Tensor:
        return small_cnn.predict(train, labels, test, seed, self.epochs)


@dataclass(frozen=True)
class Pretrained:
    name: str
    protocol: str
    settings: classify.Settings

    def key(self) -> object:
        versions = [version(package) for package in ("torch", "timm", "scikit-learn")]
        return self.protocol, self.settings, code(classify), versions

    def scores(self, train: Tensor, labels: Tensor, test: Tensor, seed: int) -> Tensor:
        unlabelled = TensorDataset(test, labels.new_full((len(test),), -1))
        return classify.PROTOCOLS[self.protocol](
            TensorDataset(train, labels), labels, unlabelled, replace(self.settings, seed=seed)
        )


@dataclass(frozen=True)
class Experiment:
    encodings: Encodings
    representation: Representation
    classifier: Classifier

    def split(self, name: str) -> tuple[Tensor, GridsDataset]:
        path = self.encodings.file(self.representation.spec, name)
        return load(path, self.representation.scaling), GridsDataset(path)

    def cached(
        self, run: str, splits: list[str], compute: Callable[[], list[Tensor]]
    ) -> list[Tensor]:
        spec, scaling = self.representation.spec, self.representation.scaling
        digests = [self.encodings.digest(spec, split) for split in splits]
        key = run, digests, scaling, code(tensors), self.classifier.key()
        return self.encodings.cache.get(key, compute)

    def log(self, run: str, accuracy: float) -> None:
        what = self.encodings.archive.name, self.classifier.name, self.representation.spec
        print(*what, self.representation.scaling, f"{run}: {accuracy:.3f}", file=sys.stderr)

    def held_out(self, fold: int) -> float:
        """Accuracy on a part of the training split, after training on the rest of it."""

        def compute() -> list[Tensor]:
            grids, train = self.split("train")
            held = small_cnn.held_out_blocks(train.labels, fold, FOLDS)
            scores = self.classifier.scores(grids[~held], train.labels[~held], grids[held], fold)
            return [scores, train.labels[held]]

        run = f"fold {fold} of {FOLDS}"
        accuracy = classify.accuracy(*self.cached(run, ["train"], compute))
        self.log(run, accuracy)
        return accuracy

    def test(self, seed: int) -> "Outcome":
        def compute() -> list[Tensor]:
            (grids, train), (test_grids, test) = self.split("train"), self.split("test")
            scores = self.classifier.scores(grids, train.labels, test_grids, seed)
            return [scores, test.labels, test.clips, test.events]

        run = f"seed {seed}"
        scores, labels, clips, events = self.cached(run, ["train", "test"], compute)
        per_clip = classify.accuracy(*classify.by_clip(scores, labels, clips, events))
        self.log(run, per_clip)
        return Outcome(per_clip, classify.accuracy(scores, labels), len(labels))


@dataclass(frozen=True)
class Outcome:
    per_clip: float
    per_grid: float
    grids: int
