"""Windows and grouping by pixel in vectorised NumPy, for the PyTorch peers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from bench.inputs import WINDOW_EVENTS, Events

Indices = NDArray[np.int64]


def edges_by_count(count: int) -> Indices:
    """Window i is events[edges[i] : edges[i + 1]]."""
    return np.append(np.arange(0, count, WINDOW_EVENTS), count)


@dataclass
class Sequences:
    """Sequence i is the lengths[i] values of u before ends[i]."""

    u: NDArray[np.float32]
    ends: Indices
    lengths: Indices
    cells: Indices  # (window * height + y) * width + x

    def tensor(self, chosen: Indices, length: int) -> torch.Tensor:
        """The last `length` values of each chosen sequence, as [steps, batch, 1]."""
        steps = np.arange(-length, 0)[:, None]
        return torch.from_numpy(self.u[self.ends[chosen] + steps])[:, :, None]

    def batches(self, size: int) -> Iterator[tuple[Indices, torch.Tensor]]:
        """Up to `size` sequences of one length at a time."""
        order = np.argsort(self.lengths, kind="stable")
        for equals in np.split(order, np.flatnonzero(np.diff(self.lengths[order])) + 1):
            for first in range(0, len(equals), size):
                batch = equals[first : first + size]
                yield batch, self.tensor(batch, self.lengths[batch[0]])


def group(events: Events, edges: Indices, width: int, height: int) -> Sequences:
    index = np.arange(len(events))
    window = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    t = events["t"]
    t_start_us = t[edges[:-1]]
    span_us = (t[edges[1:] - 1] - t_start_us)[window]
    u = np.ones(len(events), np.float32)
    np.divide(t - t_start_us[window], span_us, out=u, where=span_us > 0, casting="unsafe")

    # With the index in its low bits the key needs no stable argsort, only NumPy's SIMD sort.
    shift = len(events).bit_length()
    keys = np.sort(((window * height + events["y"]) * width + events["x"]) << shift | index)
    cells = keys >> shift
    ends = np.append(np.flatnonzero(np.diff(cells)) + 1, len(events))
    return Sequences(u[keys & ((1 << shift) - 1)], ends, np.diff(ends, prepend=0), cells[ends - 1])
