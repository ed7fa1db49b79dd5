"""The limits on a job: each fails it at once, names its flag, and leaves nothing."""

import os
import re
import resource
import signal
import struct
from pathlib import Path

import pytest

from support.jobs import scattered, store
from support.product import BINARY, Server
from support.serving import ENDLESS, blobs, children, clip, quick, scratch, start_endless, until

limits_memory = pytest.mark.skipif(
    bool(re.search(rb"__[at]san_init", BINARY.read_bytes())),
    reason="sanitizer builds run without the limit on memory",
)


def failure(server, job, code):
    error = server.wait(job, "failed")["error"]
    assert error["code"] == code, error
    assert (scratch(server), children(server)) == ([], [])
    assert "queued again" not in server.log.read_text()
    return error["detail"]


@limits_memory
def test_memory(tmp_path):
    with Server(tmp_path / "data", "--job-memory-bytes", 1 << 26) as server:
        recording = server.upload(clip())["id"]
        job = server.submit(**quick(recording), layers=[256] * 8)
        detail = failure(server, job, "limit_exceeded")
        assert f"{1 << 26} bytes of memory" in detail
        assert "--job-memory-bytes" in detail
        server.run_job(**quick(recording))


@limits_memory
def test_by_default_a_job_cannot_take_all_memory(own_server):
    start_endless(own_server, own_server.upload(clip())["id"])
    (worker,) = children(own_server)
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < resource.prlimit(worker, resource.RLIMIT_DATA)[0] < installed


@pytest.mark.parametrize("hangs", [False, True])
def test_time(tmp_path, hangs):
    with Server(tmp_path / "data", "--job-seconds", 1) as server:
        job = server.submit(**ENDLESS, recordings=[server.upload(clip())["id"]])
        if hangs:
            (worker,) = until(lambda: children(server))
            # Until the worker has left vfork(), stopping it would stop the server's thread too.
            until(lambda: b"\0task\0" in Path(f"/proc/{worker}/cmdline").read_bytes())
            os.kill(worker, signal.SIGSTOP)
        detail = failure(server, job, "limit_exceeded")
        assert "1 s" in detail
        assert "--job-seconds" in detail


def test_time_counts_over_tries(own_server):
    job = start_endless(own_server, own_server.upload(clip())["id"])
    spent = scratch(own_server)[0] / "kept-seconds"
    until(lambda: struct.unpack("d", spent.read_bytes() or bytes(8))[0] > 1)
    own_server.kill()
    own_server.flags += ["--job-seconds", "1"]
    own_server.start()
    assert "--job-seconds" in failure(own_server, job, "limit_exceeded")
    assert "epoch" not in own_server.wait(job, "failed")["progress"]


@pytest.mark.parametrize(
    "spec", [{**ENDLESS, "layers": [256, 1]}, {"type": "encode", "window": {"events": 20}}]
)
def test_quota(tmp_path, spec):
    with Server(tmp_path / "data", "--quota-bytes", 600_000) as server:
        recording = store(server, scattered(20_000))
        before, room = blobs(server), 600_000 - server.get("/v1/me").json()["stored_bytes"]
        spec = {**spec, "recordings": [recording]}
        detail = failure(server, server.submit(**spec), "quota_exceeded")
        assert f"{room} bytes left" in detail
        assert "--quota-bytes" in detail
        assert blobs(server) == before
        server.run_job(type="encode", recordings=[recording])


def test_a_checkpoint_does_not_count_towards_the_quota(tmp_path):
    with Server(tmp_path / "data", "--quota-bytes", 150_000) as server:
        job = start_endless(server, server.upload(clip())["id"])
        assert len(server.get(f"/v1/jobs/{job['id']}/checkpoint").content) > 110_000
