"""The table of ratios as Markdown, with the machine and the versions that it was measured on."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from bench.harness import CORES, Row
from support.markdown import table
from support.product import run

PEER_PACKAGES = ("torch", "numpy", "h5py")
HEADER = ("what", "input", "unit", "event-lstm", "peer", "peer's rate", "ratio", "target")


def cells(row: Row) -> tuple[str, ...]:
    rate, peer_rate = f"{row.rate:,.2f}", f"{row.peer_rate:,.2f}"
    target = f"{row.target:g}" + ("" if row.meets_target else ", missed")
    return row.what, row.input, row.unit, rate, row.peer, peer_rate, f"{row.ratio:.1f}", target


def setting() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    versions = [
        " ".join(run("--version").stdout.split()),
        f"Python {platform.python_version()}",
        *(f"{package} {version(package)}" for package in PEER_PACKAGES),
    ]
    return f"{processor}, {CORES} cores, {system}.\n{', '.join(versions)}."


def report(rows: list[Row]) -> str:
    return f"{table(HEADER, map(cells, rows))}\n{setting()}"
