"""The PyTorch pipeline from events to a grids.h5 of LSTM-TS."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from bench.grid_files import Grids, write_grids
from bench.harness import Seconds, seconds
from bench.inputs import Events
from bench.sequences import Indices, group
from encode_with_torch import Encoder

# Enough to spread the cost of a PyTorch call, and little enough to stay in the cache.
BLOCK_WINDOWS = 32
BATCH_SEQUENCES = 4096


@dataclass(frozen=True)
class TorchPipeline:
    """It holds paths, so that another process can run it."""

    model: Path
    npy: Path
    edges: Indices
    width: int
    height: int
    output: Path

    @torch.inference_mode()
    def _encode(self, encoder: Encoder, events: Events, edges: Indices) -> Grids:
        sequences = group(events[edges[0] : edges[-1]], edges - edges[0], self.width, self.height)
        windows, channels = len(edges) - 1, len(encoder.scale)
        values = np.zeros((windows * self.height * self.width, channels), np.float32)
        for batch, u in sequences.batches(BATCH_SEQUENCES):
            values[sequences.cells[batch]] = encoder(u).numpy()
        return values.reshape(windows, self.height, self.width, channels).transpose(0, 3, 1, 2)

    def __call__(self, onednn: bool) -> Seconds:
        torch.set_num_threads(1)
        encoder, events = Encoder(self.model), np.load(self.npy, mmap_mode="r")
        blocks = [
            partial(self._encode, encoder, events, self.edges[first : first + BLOCK_WINDOWS + 1])
            for first in range(0, len(self.edges) - 1, BLOCK_WINDOWS)
        ]
        shape = len(encoder.scale), self.height, self.width
        with torch.backends.mkldnn.flags(onednn, allow_tf32=None):
            self._encode(encoder, events, self.edges[:2])  # a warm-up
            return seconds(partial(write_grids, self.output, blocks, shape))
