"""Clients that put a mixed load on a server, and remember all that it has promised them."""

import collections
import contextlib
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import requests

from support.audit import assert_whole, upload_bodies, visible
from support.product import run
from support.serving import clip

SPECS = (
    {"type": "train", "epochs": 60, "patience": 0},
    {"type": "encode", "window": {"events": 100}},
)
TUS = {"Tus-Resumable": "1.0.0"}
MAX_OBJECTS = 6  # of one client, so that a long run keeps deleting


class Client:
    """One script of one user. Like a careful one, it repeats a request that got no answer."""

    def __init__(self, load, user, token, name):
        self.load, self.user, self.name = load, user, name
        self.random = random.Random(f"{load.seed} {name}")
        self.names = (f"{name}-{number}" for number in itertools.count())
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.headers["Authorization"] = f"Bearer {token}"
        self.objects = {}  # as they were acknowledged, by path
        self.cancelled = set()
        self.counts = collections.Counter()

    def attempt(self, method, path, **options):
        """None if the server died before it had answered."""
        assert self.load.serving.wait(120)
        kills = self.load.server_kills
        try:
            answer = self.session.request(
                method, self.load.server.url + path, timeout=600, **options
            )
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            if self.load.serving.is_set() and self.load.server_kills == kills:
                raise
            self.counts["retries"] += 1
            return None
        self.counts["requests"] += 1
        return answer

    def request(self, method, path, *statuses, if_repeated=(), **options):
        while (answer := self.attempt(method, path, **options)) is None:
            statuses += if_repeated
        assert answer.status_code in statuses, (method, path, answer.status_code, answer.text)
        return answer

    def get(self, path, **options):
        return self.request("GET", path, 200, **options)

    def paths(self, *collections):
        return [path for path in self.objects if path.split("/")[2] in collections]

    def create(self, collection, name, **options):
        path, headers = f"/v1/{collection}", {"Idempotency-Key": name}
        answer = self.request("POST", path, 201, 202, 422, headers=headers, **options)
        if answer.status_code == 422:
            assert "signal 9" in answer.json()["detail"], answer.text  # its reader was killed
            return
        self.objects[f"{path}/{answer.json()['id']}"] = answer.json()
        self.counts[collection] += 1

    def upload(self, collection=None):
        collection = collection or self.random.choice(list(self.load.bodies))
        name = next(self.names)
        self.create(collection, name, params={"name": name}, data=self.load.bodies[collection])

    def upload_in_parts(self):
        name, body, offset = next(self.names), self.load.bodies["recordings"], 0
        headers = TUS | {"Upload-Length": str(len(body)), "Idempotency-Key": f"{name}-parts"}
        location = self.request("POST", "/v1/uploads", 201, headers=headers).headers["Location"]
        upload = location.rpartition("/")[2]
        path = f"/v1/uploads/{upload}"
        headers = TUS | {"Content-Type": "application/offset+octet-stream"}
        while offset < len(body):
            part = body[offset : offset + self.random.randrange(1, len(body))]
            headers["Upload-Offset"] = str(offset)
            answer = self.attempt("PATCH", path, headers=headers, data=part)
            if answer is None:
                answer = self.request("HEAD", path, 200, 204, headers=TUS)
            assert answer.ok, answer.text
            assert offset <= int(answer.headers["Upload-Offset"]) <= offset + len(part)
            offset = int(answer.headers["Upload-Offset"])
        self.create("recordings", name, params={"name": name, "upload": upload})
        self.request("DELETE", path, 204, 404, 410, headers=TUS)
        self.counts["uploads in parts"] += 1

    def submit(self):
        if not (recordings := self.paths("recordings")):
            self.upload("recordings")
            return
        name, recording = next(self.names), self.objects[self.random.choice(recordings)]
        spec = self.random.choice(SPECS) | {"name": name, "recordings": [recording["id"]]}
        self.create("jobs", name, json=spec)

    def cancel(self):
        for path in self.paths("jobs")[-1:]:
            if self.request("POST", f"{path}/cancel", 200, 409).ok:
                self.cancelled.add(path)
                self.counts["cancels"] += 1

    def read(self):
        if self.objects:
            path = self.random.choice(list(self.objects))
            self.load.assert_right(self, path, self.get(path, headers={"Prefer": "wait=1"}).json())

    def delete(self, path=None):
        """Leaves what an unfinished job needs, and the job too, so that it has to finish."""
        path = path or self.random.choice(list(self.objects))
        if path in self.paths("jobs"):
            job = self.get(path).json()
            if job["status"] in ("queued", "running"):
                return
            self.load.assert_right(self, path, job)
            self.counts[f"jobs {job['status']}"] += 1
            if model := (job["result"] or {}).get("model"):
                self.request("DELETE", f"/v1/models/{model}", 204, if_repeated=(404,))
        if self.request("DELETE", path, 204, 409, if_repeated=(404,)).status_code != 409:
            del self.objects[path]
            self.counts["deletes"] += 1

    def work(self, stop):
        steps = {self.upload: 4, self.upload_in_parts: 2, self.submit: 4, self.cancel: 1}
        steps[self.read] = 1
        while not stop.is_set():
            if len(self.objects) >= MAX_OBJECTS:
                self.delete()
            if len(self.objects) >= MAX_OBJECTS:
                self.read()
            else:
                self.random.choices(list(steps), steps.values())[0]()

    def delete_all(self):
        for path in self.paths("jobs") + self.paths("models", "datasets", "recordings"):
            while self.get(path, headers={"Prefer": "wait=60"}).json().get("status") in (
                "queued",
                "running",
            ):
                pass
            self.delete(path)
        assert not self.objects


