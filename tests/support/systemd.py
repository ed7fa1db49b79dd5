"""Boots a chroot's own systemd, with a network and a control group of its own."""

import os
import shlex
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.debian import NAMESPACES, PATH, output_of
from support.installed import child_of, wait_for

# systemd-nspawn sees only the new group, a process 1 within it, and a /run of its own.
BOOT = f"""
echo $$ >"$1/cgroup.procs"
exec {shlex.join(NAMESPACES)} --mount-proc --cgroup sh -ec '
    mount -t tmpfs tmpfs /run
    umount --recursive /sys/fs/cgroup
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    systemd-nspawn --directory="$1" --boot --private-network --register=no --keep-unit \
        --machine=event-lstm-test --link-journal=no --console=read-only
    exit' sh "$2"
"""


def own_cgroup():
    mount = output_of("findmnt", "--types=cgroup2", "--first-only", "-no", "TARGET").strip()
    return Path(mount + Path("/proc/self/cgroup").read_text().split("0::")[-1].strip())


class Machine:
    def __init__(self, chroot, init):
        self.path = chroot.path
        self.init = init

    def run(self, script, expect=0):
        """Runs a script of bash as root, in root's home."""
        return output_of(
            *("nsenter", "--all", "--root", "--wd", f"--target={self.init}"),
            *("bash", "-euo", "pipefail", "-c", f"cd\n{script}"),
            expect=expect,
            env={"PATH": PATH, "HOME": "/root", "LANG": "C.UTF-8"},
        )


def find_init(process, log):
    assert process.poll() is None, log.read_text()
    try:
        init = child_of(child_of(child_of(process.pid)))
        return Path(f"/proc/{init}/root/run/systemd/private").exists() and init
    except (ValueError, FileNotFoundError, ProcessLookupError):  # helpers come and go at first
        return None


@contextmanager
def booted(chroot, log):
    group = own_cgroup() / f"event-lstm-test-{os.getpid()}"
    group.mkdir()
    with log.open("w") as out:
        command = ["sh", "-ec", BOOT, "sh", group, chroot.root]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
    try:
        machine = Machine(chroot, wait_for(lambda: find_init(process, log), log.read_text))
        machine.run("systemctl is-system-running --wait || true")
        yield machine
    finally:
        if process.poll() is None:
            os.kill(child_of(process.pid), signal.SIGKILL)  # and with it, all in its namespace
        process.wait()
        output_of("find", group, "-type", "d", "-delete")
