"""A train job, from submitted to finished, beside PyTorch's bare training loop."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from bench.harness import CORES, Bench, Job, seconds, stored
from bench.report import Row
from bench.sequences import Sequences, edges_by_count, group

# For each batch size: the target, and how many steps PyTorch takes.
BATCH_SIZES = {64: (30, 400), 1024: (10, 200)}
MAX_LENGTH = 64


def lstm_stack(inputs: int, widths: list[int]) -> torch.nn.ModuleList:
    """Layers of one width share a module, which saves PyTorch a call."""
    stack = torch.nn.ModuleList()
    for width, equals in itertools.groupby(widths):
        stack.append(torch.nn.LSTM(inputs, width, num_layers=len(list(equals))))
        inputs = width
    return stack


class Autoencoder(torch.nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.encoder = lstm_stack(1, widths)
        self.decoder = lstm_stack(widths[-1], widths[::-1])
        self.head = torch.nn.Linear(widths[0], 1)

    def forward(self, signal: torch.Tensor) -> torch.Tensor:
        for layer in self.encoder:
            signal, _ = layer(signal)
        signal = signal[-1].expand(len(signal), -1, -1)
        for layer in self.decoder:
            signal, _ = layer(signal)
        guess: torch.Tensor = self.head(signal)
        return guess


def sample_batches(sequences: Sequences, size: int, steps: int) -> list[torch.Tensor]:
    """Full batches, each of one length, with lengths as common as they are among the sequences."""
    lengths = np.minimum(sequences.lengths, MAX_LENGTH)
    chosen = np.quantile(lengths, (np.arange(steps) + 0.5) / steps, method="nearest")
    random = np.random.default_rng(0)
    return [
        sequences.tensor(random.choice(np.flatnonzero(lengths == length), size), length)
        for length in chosen
    ]


class TorchLoop:
    def __init__(self, widths: list[int], threads: int, onednn: bool) -> None:
        self.threads, self.onednn = threads, onednn
        self.model = Autoencoder(widths)
        self.optimiser = torch.optim.Adam(self.model.parameters(), lr=0.001, fused=True)

    def __call__(self, batches: list[torch.Tensor]) -> None:
        torch.set_num_threads(self.threads)
        with torch.backends.mkldnn.flags(enabled=self.onednn, allow_tf32=None):
            for u in batches:
                self.optimiser.zero_grad()
                torch.autograd.backward(torch.nn.functional.l1_loss(self.model(u), u))
                self.optimiser.step()


def fastest_loop(widths: list[int], batches: list[torch.Tensor]) -> TorchLoop:
    """On so small a model, threads and oneDNN can each cost more than they save."""
    loops = [
        TorchLoop(widths, *setting) for setting in itertools.product({1, CORES}, (True, False))
    ]
    for loop in loops:
        loop(batches)  # warms it up
    return min(loops, key=lambda loop: seconds(partial(loop, batches)))


def run(bench: Bench) -> Iterator[Row]:
    layers = bench.inputs.layers[0]
    widths = [int(width) for width in layers.split("-")]
    schedule = {"layers": widths, "epochs": 1 if bench.quick else 10, "patience": 0}
    for size, (target, steps) in BATCH_SIZES.items():
        for recording in bench.inputs.recordings:
            spec = {"type": "train", "recordings": [stored(bench.server, recording)]}
            job = Job(bench.server, {**spec, **schedule, "batch_size": size})
            once = recording.once
            sequences = group(once, edges_by_count(len(once)), recording.width, recording.height)
            batches = sample_batches(sequences, size, 20 if bench.quick else steps)
            loop = fastest_loop(widths, batches[10::20])
            job_s, loop_s = bench.median_seconds(job, partial(loop, batches))
            rate = job.finished["result"]["sequences"] / 1e3 / job_s
            peer_rate = size * len(batches) / 1e3 / loop_s
            what, unit = f"train job, batch {size}", "k sequences/s"
            yield Row(what, recording.name, unit, rate, "PyTorch", peer_rate, target, layers)
