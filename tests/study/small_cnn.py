"""The classifier that every representation is measured with: a small CNN, trained from scratch."""

import math

import numpy as np
import torch
from torch import Tensor, nn

EPOCHS = 10
BATCH = 32
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.05
WIDTHS = (24, 32, 48, 64)


def block(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class SmallCnn(nn.Module):
    def __init__(self, channels: int, classes: int, stride: int) -> None:
        super().__init__()
        a, b, c, d = WIDTHS
        self.features = nn.Sequential(
            block(channels, a, stride + 2, stride),
            block(a, b, 3, 2),
            block(b, c, 3, 1),
            block(c, d, 3, 2),
            block(d, d, 3, 1),
        )
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * d, classes))

    def forward(self, grids: Tensor) -> Tensor:
        maps = self.features(grids)
        logits: Tensor = self.head(torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], dim=1))
        return logits


def shifted(grids: Tensor, picks: Tensor, reach: int) -> Tensor:
    """The picked grids, each moved by up to `reach` pixels. A flip would falsify directions."""
    _, channels, height, width = grids.shape
    # NumPy copies whole rows of [H, W, C] several times faster. It has no bfloat16.
    source = grids.permute(0, 2, 3, 1).view(torch.int16).numpy()
    moved = np.zeros((len(picks), height, width, channels), np.int16)
    moves = torch.randint(-reach, reach + 1, (len(picks), 2)).tolist()
    for slot, pick, (down, right) in zip(moved, picks.tolist(), moves, strict=True):
        slot[overlap(down), overlap(right)] = source[pick, overlap(-down), overlap(-right)]
    return torch.from_numpy(moved).view(torch.bfloat16).permute(0, 3, 1, 2)


def overlap(move: int) -> slice:
    return slice(move, None) if move >= 0 else slice(move)


def packed(grids: Tensor) -> Tensor:
    return grids.to(torch.bfloat16).contiguous(memory_format=torch.channels_last)


def predict(
    train: Tensor, labels: Tensor, evaluation: Tensor, seed: int, epochs: int = EPOCHS
) -> Tensor:
    """Trains on grids [N, C, H, W] and int64 labels [N]. Gives probabilities [M, classes].

    Batch normalisation follows the first layer, so the grids' overall scale does not matter.
    """
    torch.manual_seed(seed)
    train = packed(train)
    stride = 4 if max(train.shape[2:]) > 64 else 2
    network = SmallCnn(train.shape[1], int(labels.max()) + 1, stride)
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    batches = math.ceil(len(train) / BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, epochs * batches)
    for _ in range(epochs):
        for picks in torch.randperm(len(train)).tensor_split(batches):
            with torch.autocast("cpu", torch.bfloat16):
                logits = network(shifted(train, picks, reach=stride))
            loss = nn.functional.cross_entropy(logits.float(), labels[picks], label_smoothing=0.1)
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
    network.eval()
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        logits = torch.cat([network(packed(part)) for part in evaluation.split(BATCH)])  # type: ignore[no-untyped-call]
    return logits.float().softmax(1)


def held_out_blocks(labels: Tensor, fold: int = 0, folds: int = 3, blocks: int = 4) -> Tensor:
    """A mask of one in `folds` clips, as `blocks` runs of neighbours in each class.

    Neighbouring clips of N-Cars show the same scene, so a random choice would leak.
    """
    mask = torch.zeros(len(labels), dtype=torch.bool)
    for label in labels.unique():  # type: ignore[no-untyped-call]
        runs = (labels == label).nonzero()[:, 0].tensor_split(folds * blocks)
        mask[torch.cat(runs[fold::folds])] = True
    return mask
