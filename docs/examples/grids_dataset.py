"""A PyTorch Dataset over grids.h5.

loader = DataLoader(GridsDataset("grids.h5"), batch_size=64, shuffle=True, num_workers=4)
"""

import os
from pathlib import Path
from typing import Any

import h5py
import torch
from torch import Tensor
from torch.utils.data import Dataset


class GridsDataset(Dataset[tuple[Tensor, Tensor]]):
    """Gives a float32 grid [C, H, W] with its stored values, and its label, or -1 for none."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).resolve()
        with h5py.File(self.path) as file:
            self.grid_shape: tuple[int, ...] = file["grids"].shape[1:]
            self.clips = torch.from_numpy(file["clip"][()])
            self.events = torch.from_numpy(file["events"][()])
            self.labels = torch.full_like(self.clips, -1)
            self.class_names: list[str] = []
            if "label" in file:
                self.labels = torch.from_numpy(file["label"][()])
                self.class_names = list(file["class_names"].asstr())
        # An HDF5 handle can be neither pickled nor shared, so each process opens its own.
        self._grids_by_process: dict[int, h5py.Dataset] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_grids_by_process": {}}

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        process = os.getpid()
        if process not in self._grids_by_process:
            self._grids_by_process[process] = h5py.File(self.path)["grids"]
        return torch.from_numpy(self._grids_by_process[process][index]).float(), self.labels[index]
