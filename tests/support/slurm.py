"""What the tests of `--executor slurm` share, and stand-ins for sbatch, squeue and scancel.

The stand-ins only keep a queue. The test plays the cluster: it runs a job's real batch script when
it likes, and says how the job ended.
"""

import contextlib
import os
import shlex
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

from support import jobs
from support.product import Server
from support.serving import read_job, until

# Every job goes to the cluster, and nothing waits long.
EAGER = ("--executor", "slurm", "--slurm-min-core-seconds", 0, "--slurm-cpus", 1, "--threads", 1)

# The file COMMAND.before or COMMAND.after is shell that the command runs at that point.
PRELUDE = """#!/bin/sh
cd {folder} || exit
me=${{0##*/}} words=$*
hook() {{ [ ! -e "$me.$1" ] || . "./$me.$1"; }}
echo "$me" >>calls
hook before
"""
SCRIPTS = {
    "sbatch": """
indexes=N/A
for word; do
    case $word in
    --test-only) printf '%s\\0' "$@" >trial; exit ;;
    --job-name=*) name=${word#*=} ;;
    --array=*) indexes=$(echo "${word#*=}" | tr , ' ') ;;
    --*) ;;
    *) : "${script:=$word}" ;;
    esac
done
id=100
until mkdir "job$id" 2>/dev/null; do id=$((id + 1)); done
cp "$script" "job$id/script" # as Slurm does, so that the server may write it again
env -0 >"job$id/environment"
printf '%s\\0' "$@" >"job$id/words"
for index in $indexes; do echo "$name|$id|$index|PENDING||Resources"; done >"job$id/new"
mv "job$id/new" "job$id/rows"
hook after
echo "$id"
""",
    "squeue": """
echo 'an | odd name|7|N/A|RUNNING|node9|None'
cat job*/rows 2>/dev/null || true
""",
    "scancel": """
sed -i 's/|PENDING|/|CANCELLED|/; s/|RUNNING|/|CANCELLED|/' "job$2/rows"
""",
}
UNREACHABLE = (
    'echo "$me: error: Unable to contact slurm controller (connect failure)" >&2; exit 1\n'
)


class Submitted(NamedTuple):
    id: int
    options: dict
    script: list
    environment: dict


class StandIn:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir()
        self.processes = []
        (self.folder / "calls").touch()
        for name, script in SCRIPTS.items():
            path = self.folder / name
            path.write_text(PRELUDE.format(folder=shlex.quote(str(self.folder))) + script)
            path.chmod(0o755)
        self.env = {"PATH": f"{self.folder}:{os.environ['PATH']}"}

    def close(self):
        for process in self.processes:
            self.kill(process)

    def server(self, data, *flags, env=None, poll=0.1, settle=0.1):
        timing = ("--slurm-poll-seconds", poll, "--slurm-settle-seconds", settle)
        return Server(data, *EAGER, *timing, *flags, env={**self.env, **(env or {})})

    @contextlib.contextmanager
    def hook(self, name, script):
        self._write(self.folder / name, script)
        yield
        (self.folder / name).unlink()

    def calls(self, command):
        return (self.folder / "calls").read_text().split().count(command)

    def await_polls(self, count=3):
        wanted = self.calls("squeue") + count
        until(lambda: self.calls("squeue") >= wanted)

    def count(self):
        """How many submissions it has taken."""
        return len(list(self.folder.glob("job*/words")))

    def submitted(self, number):
        """Waits for a submission. The first is number 0."""
        folder = self.folder / f"job{100 + number}"
        until((folder / "rows").exists)
        words = (folder / "words").read_text().split("\0")[:-1]
        variables = (folder / "environment").read_text().split("\0")[:-1]
        return Submitted(
            100 + number,
            dict(word.partition("=")[::2] for word in words if word.startswith("--")),
            [word for word in words if not word.startswith("--")],
            dict(variable.split("=", 1) for variable in variables),
        )

    def states(self, job):
        return [row.split("|")[3] for row in self._rows(job).read_text().splitlines()]

    def mark(self, job, state, index=None):
        rows = [row.split("|") for row in self._rows(job).read_text().splitlines()]
        for row in rows:
            if index is None or row[2] == str(index):
                row[3:] = [state, "node1", "None"]
        self._write(self._rows(job), "".join("|".join(row) + "\n" for row in rows))

    def forget(self, job):
        self._write(self._rows(job), "")

    def start(self, job, index=None, state="RUNNING"):
        if state:
            self.mark(job, state, index)
        env = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        env |= job.environment | ({} if index is None else {"SLURM_ARRAY_TASK_ID": str(index)})
        command = ["sh", self.folder / f"job{job.id}" / "script", *job.script[1:]]
        process = subprocess.Popen(command, env=env, cwd="/", start_new_session=True)
        self.processes.append(process)
        return process

    def run(self, job, index=None):
        """Runs it to its end."""
        code = self.start(job, index).wait()
        self.mark(job, "FAILED" if code else "COMPLETED", index)

    def kill(self, process):
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _rows(self, job):
        return self.folder / f"job{job.id}" / "rows"

    def _write(self, path, text):
        path.with_name("draft").write_text(text)
        path.with_name("draft").replace(path)


def await_place(server, job, **fields):
    """The job, once its `slurm` has those values."""

    def placed():
        now = read_job(server, job)
        return now["slurm"] and fields.items() <= now["slurm"].items() and now

    return until(placed)


def await_progress(server, job, field="epoch", above=0):
    """That field of the job's progress, once it is high enough."""

    def reached():
        value = read_job(server, job)["progress"].get(field, 0)
        return value > above and value

    return until(reached)


def encoding(server, clips):
    """The spec of an encode job over that many new recordings."""
    recordings = [
        jobs.store(server, jobs.scattered(1000 + 100 * seed, seed=seed), name=f"{seed}.aedat4")
        for seed in range(clips)
    ]
    return {"type": "encode", "recordings": recordings, "window": {"duration_us": 25_000}}


def run_locally(server, spec):
    """Restarts the server without Slurm, and returns the job as it runs there."""
    server.stop()
    server.flags = ["--threads", "1"]
    server.start()
    job = server.run_job(**spec)
    assert job["slurm"] is None
    return job
