"""The table of ratios as Markdown, with the machine and the versions that it was measured on."""

import platform
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from bench.harness import CORES
from support.product import ROOT, run

COLUMNS = (
    "what",
    "input",
    "unit",
    "event-lstm",
    "against",
    "its figure",
    "ratio",
    "target",
    "notes",
)
HEADER = f"| {' | '.join(COLUMNS)} |\n{'| --- ' * len(COLUMNS)}|"
EVENT_RATE = "M events/s"


@dataclass(frozen=True)
class Row:
    """Two figures in one unit, and the least ratio that the project aims for, if it has one."""

    what: str
    input: str
    unit: str
    figure: float
    peer: str
    peer_figure: float
    target: float | None
    note: str = ""

    @property
    def ratio(self) -> float:
        """Above 1 where ours is ahead."""
        ratio = self.figure / self.peer_figure
        return 1 / ratio if self.unit == "ms" else ratio

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def fastest(
    names: Iterable[str], figures: Iterable[float], unequal: Collection[str] = ()
) -> tuple[str, float, str]:
    """The fastest peer, of those with equal output if any has; its rate; and a note on the rest.

    Of several rates under one name, the best counts.
    """
    rates = dict(sorted(zip(names, figures, strict=True)))
    ranked = sorted(rates, key=rates.__getitem__, reverse=True)
    best = min(ranked, key=lambda name: name in unequal)
    marks = {name: " (output differs)" if name in unequal else "" for name in ranked}
    rest = (f"{name} {number(rates[name])}{marks[name]}" for name in ranked if name != best)
    return best + marks[best], rates[best], ", ".join(rest)


def line(row: Row) -> str:
    target = "" if row.target is None else f"{row.target:.2g}{', missed' if row.missed else ''}"
    figures = number(row.figure), row.peer, number(row.peer_figure), number(row.ratio)
    return f"| {' | '.join((row.what, row.input, row.unit, *figures, target, row.note))} |"


def peer_versions() -> list[str]:
    pins = (ROOT / "tests" / "requirements" / "bench.txt").read_text()
    names = ["torch", "numpy", "h5py", "faery", *re.findall(r"^(\S+)==", pins, re.MULTILINE)]
    return [f"{name} {found.version}" for name in names for found in distributions(name=name)]


def setting() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    ours = " ".join(run("--version").stdout.split())
    versions = ", ".join([ours, f"Python {platform.python_version()}", *peer_versions()])
    return f"{processor}, {CORES} cores, {system}.\n{versions}."
