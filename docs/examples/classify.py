"""Classifies labelled grids with an ImageNet network, by either protocol of the Event-LSTM paper.

    python classify.py train.h5 test.h5 svm
    python classify.py train.h5 test.h5 fine-tune --backbone resnet18.a1_in1k --head DenCls

Each file is the grids.h5 of one split of a dataset. Needs torch, timm, scikit-learn and h5py.
"""

import argparse
from dataclasses import dataclass

import timm
import torch
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, Subset

from grids_dataset import GridsDataset

Grids = Dataset[tuple[Tensor, ...]]  # of a grid [C, H, W] and its label
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class Settings:
    backbone: str = "mobilenetv2_100.ra_in1k"
    size: int | None = None
    head: str = "Cls"
    epochs: int = 10
    learning_rate: float = 1e-3
    batch_size: int = 32
    bfloat16: bool = False
    workers: int = 0
    seed: int = 0


class Backbone(nn.Module):
    """Maps grids with any number of channels to an ImageNet network's pooled features."""

    def __init__(self, train: Grids, count: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        sample = Subset(train, torch.randperm(count)[:256].tolist())
        grids = (grid.float().flatten(1) for grid, _ in DataLoader(sample, batch_size=None))
        moments = [torch.stack([grid.mean(1), grid.square().mean(1)]) for grid in grids]
        mean, square = torch.stack(moments).mean(0).to(DEVICE)[:, :, None, None]
        deviation = (square - mean**2).sqrt()
        self.mean, self.deviation = mean, deviation.where(deviation > 0, 1)
        # timm spreads the first layer's RGB weights over the channels.
        self.network = timm.create_model(
            settings.backbone, pretrained=True, in_chans=len(mean), num_classes=0
        )
        self.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, grids: Tensor) -> Tensor:
        images = (grids.to(DEVICE).float() - self.mean) / self.deviation
        if self.settings.size:
            images = nn.functional.interpolate(
                images, self.settings.size, mode="bilinear", antialias=True
            )
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self.settings.bfloat16):
            features: Tensor = self.network(images.contiguous(memory_format=torch.channels_last))
        return features.float()


def outputs(network: nn.Module, grids: Grids, settings: Settings) -> Tensor:
    network.eval()
    loader = DataLoader(grids, settings.batch_size, num_workers=settings.workers)
    with torch.no_grad():
        return torch.cat([network(batch).cpu() for batch, _ in loader])


def resample(labels: Tensor) -> Tensor:
    """Indices that bring each class to the classes' mean size, repeating as few as can be."""
    classes = [(labels == label).nonzero()[:, 0] for label in sorted(set(labels.tolist()))]
    size = len(labels) // len(classes)
    return torch.cat(
        [own[torch.randperm(len(own))[torch.arange(size) % len(own)]] for own in classes]
    )


def frozen_svm(train: Grids, labels: Tensor, test: Grids, settings: Settings) -> Tensor:
    """A linear SVM on the frozen backbone's features. Gives margins, [test grids, classes]."""
    torch.manual_seed(settings.seed)
    backbone = Backbone(train, len(labels), settings)
    picks = resample(labels)
    features = outputs(backbone, train, settings)[picks]
    # This C is the usual 1 for feature vectors of unit length.
    svm = make_pipeline(StandardScaler(), LinearSVC(C=1 / features.shape[1], dual=False))
    svm.fit(features.numpy(), labels[picks].numpy())
    margins = torch.tensor(svm.decision_function(outputs(backbone, test, settings).numpy())).float()
    if margins.ndim == 1:
        margins = torch.stack([-margins, margins], dim=1)
    # A class without training grids never wins.
    scores = torch.full((len(margins), int(labels.max()) + 1), float(margins.min()) - 1)
    scores[:, svm.classes_] = margins
    return scores


