"""An LSTM-TS job, from submitted to finished, beside a PyTorch pipeline with the same output."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from numpy.typing import NDArray

from bench.harness import CORES, Bench, Job, Row
from bench.inputs import Input
from bench.sequences import WINDOW_EVENTS, group, window_bounds
from encode_with_torch import Encoder

MODEL = "paper-v1"
TARGET = 10
TOLERANCE = 1e-4
# Enough to spread the cost of a PyTorch call, and little enough to stay in the cache.
BLOCK_WINDOWS = 32
BATCH_SEQUENCES = 4096

Grids = NDArray[np.float32]


@torch.inference_mode()
def encode_block(encoder: Encoder, events: NDArray[Any], width: int, height: int) -> Grids:
    sequences = group(events, width, height)
    windows, channels = -(-len(events) // WINDOW_EVENTS), len(encoder.scale)
    values = np.zeros((windows * height * width, channels), np.float32)
    for batch, u in sequences.batches(np.arange(len(sequences.ends)), BATCH_SEQUENCES):
        values[sequences.cells[batch]] = encoder(u).numpy()
    return values.reshape(windows, height, width, channels).transpose(0, 3, 1, 2)


def encode_blocks(encoder: Encoder, events: NDArray[Any], clip: Input) -> Iterator[Grids]:
    """Each core encodes a block of its own while the caller compresses an earlier one."""
    torch.set_num_threads(1)
    block_events = BLOCK_WINDOWS * WINDOW_EVENTS
    with ThreadPoolExecutor(CORES) as pool:
        running: deque[Future[Grids]] = deque()
        for first in range(0, len(events), block_events):
            block = events[first : first + block_events]
            running.append(pool.submit(encode_block, encoder, block, clip.width, clip.height))
            if len(running) > CORES:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def torch_pipeline(encoder: Encoder, clip: Input, output: Path, onednn: bool) -> None:
    events = np.load(clip.npy, mmap_mode="r")
    firsts, lasts = window_bounds(len(events))
    shape = (len(encoder.scale), clip.height, clip.width)
    with h5py.File(output, "w") as file, torch.backends.mkldnn.flags(onednn, allow_tf32=None):
        file["t_start_us"], file["t_end_us"] = events["t"][firsts], events["t"][lasts]
        file["events"] = lasts - firsts + 1
        grids = file.create_dataset(
            "grids", (len(firsts), *shape), "f4", chunks=(1, *shape), compression=1
        )
        for n, block in enumerate(encode_blocks(encoder, events, clip)):
            grids[n * BLOCK_WINDOWS : (n + 1) * BLOCK_WINDOWS] = block


def assert_same_grids(path: Path, peer_path: Path) -> None:
    with h5py.File(path) as file, h5py.File(peer_path) as peer:
        for name in ("t_start_us", "t_end_us", "events"):
            np.testing.assert_array_equal(file[name], peer[name], err_msg=name)
        assert file["grids"].shape == peer["grids"].shape
        for n, grid in enumerate(file["grids"]):
            error = np.abs(grid - peer["grids"][n]).max()
            assert error <= TOLERANCE, f"grid {n} differs from PyTorch's by {error}"


def run(bench: Bench) -> Iterator[Row]:
    encoder = Encoder(bench.model_file(MODEL))
    output, peer_output = bench.folder / "grids.h5", bench.folder / "torch.h5"
    for clip in bench.inputs:
        spec = {"recordings": [clip.id], "window": {"events": WINDOW_EVENTS}, "model": MODEL}
        job = Job(bench.server, {"type": "encode", **spec})
        # oneDNN helps on some lengths of sequence and hurts on others; the better time counts.
        peers = [partial(torch_pipeline, encoder, clip, peer_output, on) for on in (True, False)]
        job_s, *peer_s = bench.median_seconds(job, *peers)
        assert_same_grids(bench.server.download(job.finished, output), peer_output)
        rate, peer_rate = (clip.events / 1e6 / seconds for seconds in (job_s, min(peer_s)))
        yield Row("encode job", clip.name, "M events/s", rate, "PyTorch", peer_rate, TARGET)