class Load:
    def __init__(self, server, users, clients, seed=0):
        self.server, self.seed = server, seed
        self.serving, self.server_kills, self.worker_kills = threading.Event(), 0, 0
        self.serving.set()
        self.bodies = upload_bodies(server) | {"recordings": clip(events=4000)}
        self.results = {}  # the arrays of each type of job, from a run that nothing disturbed
        recording = server.upload(self.bodies["recordings"])["id"]
        for spec in SPECS:
            job = server.run_job(**spec, recordings=[recording])
            self.assert_right(server, f"/v1/jobs/{job['id']}", job)
        names = [f"user{number}" for number in range(users)]
        tokens = [run("token", "create", n, "--data", server.data).stdout.strip() for n in names]
        self.clients = [
            Client(self, names[number % users], tokens[number % users], f"client{number}")
            for number in range(clients)
        ]

    def assert_right(self, client, path, item):
        assert_whole(client, path, item)
        if not path.startswith("/v1/jobs/"):
            return
        if path in getattr(client, "cancelled", ()):
            assert item["status"] == "cancelled", item
        if item["status"] == "failed":
            assert self.worker_kills >= 3, item
            assert item["error"]["code"] == "worker_crashed", item
        for artifact in item["artifacts"]:
            arrays = assert_whole(client, f"/v1/artifacts/{artifact['id']}", artifact)
            arrays.pop("clip_names", None)
            np.testing.assert_equal(arrays, self.results.setdefault(item["type"], arrays))

    @contextlib.contextmanager
    def running(self):
        """On leaving, each client finishes its step, with any retries."""
        stop = threading.Event()
        with ThreadPoolExecutor(len(self.clients)) as threads:
            working = [threads.submit(client.work, stop) for client in self.clients]
            try:
                yield lambda: any(each.done() for each in working)
            finally:
                stop.set()
        for each in working:
            each.result()

    @contextlib.contextmanager
    def server_killed(self):
        self.serving.clear()
        self.server_kills += 1
        self.server.kill()
        try:
            yield
        finally:
            self.server.start()
            self.serving.set()

    def assert_promises_kept(self):
        """Each user has just what was acknowledged and not deleted, once, and its products."""
        for user in {client.user for client in self.clients}:
            clients = [client for client in self.clients if client.user == user]
            shown = visible(clients[0])
            jobs = {item["id"] for path, item in shown.items() if path.startswith("/v1/jobs/")}
            made = {path for path, item in shown.items() if item.get("job") not in jobs}
            assert made == {path for client in clients for path in client.objects}
            for client in clients:
                for path, acknowledged in client.objects.items():
                    assert shown[path] == acknowledged or path.startswith("/v1/jobs/")
                    self.assert_right(client, path, shown[path])

    def counts(self):
        return sum((client.counts for client in self.clients), collections.Counter())

    def delete_all(self):
        for client in self.clients:
            client.delete_all()
            client.session.close()
        self.assert_promises_kept()
