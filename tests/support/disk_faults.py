"""Makes a server's disk fail, through the library in disk_faults.c."""

import contextlib
import ctypes
import mmap
import os
import subprocess
from pathlib import Path


class Plan(ctypes.Structure):
    _fields_ = (
        ("calls", ctypes.c_int64),
        ("first_failure", ctypes.c_int64),
        ("last_failure", ctypes.c_int64),
        ("error_number", ctypes.c_int64),
        ("capacity_bytes", ctypes.c_int64),
        ("folder", ctypes.c_char * 4096),
        ("failed_call", ctypes.c_char * 4096),
    )


class FaultyDisk:
    """A server with `env` meets the faults in `folder`, which is a new one under `parent`."""

    def __init__(self, parent):
        library, plan = parent / "disk_faults.so", parent / "plan"
        source = Path(__file__).with_suffix(".c")
        flags = ["-std=gnu23", "-D_GNU_SOURCE", "-shared", "-fPIC"]
        subprocess.run([*os.getenv("CC", "cc").split(), *flags, "-o", library, source], check=True)
        plan.write_bytes(bytes(Plan()))
        with plan.open("r+b") as file:
            self.plan = Plan.from_buffer(mmap.mmap(file.fileno(), 0))
        self.folder = parent.resolve() / "disk"
        self.folder.mkdir()
        self.plan.folder = bytes(self.folder)
        self.env = {"LD_PRELOAD": str(library), "DISK_FAULTS_PLAN": str(plan)}

    @contextlib.contextmanager
    def failing(self, nth, error_number, count=1):
        """Fails `count` calls, from the `nth` that changes the folder."""
        plan = self.plan
        plan.failed_call, plan.error_number = b"", error_number
        plan.first_failure = plan.calls + nth
        plan.last_failure = plan.first_failure + count - 1
        try:
            yield
        finally:
            plan.first_failure = plan.last_failure = 0

    @property
    def failed_call(self):
        """The first that failed, as in "sync /path", or "" if none did."""
        return self.plan.failed_call.decode()
