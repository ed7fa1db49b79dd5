"""The manual's Markdown: writes its tables, and reads its code blocks, links and headings."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


@dataclass(frozen=True)
class Block:
    language: str
    text: str


def blocks(page: Path) -> list[Block]:
    return [Block(name, textwrap.dedent(text)) for name, text in FENCED.findall(page.read_text())]


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def local_links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor, or "", of each link that stays within the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [(page.parent / path if path else page, anchor) for path, anchor in found]


def anchors(page: Path) -> set[str]:
    """Those that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{slug}-{i}" if i else slug for slug, count in slugs.items() for i in range(count)}
