"""A grids.h5 as the classifiers get it: in memory, and scaled."""

from collections.abc import Callable
from pathlib import Path

import h5py
import torch
from torch import Tensor

# Each keeps an empty pixel at 0, and a voxel's sign.
SCALINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "log1p": lambda n: n.abs().log1p().copysign(n),
    "tanh(n/2)": lambda n: (n / 2).tanh(),
    "unscaled": lambda n: n,
}


def load(path: Path, scaling: str) -> Tensor:
    """bfloat16 [N, C, H, W], channels last."""
    with h5py.File(path) as file:
        stored = file["grids"]
        grids = torch.empty(stored.shape, dtype=torch.bfloat16, memory_format=torch.channels_last)
        for first in range(0, len(stored), 16):
            part = slice(first, first + 16)
            grids[part] = SCALINGS[scaling](torch.from_numpy(stored[part]))
    return grids
