"""Importing checkpoints."""

import h5py
import numpy as np
import pytest

from reference import pipeline
from support import jobs


def test_a_downloaded_checkpoint_comes_back_unchanged(server):
    content = jobs.checkpoint(server, "paper-v1").getvalue()
    model = server.post("/v1/models?name=copy", 201, data=content).json()
    assert jobs.checkpoint(server, model["id"]).getvalue() == content


def test_a_checkpoint_made_elsewhere_encodes(server, tmp_path):
    random = np.random.default_rng(0)
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file.attrs["format_version"] = 1
        file.attrs["inputs"] = np.array([b"u"])
        for group, inputs, units in [
            ("encoder/0", 1, 6),
            ("encoder/1", 6, 2),
            ("decoder/0", 2, 2),
            ("decoder/1", 2, 6),
        ]:
            file[f"{group}/weight_ih"] = random.normal(size=(4 * units, inputs))
            file[f"{group}/weight_hh"] = random.normal(size=(4 * units, units)) / 3
            file[f"{group}/bias"] = random.normal(size=4 * units)
        file["head/weight"], file["head/bias"] = np.ones((1, 6)), [0.0]
        file["output/scale"], file["output/offset"] = [1.0, -1.0], [0.5, 0.5]
    model = server.post("/v1/models", 201, data=(tmp_path / "model.h5").read_bytes()).json()
    assert (model["layers"], model["validation_loss"]) == ([6, 2], None)
    events = jobs.scattered(500)
    job = server.run_job(type="encode", recordings=[jobs.store(server, events)], model=model["id"])
    expected = pipeline.encode(events, tmp_path / "model.h5", 40, 30)
    pipeline.assert_matches(jobs.artifact(server, job), expected)


def replace(name, value=None):
    def change(file, _):
        del file[name]
        if value is not None:
            file[name] = value

    return change


def attribute(name, value):
    return lambda file, _: file.attrs.create(name, value)


def external_link(file, other):
    replace("head/bias", h5py.ExternalLink(str(other), "/value"))(file, other)


def external_storage(file, other):
    del file["head/bias"]
    file.create_dataset("head/bias", (1,), "f4", external=[(str(other), 0, 4)])


def virtual(file, other):
    del file["head/bias"]
    layout = h5py.VirtualLayout((1,), "f4")
    layout[:] = h5py.VirtualSource(str(other), "value", (1,))
    file.create_virtual_dataset("head/bias", layout)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (replace("decoder/2/bias"), "/decoder/2/bias"),
        (replace("encoder"), "/encoder/0"),
        (replace("encoder/1/weight_ih", np.zeros((16, 64))), "[16, 64], not [64, 16]"),
        (replace("encoder/0/weight_hh", np.zeros((1028, 257))), "256"),
        (replace("output/scale", [np.nan]), "finite"),
        (replace("head/bias", [1e300]), "finite"),
        (replace("head/bias", ["text"]), "numbers"),
        (attribute("format_version", 2), "format_version"),
        (attribute("inputs", ["u", "colour"]), "colour"),
        (attribute("spec", "{"), "spec"),
        (attribute("spec", '{"a":' * 1500 + "1" + "}" * 1500), "spec"),
        (attribute("spec", '{"window": {"events": -1}}'), "window.events"),
        (external_link, "another file"),
        (external_storage, "another file"),
        (virtual, "another file"),
    ],
)
def test_a_bad_checkpoint_is_refused(server, tmp_path, change, named):
    path, other = tmp_path / "model.h5", tmp_path / "other.h5"
    path.write_bytes(jobs.checkpoint(server, "paper-v1").getvalue())
    with h5py.File(other, "w") as file:
        file["value"] = np.float32([1])
    with h5py.File(path, "r+") as file:
        change(file, other)
    problem = server.post("/v1/models?name=bad", 422, data=path.read_bytes()).json()
    assert named in problem["detail"]
    assert server.get("/v1/models?name=bad").json()["items"] == []


def test_a_cut_checkpoint_is_refused(server):
    content = jobs.checkpoint(server, "paper-v1").getvalue()
    assert "cut short" in server.post("/v1/models", 422, data=content[:9000]).json()["detail"]
