"""kill -9 at random moments, on the server or on a worker, under a mixed load."""

import contextlib
import os
import random
import signal
import time

import pytest

from support.audit import assert_check_is_clean, stored_files
from support.load import Load
from support.product import Server
from support.serving import children, until


def kill_a_worker(load, draw, has_failed):
    workers = until(lambda: children(load.server) or has_failed())
    if not has_failed():
        load.worker_kills += 1
        with contextlib.suppress(ProcessLookupError):
            os.kill(draw.choice(workers), signal.SIGKILL)


@pytest.mark.parametrize("rounds", [12, pytest.param(200, marks=pytest.mark.slow)])
def test_kills_break_no_promise(tmp_path, rounds):
    seed = int(os.environ.get("EVENT_LSTM_SEED", rounds))
    draw = random.Random(seed)
    with Server(tmp_path / "data", "--workers", 2) as server:
        load = Load(server, users=3, clients=6, seed=seed)
        files = stored_files(server)
        for _ in range(rounds):
            answered = load.counts()["requests"]
            with load.running() as has_failed:
                # Counted in answers, so that a slow machine is killed no earlier in its work.
                moment = answered + draw.randrange(60)
                until(lambda at=moment: load.counts()["requests"] > at or has_failed())
                time.sleep(draw.uniform(0, 0.02))
                if draw.random() < 1 / 3:
                    kill_a_worker(load, draw, has_failed)
                else:
                    with load.server_killed():
                        assert_check_is_clean(server)
            load.assert_promises_kept()
            assert_check_is_clean(server)
        load.delete_all()
        until(lambda: stored_files(server) == files)
        assert_check_is_clean(server)
    counts = load.counts()
    print(f"{load.server_kills} kills of the server, {load.worker_kills} of workers:", dict(counts))
    assert all(counts[each] for each in ("retries", "uploads in parts", "jobs succeeded"))