def make_head(kind: str, features: int, classes: int) -> nn.Module:
    """Cls is one classification layer. DenCls puts two dense layers before it."""
    if kind == "Cls":
        return nn.Linear(features, classes)
    dense = nn.Linear(features, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU()
    return nn.Sequential(*dense, nn.Linear(256, classes))


def fine_tune(train: Grids, labels: Tensor, test: Grids, settings: Settings) -> Tensor:
    """Trains the backbone and a new head. Gives probabilities, [test grids, classes]."""
    torch.manual_seed(settings.seed)
    backbone = Backbone(train, len(labels), settings)
    features = outputs(backbone, Subset(train, [0]), settings).shape[1]
    head = make_head(settings.head, features, int(labels.max()) + 1)
    network = nn.Sequential(backbone, head.to(DEVICE)).train()
    # Batch normalisation cannot train on a last batch of one grid.
    batch_size = min(settings.batch_size, len(labels))
    loader = DataLoader(train, batch_size, True, num_workers=settings.workers, drop_last=True)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    steps = settings.epochs * len(loader)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, settings.learning_rate, steps)
    for _ in range(settings.epochs):
        for grids, truth in loader:
            loss = nn.functional.cross_entropy(network(grids), truth.to(DEVICE))
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
    return outputs(network, test, settings).softmax(1)


PROTOCOLS = {"svm": frozen_svm, "fine-tune": fine_tune}


def by_clip(scores: Tensor, labels: Tensor, clips: Tensor, events: Tensor) -> tuple[Tensor, Tensor]:
    """Each clip's scores and label. Grids weigh by their events, so a short tail adds little."""
    present, clip = torch.unique(clips, return_inverse=True)
    summed = scores.new_zeros(len(present), scores.shape[1])
    summed.index_add_(0, clip, scores * events[:, None])
    return summed, labels.new_zeros(len(present)).scatter_(0, clip, labels)


def accuracy(scores: Tensor, labels: Tensor) -> float:
    return int((scores.argmax(1) == labels).sum()) / len(labels)


def print_report(scores: Tensor, test: GridsDataset) -> None:
    levels = {
        "grid": (scores, test.labels),
        "clip": by_clip(scores, test.labels, test.clips, test.events),
    }
    classes = range(len(test.class_names))
    for level, (given, truth) in levels.items():
        print(f"accuracy per {level}: {accuracy(given, truth):.3f} of {len(truth)}")
        f1 = f1_score(truth, given.argmax(1), labels=classes, average=None, zero_division=torch.nan)
        for name, value in zip(test.class_names, f1, strict=True):
            print(f"  F1 of {name}: {value:.3f}")


def objection(train: GridsDataset, test: GridsDataset) -> str | None:
    for split in train, test:
        if (split.labels < 0).any():
            return f"{split.path} has grids without a label; encode a dataset with classes"
    if train.class_names != test.class_names:
        return "the two files have different classes; encode two splits of one dataset"
    if train.grid_shape != test.grid_shape:
        return f"the grids' shapes differ: {train.grid_shape} and {test.grid_shape}"
    if train.labels.min() == train.labels.max():
        return f"{train.path} has grids of only one class"
    return None


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("train")
    add("test")
    add("protocol", choices=PROTOCOLS, help="freeze the backbone under an SVM, or train it")
    add("--backbone", help="a timm model's name, or local-dir:FOLDER (default: %(default)s)")
    add("--size", type=int, help="resize grids to this square, such as 224")
    add("--head", choices=("Cls", "DenCls"), help="for fine-tuning (default: %(default)s)")
    add("--epochs", type=int, help="for fine-tuning (default: %(default)s)")
    add("--learning-rate", type=float, help="the peak of one cycle (default: %(default)s)")
    add("--batch-size", type=int)
    add("--bfloat16", action="store_true", help="faster, where the hardware has it")
    add("--workers", type=int, help="processes that read grids")
    add("--seed", type=int)
    parser.set_defaults(**vars(Settings()))
    options = vars(parser.parse_args())

    try:
        train, test = GridsDataset(options.pop("train")), GridsDataset(options.pop("test"))
    except (OSError, KeyError) as error:
        parser.error(f"cannot read a grids.h5: {error}")
    if problem := objection(train, test):
        parser.error(problem)
    protocol = PROTOCOLS[options.pop("protocol")]
    print_report(protocol(train, train.labels, test, Settings(**options)), test)


if __name__ == "__main__":
    main()
