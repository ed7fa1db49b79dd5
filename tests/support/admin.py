"""What the tests of the admin's commands share."""

import contextlib
import itertools
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

from support import archives
from support.product import run
from support.serving import clip, quick, until


def query(data, sql, *values):
    """Runs one statement on a data folder's database, and returns its rows."""
    path = data / "catalogue" / "catalogue.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(sql, values).fetchall()


def blob_of(data, table, column="blob"):
    """The id and the file of a table's newest object."""
    ((id_, name),) = query(data, f"SELECT id, {column} FROM {table} ORDER BY seq DESC LIMIT 1")
    return id_, data / "files" / "blobs" / name


def contents(folder):
    """Every path under the folder, with a file's bytes."""
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def check(data, expect=0):
    """The lines that `check` prints."""
    return run("check", "--data", data, expect=expect).stdout.splitlines()


def fill(server):
    """Stores an object of each kind. No file of the newest of a kind is another's too."""
    recording = server.upload(clip())["id"]
    folder = archives.tar({f"{name}/{n}.csv": clip(n, 300) for n, name in enumerate("aab")})
    server.post("/v1/datasets", 201, data=folder)
    trained = server.run_job(**quick(recording))
    server.post("/v1/models", 201, data=server.get(trained["artifacts"][0]["url"]).content)
    server.run_job(type="encode", recordings=[recording])


@contextlib.contextmanager
def churn(server):
    """Uploads, runs jobs and deletes on three threads. Gives a list that grows with each round."""
    stop, rounds, seeds = threading.Event(), [], itertools.count(1)

    def client(with_jobs):
        while not stop.is_set():
            recording = server.upload(clip(next(seeds), 200))["id"]
            if with_jobs:
                job = server.run_job(type="encode", recordings=[recording])
                server.delete(f"/v1/jobs/{job['id']}")
            server.delete(f"/v1/recordings/{recording}")
            rounds.append(recording)

    with ThreadPoolExecutor() as threads:
        clients = [threads.submit(client, with_jobs) for with_jobs in (True, False, False)]
        try:
            until(lambda: rounds or any(each.done() for each in clients))
            yield rounds
        finally:
            stop.set()
    for each in clients:
        each.result()
