"""Gets grids from the service, as a client."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py

from study.cache import Cache, file_digest
from support.product import BINARY, Server

# In place of a model's id: paper-v1 after a default training run on the training split.
FINE_TUNED = "paper-v1, fine-tuned"


@dataclass(frozen=True)
class Representation:
    spec: dict[str, Any]  # fields of an encode job
    scaling: str = "unscaled"

    def but(self, **fields: Any) -> "Representation":
        return replace(self, spec={**self.spec, **fields})

    @property
    def name(self) -> str:
        return str(self.spec.get("model") or self.spec["representation"])

    @property
    def settings(self) -> str:
        shown = [f"{key} {self.spec[key]}" for key in ("tau_us", "bins") if key in self.spec]
        shown = [self.spec.get("polarity", ""), *shown, self.scaling]
        return ", ".join(part for part in shown if part not in ("", "unscaled"))


def content_digest(path: Path) -> str:
    """Of the grids and their labels alone: the file's own hash covers the server's random ids."""
    digest = hashlib.sha256()
    with h5py.File(path) as file, path.open("rb") as raw:

        def add(chunk: Any) -> None:
            raw.seek(chunk.byte_offset)
            digest.update(repr(chunk.chunk_offset).encode() + raw.read(chunk.size))

        file["grids"].id.chunk_iter(add)
        digest.update(repr(file["grids"].shape).encode())
        for name in "label", "clip", "events":
            digest.update(file[name][()].tobytes())
    return digest.hexdigest()


def download_grids(server: Server, path: Path, **spec: Any) -> Path:
    job = server.run_job(type="encode", **spec)
    server.download(job, path)
    server.delete(f"/v1/jobs/{job['id']}")
    return path


@dataclass
class Encodings:
    """One dataset's grids. It is uploaded and encoded only when the cache lacks something."""

    server: Server
    cache: Cache
    archive: Path
    folder: Path  # deleted after the run
    files: dict[str, Path] = field(default_factory=dict)

    @cached_property
    def dataset(self) -> str:
        with self.archive.open("rb") as body:
            return str(self.server.post("/v1/datasets", 201, data=body).json()["id"])

    def file(self, spec: dict[str, Any], split: str) -> Path:
        key = repr((spec, split))
        if key not in self.files:
            if spec.get("model") == FINE_TUNED:
                spec = {**spec, "model": self.fine_tune(spec["window"])}
            path = self.folder / f"{self.dataset}-{len(self.files)}.h5"
            self.files[key] = download_grids(
                self.server, path, dataset=self.dataset, split=split, **spec
            )
        return self.files[key]

    def fine_tune(self, window: dict[str, Any]) -> str:
        job = self.server.run_job(
            type="train", dataset=self.dataset, split="train", init_model="paper-v1", window=window
        )
        return str(job["result"]["model"])

    def digest(self, spec: dict[str, Any], split: str) -> str:
        """Results are keyed by this, so they outlive a new binary that gives the same grids."""
        key = file_digest(BINARY), file_digest(self.archive), spec, split
        return self.cache.get(key, lambda: content_digest(self.file(spec, split)))
