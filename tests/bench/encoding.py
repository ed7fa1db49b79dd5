"""An LSTM-TS job, from submitted to finished, beside a PyTorch pipeline with the same output."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from unittest.mock import patch

import torch

from bench.grid_files import same_grids
from bench.harness import Bench, Job, Seconds, encode_job, stored
from bench.inputs import WINDOW_EVENTS, Recording
from bench.report import EVENT_RATE, Row
from bench.sequences import edges_by_count, group
from bench.torch_pipeline import BLOCK_WINDOWS, TorchPipeline
from support.product import Server

PEER_BLOCKS = 12
HELD_TO_AVX2 = {
    "EVENT_LSTM_KERNELS": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}

Runner = Callable[[TorchPipeline, bool], Seconds]


def compare(
    bench: Bench, job: Job, peer: TorchPipeline, run_peer: Runner, stride: int = 1
) -> tuple[float, float]:
    """Both rates, in M events/s. The peer has one window in `stride`."""
    # oneDNN helps on some lengths of sequence and hurts on others; the better time counts.
    peers = [partial(run_peer, peer, onednn) for onednn in (True, False)]
    job_s, *peer_s = bench.median_seconds(job, *peers)
    ours = job.server.download(job.finished, bench.folder / "grids.h5")
    assert same_grids(ours, peer.output, stride), "the grids differ from PyTorch's"
    events = job.finished["result"]["events"]
    job.delete()
    return events / 1e6 / job_s, peer.edges[-1] / 1e6 / min(peer_s)


def short_share(recording: Recording) -> float:
    """Of the events, those on pixels with three or fewer in their window."""
    once = recording.once
    lengths = group(once, edges_by_count(len(once)), recording.width, recording.height).lengths
    return float(lengths[lengths <= 3].sum() / len(once))


def rows(
    bench: Bench, server: Server, run_peer: Runner, what: str, short_target: int, long_target: int
) -> Iterator[Row]:
    layers = bench.inputs.layers[0]
    model = bench.inputs.model(layers)
    edges = edges_by_count(WINDOW_EVENTS * (10 if bench.quick else PEER_BLOCKS * BLOCK_WINDOWS))
    for recording in bench.inputs.recordings:
        job = encode_job(server, model, recordings=[stored(server, recording)])
        size = recording.width, recording.height
        peer = TorchPipeline(model, recording.npy, edges, *size, bench.folder / "peer.h5")
        rate, peer_rate = compare(bench, job, peer, run_peer)
        share = short_share(recording)
        target = short_target if share > 0.5 else long_target
        note = f"{layers}; {share:.0%} of events on pixels with three or fewer"
        yield Row(what, recording.name, EVENT_RATE, rate, "PyTorch", peer_rate, target, note)


def run(bench: Bench) -> Iterator[Row]:
    yield from rows(bench, bench.server, TorchPipeline.__call__, "encode job", 25, 16)


def run_held_to_avx2(peer: TorchPipeline, onednn: bool) -> Seconds:
    assert torch.backends.cpu.get_cpu_capability() == "AVX2"
    return peer(onednn)


def run_avx2(bench: Bench) -> Iterator[Row]:
    # The libraries choose their instructions as they load, so both sides need new processes.
    with (
        patch.dict(os.environ, HELD_TO_AVX2),
        Server(bench.folder / "avx2") as server,
        ProcessPoolExecutor(1, get_context("spawn")) as process,
    ):

        def run_peer(peer: TorchPipeline, onednn: bool) -> Seconds:
            return process.submit(run_held_to_avx2, peer, onednn).result()

        yield from rows(bench, server, run_peer, "encode job, AVX2", 15, 8)
