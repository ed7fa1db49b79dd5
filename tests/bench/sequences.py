"""Windows by count and grouping by pixel in vectorised NumPy, for the PyTorch peers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

WINDOW_EVENTS = 10_000

Indices = NDArray[np.int64]


def window_bounds(count: int) -> tuple[Indices, Indices]:
    """The index of each window's first and last event."""
    firsts = np.arange(0, count, WINDOW_EVENTS)
    return firsts, np.minimum(firsts + WINDOW_EVENTS, count) - 1


@dataclass
class Sequences:
    """Sequence i is the lengths[i] values of u before ends[i]."""

    u: NDArray[np.float32]
    ends: Indices
    lengths: Indices
    cells: Indices  # (window * height + y) * width + x

    def batches(self, chosen: Indices, size: int) -> Iterator[tuple[Indices, torch.Tensor]]:
        """Up to `size` sequences of one length at a time, and their u as [steps, batch, 1]."""
        chosen = chosen[np.argsort(self.lengths[chosen], kind="stable")]
        for equals in np.split(chosen, np.flatnonzero(np.diff(self.lengths[chosen])) + 1):
            steps = np.arange(-self.lengths[equals[0]], 0)[:, None]
            for first in range(0, len(equals), size):
                batch = equals[first : first + size]
                yield batch, torch.from_numpy(self.u[self.ends[batch] + steps])[:, :, None]


def group(events: NDArray[Any], width: int, height: int) -> Sequences:
    index = np.arange(len(events))
    window = index // WINDOW_EVENTS
    t = events["t"]
    firsts, lasts = window_bounds(len(events))
    span_us = (t[lasts] - t[firsts])[window]
    u = np.ones(len(events), np.float32)
    np.divide(t - t[firsts][window], span_us, out=u, where=span_us > 0, casting="unsafe")

    # With the index in its low bits the key needs no stable argsort, only NumPy's SIMD sort.
    shift = len(events).bit_length()
    keys = np.sort(((window * height + events["y"]) * width + events["x"]) << shift | index)
    cells = keys >> shift
    ends = np.append(np.flatnonzero(np.diff(cells)) + 1, len(events))
    return Sequences(u[keys & ((1 << shift) - 1)], ends, np.diff(ends, prepend=0), cells[ends - 1])
