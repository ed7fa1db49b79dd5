"""Takes a long simulated recording through a server, and notes the time and memory of each step."""

import contextlib
import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from support.product import run
from support.serving import children


@dataclass
class Step:
    seconds: float = 0
    server_bytes: int = 0  # the peak of its anonymous memory
    child_bytes: int = 0  # that of its largest child


def _anonymous_bytes(pid):
    """0 for a process that has ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if found := re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return 1024 * int(found[1])
    return 0


@contextlib.contextmanager
def _watched(server):
    step, done = Step(), threading.Event()

    def watch():
        while not done.wait(0.01):
            step.server_bytes = max(step.server_bytes, _anonymous_bytes(server.process.pid))
            step.child_bytes = max([step.child_bytes, *map(_anonymous_bytes, children(server))])

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        yield step
    finally:
        step.seconds = time.perf_counter() - start
        done.set()
        watcher.join()


def long_run(server, folder, events, rounds=1):
    """The steps by name, each from its quickest round. Deletes all that it makes."""
    file = folder / "long.raw"
    run("simulate", "-o", file, "--events", events, "--background-speed", 400)
    try:
        runs = [_round(server, file, events) for _ in range(rounds)]
    finally:
        file.unlink()
    return {name: min((r[name] for r in runs), key=lambda step: step.seconds) for name in runs[0]}


def _round(server, file, events):
    steps = {}
    with contextlib.ExitStack() as cleanup:
        with _watched(server) as steps["import"]:
            recording = server.upload(file)
        path = f"/v1/recordings/{recording['id']}"
        cleanup.callback(server.delete, path)
        with _watched(server) as steps["encode"]:
            job = server.run_job(type="encode", recordings=[recording["id"]])
        cleanup.callback(server.delete, f"/v1/jobs/{job['id']}")
        with _watched(server) as steps["export"]:
            answer = server.get(f"{path}/events", expect=None, stream=True)
            exported_bytes = sum(map(len, answer.iter_content(1 << 20)))
    assert recording["events"] == job["result"]["events"] == events
    assert exported_bytes == int(answer.headers["Content-Length"]) > 13 * events
    return steps
