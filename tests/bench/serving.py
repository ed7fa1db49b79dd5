"""The HTTP service: a large upload, a small clip's round trip, and job status under load."""

import hashlib
import json
import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench.harness import Bench, Seconds, seconds, stored
from bench.inputs import write_looped
from bench.report import Row
from support.product import Server
from support.serving import read_job, start_endless

BLOCK_BYTES = 1 << 20
UPLOAD_TARGET = 1 / 3
UPLOAD_LENGTHS = 5  # of an input
CLIP_EVENTS, CLIP_LIMIT_MS = 5000, 50
STATUS_TARGET, STATUS_LIMIT_MS = 0.5, 25
CONNECTIONS, WORKERS = 64, 2


def write_and_sync(path: Path, blocks: Iterable[bytes]) -> Seconds:
    start = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        file.writelines(blocks)
        os.fsync(file.fileno())
    taken = Seconds(time.perf_counter() - start)
    path.unlink()
    return taken


def hashed_blocks(path: Path) -> Iterator[bytes]:
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
            yield block


def copy_hash_and_sync(path: Path) -> Seconds:
    return write_and_sync(path.with_suffix(".copy"), hashed_blocks(path))


def time_upload(server: Server, collection: str, path: Path) -> Seconds:
    """With curl, since Python's client would be the limit. The upload is deleted again."""
    url = f"{server.url}/v1/{collection}?name={path.name}"
    flags = ["-sS", "--fail-with-body", "--noproxy", "*", "--oauth2-bearer", server.token]
    start = time.perf_counter()
    answer = subprocess.check_output(["curl", *flags, "-X", "POST", "-T", path, url])
    taken = Seconds(time.perf_counter() - start)
    server.delete(f"/v1/{collection}/{json.loads(answer)['id']}")
    return taken


def upload(bench: Bench) -> Iterator[Row]:
    _, vga, hd = bench.inputs.recordings
    evt2, evt3 = bench.folder / "large-evt2.raw", bench.folder / "large-evt3.raw"
    write_looped(evt2, vga.evt2(vga.once), 2, UPLOAD_LENGTHS * vga.loops)
    hd.write_evt3(evt3, UPLOAD_LENGTHS * hd.loops)
    for kind, recording, path in ("EVT2", vga, evt2), ("EVT3", hd, evt3):
        ours = partial(time_upload, bench.server, "recordings", path)
        times = bench.median_seconds(ours, partial(copy_hash_and_sync, path), rounds=3, budget_s=4)
        megabytes = path.stat().st_size / 1e6
        rate, peer_rate = (megabytes / taken_s for taken_s in times)
        what, peer, note = f"upload {kind}", "copy, hash and sync", f"{megabytes:,.0f} MB"
        yield Row(what, recording.name, "MB/s", rate, peer, peer_rate, UPLOAD_TARGET, note)
        path.unlink()


def small_clip(bench: Bench) -> Iterator[Row]:
    server, small = bench.server, bench.inputs.recordings[0]

    def round_trip(clip: bytes) -> None:
        spec = {"type": "encode", "recordings": [server.upload(clip)["id"]]}
        job = server.post("/v1/jobs", json=spec, headers={"Prefer": "wait=60"}).json()
        assert job["result"]["events"] == CLIP_EVENTS, job
        assert len(server.get(job["artifacts"][0]["url"]).content) == job["artifacts"][0]["bytes"]

    # No two are alike, so the server has nothing that it could reuse.
    clips = (small.evt2(small.once[n : n + CLIP_EVENTS]) for n in range(len(small.once)))
    [taken_s] = bench.median_seconds(
        lambda: seconds(partial(round_trip, next(clips))), rounds=51, budget_s=5
    )
    what, case = "upload, encode, download", f"{CLIP_EVENTS:,} events of {small.name}"
    yield Row(what, case, "ms", 1e3 * taken_s, "the limit", CLIP_LIMIT_MS, 1, "median")


def wrk(server: Server, path: str, duration_s: int) -> tuple[float, float]:
    """Thousands of requests a second, and the 99th percentile of their latency in ms."""
    flags = ["-t1", f"-c{CONNECTIONS}", f"-d{duration_s}s", "--latency"]
    header = f"Authorization: Bearer {server.token}"
    text = subprocess.check_output(["wrk", *flags, "-H", header, server.url + path], text=True)
    found = re.search(r"99%\s+([\d.]+)(us|ms|s).*Requests/sec:\s+([\d.]+)", text, re.DOTALL)
    assert found, text
    assert not re.search("Non-2xx|Socket errors", text), text
    return float(found[3]) / 1e3, float(found[1]) * {"us": 1e-3, "ms": 1, "s": 1e3}[found[2]]


def status(bench: Bench) -> Iterator[Row]:
    server, duration_s = bench.server, 1 if bench.quick else 4
    recording = stored(server, bench.inputs.recordings[0])
    with ExitStack() as cleanup:
        jobs = []
        for _ in range(WORKERS):
            jobs.append(job := start_endless(server, recording))
            cleanup.callback(server.wait, job, "cancelled")
            cleanup.callback(server.post, f"/v1/jobs/{job['id']}/cancel")
        rate, p99_ms = wrk(server, f"/v1/jobs/{job['id']}", duration_s)
        health_rate, health_p99_ms = wrk(server, "/healthz", duration_s)
        assert all(read_job(server, job)["status"] == "running" for job in jobs)
    what, case = "job status", f"{CONNECTIONS} connections, {WORKERS} jobs training"
    yield Row(what, case, "k requests/s", rate, "`/healthz`", health_rate, STATUS_TARGET)
    note = f"`/healthz` {health_p99_ms:.1f}"
    yield Row(f"{what}, p99", case, "ms", p99_ms, "the limit", STATUS_LIMIT_MS, 1, note)
