"""How every peer writes its grids.h5, and how one is compared with ours."""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bench.harness import CORES

TOLERANCE = 1e-4

Grids = NDArray[Any]
Block = Callable[[], Iterable[Grids]]  # computes some consecutive grids


def _compressed(block: Block) -> list[bytes]:
    return [zlib.compress(np.ascontiguousarray(grid, np.float32).data, 1) for grid in block()]


def _chunks(blocks: Iterable[Block]) -> Iterator[bytes]:
    with ThreadPoolExecutor(CORES) as pool:
        running: deque[Future[list[bytes]]] = deque()
        for block in blocks:
            running.append(pool.submit(_compressed, block))
            if len(running) > 2 * CORES:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def write_grids(path: Path, blocks: Iterable[Block], shape: tuple[int, int, int]) -> None:
    """Each core computes and compresses blocks of its own, since HDF5 would compress on one."""
    with h5py.File(path, "w") as file:
        grids = file.create_dataset(
            "grids", (0, *shape), "f4", maxshape=(None, *shape), chunks=(1, *shape), compression=1
        )
        for n, chunk in enumerate(_chunks(blocks)):
            if n == len(grids):
                grids.resize(2 * n + 1, axis=0)
            grids.id.write_direct_chunk((n, 0, 0, 0), chunk)
        grids.resize(n + 1, axis=0)


def same_grids(path: Path, peer_path: Path, stride: int = 1, every: int = 1) -> bool:
    """Whether the peer's grid n is our grid n * stride, for one n in `every`."""
    with h5py.File(path) as file, h5py.File(peer_path) as peer:
        ours, theirs = file["grids"], peer["grids"]
        chosen = range(0, len(theirs), every)
        return all(np.abs(ours[n * stride] - theirs[n]).max() <= TOLERANCE for n in chosen)
