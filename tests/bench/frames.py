"""One grid as a PNG over HTTP, from either end of a long artifact."""

import statistics
from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.harness import Bench, seconds
from bench.inputs import write_looped
from bench.report import Row
from support import product

LIMIT_MS = 15
FRAMES = 50  # from each end
SCENE_EVENTS = 1_000_000
SCENE = "--width 1280 --height 720 --background-speed 400"
WINDOW_EVENTS = {"sparse": 10_000, "dense": SCENE_EVENTS}


def measure(bench: Bench, recording: str, kind: str) -> Iterator[Row]:
    server = bench.server
    window = {"events": WINDOW_EVENTS[kind]}
    job = server.run_job(type="encode", recordings=[recording], window=window)
    path, count = f"/v1/artifacts/{job['artifacts'][0]['id']}/frames", job["result"]["grids"]

    def time_ms(n: int) -> float:
        return 1e3 * seconds(partial(server.get, f"{path}/{n}.png"))

    first_ms = time_ms(count // 2)
    grid = np.frombuffer(server.get(f"{path}/0.npy").content[-4 * 1280 * 720 :], "<f4")
    case = f"1280x720, {count:,} grids, {np.mean(grid != 0):.0%} of pixels active"
    for end, numbers in ("start", range(count)[:FRAMES]), ("end", range(count)[-FRAMES:]):
        median_ms = statistics.median(map(time_ms, numbers))
        note = f"median; the artifact's first took {first_ms:.0f}" if end == "start" else "median"
        yield Row(
            f"{kind} frame, from the {end}", case, "ms", median_ms, "the limit", LIMIT_MS, 1, note
        )
    server.delete(f"/v1/jobs/{job['id']}")


def run(bench: Bench) -> Iterator[Row]:
    scene, looped = bench.folder / "frames-scene.raw", bench.folder / "frames.raw"
    product.run("simulate", "-o", scene, "--events", SCENE_EVENTS, *SCENE.split())
    write_looped(looped, scene.read_bytes(), 2, 2 if bench.quick else 100)
    recording = bench.server.upload(looped)["id"]
    looped.unlink()
    for kind in WINDOW_EVENTS:
        yield from measure(bench, recording, kind)
    bench.server.delete(f"/v1/recordings/{recording}")
