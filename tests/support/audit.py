"""Checks, from outside, that what a server shows is whole and that it keeps nothing else."""

import hashlib
import io

import numpy as np

from support import archives
from support.jobs import datasets
from support.product import run
from support.serving import clip

# In an order in which they can be deleted.
COLLECTIONS = ("artifacts", "jobs", "models", "datasets", "recordings")


def upload_bodies(server):
    """A small file for each collection that takes one."""
    return {
        "recordings": clip(),
        "datasets": archives.tar({"cars/a.csv": clip(1, 300), "bikes/b.csv": clip(2, 300)}),
        "models": server.get("/v1/models/paper-v1/content").content,
    }


def visible(client):
    """Every object that the client can list, by path, but for the built-in models."""
    found = {}
    for collection in COLLECTIONS:
        page = client.get(f"/v1/{collection}", params={"limit": 1000}).json()
        assert page["next"] is None
        items = (item for item in page["items"] if not item.get("builtin"))
        found |= {f"/v1/{collection}/{item['id']}": item for item in items}
    return found


def assert_whole(client, path, item):
    """Returns the arrays of an HDF5 file, which are all read."""
    if path.startswith("/v1/jobs/"):
        assert bool(item["artifacts"]) == (item["status"] == "succeeded"), item
        return None
    content = client.get(f"{path}/content").content
    assert (len(content), hashlib.sha256(content).hexdigest()) == (item["bytes"], item["sha256"])
    if path.startswith("/v1/recordings/"):
        assert len(np.load(io.BytesIO(client.get(f"{path}/events").content))) == item["events"]
        return None
    if path.startswith("/v1/datasets/"):
        assert len(client.get(f"{path}/clips").json()["items"]) == item["clips"]
        return None
    arrays = datasets(io.BytesIO(content))
    assert "grids" in arrays or "head/weight" in arrays
    return arrays


def assert_check_is_clean(server):
    run("check", "--data", server.data)


def stored_files(server):
    """Blobs, scratch, unfinished uploads and whatever else lies beside the catalogue."""
    return set((server.data / "files").glob("*/*"))
