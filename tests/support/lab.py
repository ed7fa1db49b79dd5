"""A user with one object of every kind."""

from support import archives
from support.serving import clip, quick

COLLECTIONS = ("recordings", "datasets", "jobs", "models", "artifacts")


def furnish(client, name="private"):
    """Stores one object of each kind, and returns their ids by collection."""
    recording = client.upload(clip(), name=name)["id"]
    archive = archives.tar({f"train/cars/{name}.csv": clip()})
    dataset = client.post("/v1/datasets", 201, data=archive, params={"name": name}).json()
    model = client.run_job(**quick(recording), name=name)["result"]["model"]
    job = client.run_job(type="encode", recordings=[recording], model=model, name=name)
    ids = (recording, dataset["id"], job["id"], model, job["artifacts"][0]["id"])
    return dict(zip(COLLECTIONS, ids, strict=True))


def share(client, collection, id, shared=True):
    return client.patch(f"/v1/{collection}/{id}", json={"shared": shared}).json()
