"""Thousands of small clips: their upload beside tar, and an encode job beside PyTorch."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import expelliarmus
import h5py
import numpy as np

from bench.encoding import compare
from bench.harness import Bench, Seconds, encode_job, seconds
from bench.inputs import convert
from bench.report import EVENT_RATE, Row
from bench.serving import time_upload
from bench.torch_pipeline import TorchPipeline
from support import product, writers

CLIPS, CLIP_EVENTS = 4500, 4000
UPLOAD_TARGET = 0.5
ENCODE_TARGET = 25
PEER_STRIDE = 4


def simulated_archive(folder: Path, clips: int) -> Path:
    scene, tree, archive = folder / "scene.raw", folder / "clips", folder / "clips.tar.xz"
    size = "--width", 120, "--height", 100
    product.run("simulate", "-o", scene, "--events", clips * CLIP_EVENTS, *size)
    events = convert(scene, folder / "scene.npy")[0]
    tree.mkdir()
    for n, clip in enumerate(np.split(np.array(events), clips)):
        clip["t"] -= clip["t"][0]
        (tree / f"{n:04}.dat").write_bytes(writers.dat(clip))
    subprocess.run(["tar", "-I", "xz -0 -T1", "-cf", archive, "-C", folder, tree.name], check=True)
    return archive


def unpack(archive: Path, folder: Path) -> Seconds:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return seconds(partial(subprocess.run, ["tar", "-xJf", archive, "-C", folder], check=True))


def torch_peer(model: Path, grids: Path, unpacked: Path) -> TorchPipeline:
    """For one in PEER_STRIDE of the clips that made `grids`, in their order and at their size."""
    with h5py.File(grids) as file:
        names = file["clip_names"].asstr()[()][file["clip"][::PEER_STRIDE]]
        height, width = file["grids"].shape[2:]
    clips = [expelliarmus.Wizard("dat").read(unpacked / name) for name in names]
    npy = unpacked / "events.npy"
    np.save(npy, np.concatenate(clips))
    edges = np.cumsum([0, *map(len, clips)])
    return TorchPipeline(model, npy, edges, width, height, unpacked / "peer.h5")


def run(bench: Bench) -> Iterator[Row]:
    server, shared, unpacked = bench.server, product.shared_folder(), bench.folder / "unpacked"
    if shared and not bench.quick:
        name, archive = "N-Cars", shared / "datasets" / "n-cars.tar.xz"
    else:
        name, archive = "simulated", simulated_archive(bench.folder, 40 if bench.quick else CLIPS)
    upload = partial(time_upload, server, "datasets", archive)
    times = bench.median_seconds(upload, partial(unpack, archive, unpacked), rounds=3, budget_s=3)
    dataset = server.post("/v1/datasets", 201, data=archive.read_bytes()).json()
    case = f"{name}, {dataset['clips']:,} clips"
    rate, peer_rate = (dataset["clips"] / taken_s for taken_s in times)
    yield Row("upload dataset", case, "clips/s", rate, "`tar -xJf`", peer_rate, UPLOAD_TARGET)

    layers = bench.inputs.layers[0]
    model = bench.inputs.model(layers)
    job = encode_job(server, model, dataset=dataset["id"], split="all", window={"whole": True})
    job()
    peer = torch_peer(model, server.download(job.finished, bench.folder / "grids.h5"), unpacked)
    rate, peer_rate = compare(bench, job, peer, TorchPipeline.__call__, PEER_STRIDE)
    what = "encode job, a grid a clip"
    yield Row(what, case, EVENT_RATE, rate, "PyTorch", peer_rate, ENCODE_TARGET, layers)
