"""A real Slurm cluster of two nodes, which shares nothing with the machine's own Slurm.

The daemons listen on the loopback of a private network namespace. Slurm's commands reach them
through wrappers in `Cluster.bin`, so a server and its clients stay outside, as in other tests.
"""

import os
import pwd
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from support.product import Server

NODES = ("node1", "node2")
COMMANDS = ("sacct", "sbatch", "scancel", "scontrol", "sdiag", "sinfo", "squeue", "srun")
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
IS_ROOT = os.geteuid() == 0
# Root stays out of a user namespace, which would forbid the setgroups() that slurmd calls as root.
AS_OWNER = [] if IS_ROOT else ["--map-current-user"]

# glibc resolves no IPv4 address for Slurm while 127.0.0.1 is the only one.
NETWORK = """hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo &&
echo ready && exec cat"""

# The first process of a daemon's pid namespace. It ends with the daemon, or when its input closes,
# as it does if the tests are killed. The kernel then kills whatever is left in the namespace.
INIT = """exec 3<&0; trap exit TERM
{ cat <&3; kill $$; } &
"$@" 3<&- & wait $!"""

SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
# cred_expire is also how long a requeued job waits, by default two minutes.
AuthInfo=socket={folder}/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
MailProg=/bin/true
MpiDefault=none

# Without cgroups, which are the machine's. A job's memory is polled instead.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill

SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1024
SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0,bf_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
MessageTimeout=5
ReturnToService=2
{extra}

