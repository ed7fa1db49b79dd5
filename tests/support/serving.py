"""What the queue and recovery tests share: small inputs, and a view of a server from outside."""

import contextlib
import random
import time
from pathlib import Path

# A training job that runs until it is stopped.
ENDLESS = {"type": "train", "epochs": 100_000, "patience": 0}


def clip(seed=0, events=2000):
    """A text recording; each seed gives another."""
    draw = random.Random(seed).randrange
    rows = (f"{100 * i},{draw(16)},{draw(12)},{draw(2)}\n" for i in range(events))
    return ("t_us,x,y,p\n" + "".join(rows)).encode()


def quick(recording):
    """The spec of a job that ends at once."""
    return {"type": "train", "recordings": [recording], "epochs": 1}


def until(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value


def read_job(server, job):
    return server.get(f"/v1/jobs/{job['id']}").json()


def start_endless(server, recording, **fields):
    """Submits an endless job, and returns it once it has finished an epoch."""
    job = server.submit(**ENDLESS, recordings=[recording], **fields)
    until(lambda: "validation_loss" in read_job(server, job)["progress"])
    return read_job(server, job)


def listed(server, collection, **query):
    """The ids on the first page."""
    return [item["id"] for item in server.get(f"/v1/{collection}", params=query).json()["items"]]


def children(server):
    """The ids of the server's child processes."""
    found = []
    for thread in Path(f"/proc/{server.process.pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += map(int, (thread / "children").read_text().split())
    return found


def blobs(server):
    return {path.name for path in (server.data / "files" / "blobs").iterdir()}


def scratch(server):
    return list((server.data / "files" / "scratch").iterdir())
