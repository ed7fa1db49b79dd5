"""Results on disk, named by what they depend on, so that the study can resume."""

import ast
import hashlib
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import torch

T = TypeVar("T")


@dataclass(frozen=True)
class Cache:
    folder: Path  # several processes may share it

    def get(self, key: object, compute: Callable[[], T]) -> T:
        path = self.folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.pt"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_suffix(f".{os.getpid()}")
            torch.save(compute(), unfinished)
            unfinished.replace(path)
        value: T = torch.load(path)
        return value


@cache
def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code(module: ModuleType) -> str:
    """The module's source without comments and layout, which change no result."""
    return ast.unparse(ast.parse(inspect.getsource(module)))
