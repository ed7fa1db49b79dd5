"""A long mixed load leaves the server's memory, threads and open files as they were."""

import os
import re
import statistics
import time
from pathlib import Path

import pytest

from support.audit import assert_check_is_clean, stored_files
from support.load import Load
from support.serving import until

SECONDS = float(os.environ.get("EVENT_LSTM_SOAK_SECONDS", 600))
PHASES = 5
# Caches and the allocator's arenas fill during these.
WARM_UP_PHASES = 2


def usage(server):
    process = Path(f"/proc/{server.process.pid}")
    status = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
    return {
        "MiB": int(status["VmRSS"]) / 1024,
        "threads": int(status["Threads"]),
        "files": len(os.listdir(process / "fd")),
    }


def median_usage_under(load, seconds):
    samples, end = [], time.monotonic() + seconds
    with load.running() as has_failed:
        while time.monotonic() < end and not has_failed():
            time.sleep(0.2)
            samples.append(usage(load.server))
    return {name: statistics.median(each[name] for each in samples) for name in samples[0]}


def usage_at_rest(server):
    """Closed connections take a moment to leave."""
    samples = []
    for _ in range(20):
        time.sleep(0.05)
        samples.append(usage(server))
    return {name: min(each[name] for each in samples) for name in samples[0]}


def describe(figures):
    return ", ".join(f"{value:.4g} {name}" for name, value in figures.items())


@pytest.mark.slow
def test_a_long_load_leaves_the_server_as_it_was(own_server):
    load = Load(own_server, users=8, clients=64)
    files, busy, resting = stored_files(own_server), [], []
    for phase in range(PHASES):
        busy.append(median_usage_under(load, SECONDS / PHASES))
        load.assert_promises_kept()
        load.delete_all()
        resting.append(usage_at_rest(own_server))
        print(f"phase {phase + 1}: {describe(busy[-1])}; then at rest {describe(resting[-1])}")
    print(dict(load.counts()))
    warm = WARM_UP_PHASES - 1
    for name in ("MiB", "threads", "files"):
        assert busy[-1][name] <= 1.25 * busy[warm][name], name
    assert resting[-1]["MiB"] <= resting[warm]["MiB"] + 8
    assert resting[-1]["threads"] <= resting[warm]["threads"]
    # A reader of the database is opened at its first use, with two files, and there are 16.
    assert resting[-1]["files"] <= resting[warm]["files"] + 2 * 16
    until(lambda: stored_files(own_server) == files)
    assert_check_is_clean(own_server)
