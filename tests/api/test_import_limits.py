"""The limits on the process that reads an upload: each is a 422, and the server carries on."""

import os
import re
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import writers
from support.archives import slow_archive
from support.product import BINARY, Server, run
from support.serving import blobs, children, clip, scratch, until
from support.wire import problem


def check_recovered(server, before):
    assert (blobs(server), scratch(server), children(server)) == (before, [], [])
    server.upload(clip())


def refusal(tmp_path, flag, value, path, body):
    with Server(tmp_path / "data", flag, value) as server:
        before = blobs(server)
        detail = problem(server.post(path, data=body), 422, "limit_exceeded")
        assert flag in detail
        assert str(value) in detail
        check_recovered(server, before)
    return detail


def test_cpu_time(tmp_path):
    assert "CPU" in refusal(tmp_path, "--import-cpu-seconds", 1, "/v1/datasets", slow_archive())


def test_output(tmp_path):
    file = writers.dat(writers.random_events(200_000), 64, 48)
    assert "output" in refusal(tmp_path, "--import-output-bytes", 1 << 20, "/v1/recordings", file)


def test_memory(tmp_path):
    if re.search(rb"__[at]san_init", BINARY.read_bytes()):
        pytest.skip("sanitizer builds run without the limit on memory")
    file = writers.dat(writers.random_events(1_500_000)[::-1], 64, 48)
    path = "/v1/recordings?time_order=sort"
    assert "memory" in refusal(tmp_path, "--import-memory-bytes", 1 << 24, path, file)


@pytest.mark.parametrize(
    ("sent", "code", "cause"),
    [
        (signal.SIGSTOP, "limit_exceeded", "1 s without progress"),
        (signal.SIGQUIT, "unreadable_file", "signal 3"),
    ],
)
def test_a_reader_that_hangs_or_crashes(tmp_path, sent, code, cause):
    with (
        Server(tmp_path / "d", "--import-stall-seconds", 1) as server,
        ThreadPoolExecutor() as pool,
    ):
        before = blobs(server)
        answer = pool.submit(server.post, "/v1/datasets", data=slow_archive())
        (reader,) = until(lambda: children(server))
        until(lambda: 60 <= resource.prlimit(reader, resource.RLIMIT_CPU)[0] < 70)
        assert resource.prlimit(reader, resource.RLIMIT_CORE)[0] == 0
        os.kill(reader, sent)
        assert cause in problem(answer.result(), 422, code)
        check_recovered(server, before)


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:70000"])
def test_a_bad_address_leaves_no_data_folder(tmp_path, address):
    assert (
        "--listen" in run("serve", "--listen", address, "--data", tmp_path / "d", expect=2).stderr
    )
    assert not (tmp_path / "d").exists()
