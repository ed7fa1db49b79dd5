"""A train job, from submitted to finished, beside PyTorch's bare training loop."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from bench.harness import CORES, Bench, Job, Row, seconds
from bench.inputs import Input
from bench.sequences import WINDOW_EVENTS, group

TARGET = 10
BATCH_SIZE = 64
MAX_LENGTH = 64


class Autoencoder(torch.nn.Module):
    """Layers 16-16-1. Layers of one width share a module, which saves PyTorch a call."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = torch.nn.LSTM(1, 16, num_layers=2)
        self.to_latent = torch.nn.LSTM(16, 1)
        self.from_latent = torch.nn.LSTM(1, 1)
        self.decoder = torch.nn.LSTM(1, 16, num_layers=2)
        self.head = torch.nn.Linear(16, 1)

    def forward(self, u: torch.Tensor) -> torch.Tensor:
        latent = self.to_latent(self.encoder(u)[0])[0][-1]
        decoded = self.decoder(self.from_latent(latent.expand(len(u), -1, -1))[0])[0]
        guess: torch.Tensor = self.head(decoded)
        return guess


def sample_batches(clip: Input, steps: int) -> list[torch.Tensor]:
    """Batches drawn evenly from the clip's sequences. Each has one length, so none is padded."""
    sequences = group(np.load(clip.npy), clip.width, clip.height)
    np.minimum(sequences.lengths, MAX_LENGTH, out=sequences.lengths)
    random = np.random.default_rng(0)
    everything = np.arange(len(sequences.ends))
    batches = [u for _, u in sequences.batches(everything, BATCH_SIZE)]
    return [batches[n] for n in random.integers(len(batches), size=steps)]


class TorchLoop:
    def __init__(self, threads: int, onednn: bool) -> None:
        self.threads, self.onednn = threads, onednn
        self.model = Autoencoder()
        self.optimiser = torch.optim.Adam(self.model.parameters(), lr=0.001, fused=True)

    def __call__(self, batches: list[torch.Tensor]) -> None:
        torch.set_num_threads(self.threads)
        with torch.backends.mkldnn.flags(enabled=self.onednn, allow_tf32=None):
            for u in batches:
                self.optimiser.zero_grad()
                torch.autograd.backward(torch.nn.functional.l1_loss(self.model(u), u))
                self.optimiser.step()


def fastest_loop(batches: list[torch.Tensor]) -> TorchLoop:
    """On so small a model, threads and oneDNN can each cost more than they save."""
    loops = [TorchLoop(*setting) for setting in itertools.product({1, CORES}, (True, False))]
    for loop in loops:
        loop(batches)  # warms it up
    return min(loops, key=lambda loop: seconds(partial(loop, batches)))


def run(bench: Bench) -> Iterator[Row]:
    epochs, steps = (1, 50) if bench.quick else (10, 1000)
    for clip in bench.inputs:
        spec = {"recordings": [clip.id], "window": {"events": WINDOW_EVENTS}, "layers": [16, 16, 1]}
        schedule = {"batch_size": BATCH_SIZE, "epochs": epochs, "patience": 0}
        job = Job(bench.server, {"type": "train", **spec, **schedule})
        batches = sample_batches(clip, steps)
        loop = fastest_loop(batches[: steps // 10])
        job_s, loop_s = bench.median_seconds(job, partial(loop, batches))
        rate = job.finished["result"]["sequences"] / 1e3 / job_s
        peer_rate = sum(u.shape[1] for u in batches) / 1e3 / loop_s
        what = f"train job, batch {BATCH_SIZE}"
        yield Row(what, clip.name, "k sequences/s", rate, "PyTorch", peer_rate, TARGET)