SlurmdParameters=config_overrides
NodeName=DEFAULT CPUs=4 RealMemory=65536
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class Cluster:
    """Keeps its configuration, keys, state and logs in `folder`. `settings` join slurm.conf."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.settings = settings
        self.bin = self.folder / "bin"
        self.config = self.folder / "slurm.conf"
        self.env = {"PATH": f"{self.bin}:{os.environ['PATH']}"}
        self.network = None
        self.daemons = {}

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in list(self.daemons):
            self._kill(name)
        if self.network:
            self.network.communicate()

    def server(self, data, *flags, env=None):
        """A Server, not yet started, whose Slurm commands reach this cluster."""
        return Server(data, *flags, env={**self.env, **(env or {})})

    def run(self, command, *args, expect=0):
        """Runs one of Slurm's commands, and returns what it printed."""
        done = subprocess.run(
            [*self._inside(), shutil.which(command, path=PATH), *map(str, args)],
            capture_output=True,
            text=True,
            timeout=120,
            cwd=self.folder,
            env={"PATH": PATH},
            check=False,
        )
        assert expect in (None, done.returncode), f"exit code {done.returncode}: {done.stderr}"
        return done.stdout.strip()

    def submit(self, script, *flags):
        """Submits a line of shell, and returns the job's id."""
        return self.run("sbatch", "--parsable", *flags, "--wrap", script)

    def jobs(self, field="State"):
        """That field of squeue for each job, ended ones too, by id such as "7" or "7_0"."""
        rows = self.run("squeue", "-hr", "--states=all", f"--Format=JobArrayID:40,{field}:1000")
        return {row[:40].strip(): row[40:].strip() for row in rows.splitlines()}

    def calls(self):
        """The name of each command that servers have run since the last reset()."""
        return (self.folder / "calls").read_text().split()

    def processes(self, name):
        """The command lines of all that runs on a node, by the pid that the tests can signal."""
        found, parents = {}, [self.daemons[name].pid]
        for parent in parents:
            try:
                found[parent] = Path(f"/proc/{parent}/cmdline").read_text().split("\0")[:-1]
                for children in Path(f"/proc/{parent}/task").glob("*/children"):
                    parents += map(int, children.read_text().split())
            except (FileNotFoundError, ProcessLookupError):
                pass
        return found

    def node_down(self, node):
        """Cuts a node's power, and spares the controller the minutes that it takes to notice."""
        self._kill(node)
        self.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=Not responding")

    def node_up(self, node):
        self._start_node(node)
        self._resume(node)

    def stop_controller(self):
        """Stops slurmctld, which saves its state. Jobs run on, and commands fail."""
        self.run("scontrol", "shutdown", "slurmctld")
        self.daemons["slurmctld"].wait(timeout=60)
        self._kill("slurmctld")

    def start_controller(self):
        self._spawn("slurmctld", "slurmctld", "-D")
        self.wait_until(lambda: "is UP" in self.run("scontrol", "ping", expect=None))

    def reset(self):
        """Undoes what a test left: no job is waiting or running, and both nodes are idle."""
        if "slurmctld" not in self.daemons:
            self.start_controller()
        for node in NODES:
            if node not in self.daemons:
                self._start_node(node)
        self.run("scancel", "--me")
        for node in NODES:
            self._resume(node)
        self.wait_until(lambda: not self.run("squeue", "-h"))
        self.run("scontrol", "update", "PartitionName=main", "State=UP")
        (self.folder / "calls").write_text("")

    def wait_until(self, condition, seconds=120):
        """Returns the first true value of `condition()`. Fails with the daemons' logs."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            ended = [name for name, daemon in self.daemons.items() if daemon.poll() is not None]
            assert not ended, f"{ended} ended\n{self.logs()}"
            assert time.monotonic() < deadline, f"waited {seconds} s in vain\n{self.logs()}"
            time.sleep(0.05)
        return value

    def logs(self):
        logs = sorted(self.folder.glob("*.log"))
        return "\n".join(f"--- {log}\n{log.read_text()[-3000:]}" for log in logs)

    def _start(self):
        self._make_network()
        self._write_files()
        self._spawn(
            "munged",
            *("munged", "--foreground", "--force"),  # It would refuse a folder that is private.
            *(f"--{name}-file={self.folder}/munge.{name}" for name in ("key", "pid", "seed")),
            f"--socket={self.folder}/munge.socket",
        )
        self.wait_until((self.folder / "munge.socket").exists)
        self.reset()

    def _make_network(self):
        keep_rights = [] if IS_ROOT else ["--keep-caps"]
        self.network = subprocess.Popen(
            ["unshare", *AS_OWNER, *keep_rights, "--net", "--uts", "sh", "-c", NETWORK],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={"PATH": PATH},
        )
        said = self.network.stdout.readline()
        assert said == "ready\n", f"The cluster needs root or user namespaces: {said}"

    def _write_files(self):
        self.bin.mkdir(parents=True)
        user = pwd.getpwuid(os.geteuid()).pw_name
        extra = "\n".join(f"{name}={value}" for name, value in self.settings.items())
        self.config.write_text(SETTINGS.format(folder=self.folder, user=user, extra=extra))
        # The plugin for version 2 would ask the machine's systemd for a scope. This one lies idle.
        (self.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (self.folder / "munge.key").touch(0o600)
        (self.folder / "munge.key").write_bytes(os.urandom(128))
        calls = shlex.quote(str(self.folder / "calls"))
        for command in COMMANDS:
            program = shutil.which(command, path=PATH)
            assert program, f"There is no {command}. `make test-cluster` installs it."
            inside = shlex.join([*self._inside(), program])
            wrapper = self.bin / command
            wrapper.write_text(f'#!/bin/sh\necho {command} >>{calls}\nexec {inside} "$@"\n')
            wrapper.chmod(0o755)

    def _inside(self):
        """What to put before a command, to run it in the cluster's network."""
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        enter = [shutil.which("nsenter", path=PATH), f"--target={self.network.pid}", *user]
        return [*enter, "--net", "--uts", "/usr/bin/env", f"SLURM_CONF={self.config}"]

    def _spawn(self, name, *command):
        assert name not in self.daemons, f"{name} is running"
        contain = ["unshare", *AS_OWNER, "--pid", "--kill-child", "--mount-proc"]
        with (self.folder / f"{name}.log").open("ab") as log:
            self.daemons[name] = subprocess.Popen(
                [*self._inside(), *contain, "sh", "-c", INIT, "init", *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={"PATH": PATH},
                start_new_session=True,
            )

    def _kill(self, name):
        self.daemons.pop(name).communicate(timeout=60)

    def _start_node(self, node):
        # As after a reboot, nothing is left of its jobs.
        shutil.rmtree(self.folder / node, ignore_errors=True)
        (self.folder / node).mkdir()
        self._spawn(node, "slurmd", "-D", "-N", node)

    def _resume(self, node):
        def is_up():
            state = self.run("sinfo", "-h", "-p", "main", "-n", node, "-o", "%T")
            if state.startswith(("down", "drain")):
                self.run("scontrol", "update", f"NodeName={node}", "State=RESUME", expect=None)
            return state in ("idle", "mixed", "allocated")

        self.wait_until(is_up)
