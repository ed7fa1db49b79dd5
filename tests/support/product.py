"""Runs the built program, as a command and as a server."""

import copy
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import requests

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("EVENT_LSTM_BINARY", ROOT / "build" / "event-lstm")).resolve()


def shared_folder():
    folder = os.environ.get("EVENT_LSTM_SHARED")
    return Path(folder) if folder and (Path(folder) / "recordings").is_dir() else None


def run(*args, expect=0, env=None, **options):
    """Runs a command to its end, and checks its exit code."""
    done = subprocess.run(
        [BINARY, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=600,
        env={**os.environ, **(env or {})},
        check=False,
        **options,
    )
    assert done.returncode == expect, f"exit code {done.returncode}: {done.stderr}"
    return done


class Server:
    """`event-lstm serve` on a free loopback port, with a client that holds the admin token."""

    def __init__(self, data, *flags, env=None):
        self.data = Path(data)
        self.flags = [str(flag) for flag in flags]
        self.env = {**os.environ, **(env or {})}
        self.log = self.data.with_name(self.data.name + ".log")
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--data", self.data, *self.flags]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.env)
        while not (found := re.search(r"listening on (https?://[\d.:]+)\W", self.log.read_text())):
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.005)
        self.url = found[1]
        self.session = requests.Session()
        self.session.trust_env = False
        if "--no-auth" not in self.flags:
            self.token = (self.data / "admin.token").read_text().strip()
            self.session.headers["Authorization"] = f"Bearer {self.token}"

    def stop(self):
        """Stops it cleanly. A sanitizer's report, the server's or a child's, fails here."""
        if self.process.returncode is None:
            self.session.close()
            self.process.send_signal(signal.SIGTERM)
            code = self.process.wait(timeout=60)
            log = self.log.read_text()
            assert code == 0, log[-8000:]
            assert not re.search(r"Sanitizer|runtime error", log), log[-8000:]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def holding(self, token):
        """Another client of this server, with that token or with none."""
        client = copy.copy(self)
        client.token = token
        client.session = requests.Session()
        client.session.trust_env = False
        client.session.headers["Authorization"] = token and f"Bearer {token}"
        return client

    def user(self, name, *flags):
        """A client with a new token of that user."""
        return self.holding(
            run("token", "create", name, *flags, "--data", self.data).stdout.strip()
        )

    def request(self, method, path, expect=None, **options):
        answer = self.session.request(method, self.url + path, timeout=600, **options)
        if expect is not None:
            assert answer.status_code == expect, f"{answer.status_code}: {answer.text[:2000]}"
        return answer

    def get(self, path, expect=200, **options):
        return self.request("GET", path, expect, **options)

    def post(self, path, expect=None, **options):
        return self.request("POST", path, expect, **options)

    def patch(self, path, expect=200, **options):
        return self.request("PATCH", path, expect, **options)

    def delete(self, path, expect=204, **options):
        return self.request("DELETE", path, expect, **options)

    def upload(self, file, expect=201, **query):
        """Uploads a path or bytes, and returns the recording, or the problem that was expected."""
        if isinstance(file, bytes):
            return self.post("/v1/recordings", expect, data=file, params=query).json()
        with Path(file).open("rb") as body:
            query = {"name": Path(file).name, **query}
            return self.post("/v1/recordings", expect, data=body, params=query).json()

    def submit(self, expect=202, **spec):
        return self.post("/v1/jobs", expect, json=spec).json()

    def wait(self, job, status="succeeded"):
        deadline = time.monotonic() + 600
        while job["status"] in ("queued", "running") and time.monotonic() < deadline:
            job = self.get(f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=60"}).json()
        assert job["status"] == status, job
        return job

    def run_job(self, status="succeeded", **spec):
        return self.wait(self.submit(**spec), status)

    def download(self, job, path):
        """Saves the job's first artifact."""
        Path(path).write_bytes(self.get(job["artifacts"][0]["url"]).content)
        return path
