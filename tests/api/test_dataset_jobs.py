"""Jobs on datasets, over HTTP and from the command line."""

import shutil

import numpy as np
import pytest

from reference import pipeline
from support import jobs, writers
from support.product import run

# The test split lacks a class and the largest clip.
CLIPS = {
    "set/test/dog/a.dat": (jobs.scattered(150, 10, 8, seed=1), 10, 8),
    "set/train/cat/b.dat": (jobs.scattered(250, 12, 20, seed=2), 12, 20),
    "set/train/dog/c.dat": (jobs.scattered(100, 30, 5, seed=3), 30, 5),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("dataset")
    for name, clip in CLIPS.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(writers.dat(*clip))
    shutil.make_archive(root / "set", "zip", root, "set")
    return root


@pytest.fixture(scope="module")
def dataset(server, folder):
    return server.post("/v1/datasets", 201, data=(folder / "set.zip").read_bytes()).json()["id"]


def encode(server, **spec):
    return jobs.datasets(jobs.artifact(server, server.run_job(type="encode", **spec)))


@pytest.mark.parametrize(
    ("split", "clips", "labels"),
    [("test", [0, 0], [1, 1]), ("Train", [0, 0, 0, 1], [0, 0, 0, 1])],
)
def test_splits_agree_on_classes_and_size(server, dataset, split, clips, labels):
    found = encode(server, dataset=dataset, split=split, window={"events": 100})
    names = [name for name in CLIPS if f"/{split.lower()}/" in name]
    assert [name.decode() for name in found["clip_names"]] == names
    assert found["class_names"].tolist() == [b"cat", b"dog"]
    assert (found["clip"].tolist(), found["label"].tolist()) == (clips, labels)
    model = jobs.checkpoint(server, "paper-v1")
    expected = [
        pipeline.encode(CLIPS[n][0], model, 30, 20, {"events": 100})["grids"] for n in names
    ]
    np.testing.assert_allclose(found["grids"], np.concatenate(expected), atol=1e-4)


def test_encoding_takes_every_split_by_default(server, dataset):
    assert encode(server, dataset=dataset)["label"].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({}, "all, test, train"),
        ({"split": "val"}, "all, test, train"),
        ({"split": "train", "validation_split": "val"}, "validation_split"),
        ({"split": "all", "validation_split": "test"}, "overlap"),
        ({"split": "train", "recordings": ["rec_x"]}, "one input"),
    ],
)
def test_training_must_name_its_split(server, dataset, spec, named):
    assert named in server.submit(422, type="train", dataset=dataset, **spec)["detail"]


def test_a_split_can_validate(server, dataset):
    spec = {"dataset": dataset, "split": "train", "validation_split": "test", "epochs": 1}
    result = server.run_job(type="train", **spec)["result"]
    windows = {name: pipeline.spanning(events) for name, (events, *_) in CLIPS.items()}
    test, *train = (list(pipeline.sequences(w, w.events).values()) for w in windows.values())
    assert result["sequences"] == sum(map(len, train))
    strays = np.concatenate([np.abs(np.subtract(u, np.mean(u))) for u in test])
    assert result["baseline_loss"] == pytest.approx(strays.mean(), rel=1e-4)


def test_windows_by_time_start_with_the_range(server):
    recording = jobs.store(server, writers.events_of((0, 0, 50, 1), (1, 0, 250, 1), (2, 0, 320, 1)))
    items = [{"recording": recording, "t_start_us": 100, "t_end_us": 400}]
    dataset = server.post("/v1/datasets", 201, json={"items": items}).json()["id"]
    found = encode(server, dataset=dataset, window={"duration_us": 100, "tail": "drop"})
    assert (found["t_start_us"].tolist(), found["events"].tolist()) == ([100, 200, 300], [0, 1, 1])
    assert "label" not in found


@pytest.mark.parametrize("source", ["set", "set.zip"])
def test_the_command_line_gives_the_same(server, dataset, folder, tmp_path, source):
    run("encode", folder / source, "--split", "train", "-o", tmp_path / "grids.h5")
    local = jobs.datasets(tmp_path / "grids.h5")
    served = encode(server, dataset=dataset, split="train")
    for name in ("grids", "label", "class_names", "t_end_us"):
        np.testing.assert_array_equal(local[name], served[name])


def test_the_command_line_asks_for_a_split_to_train_on(folder, tmp_path):
    assert "--split" in run("train", folder / "set", "-o", tmp_path / "m.h5", expect=2).stderr
    run("train", folder / "set", "--split", "train", "--epochs", 1, "-o", tmp_path / "m.h5")


def test_n_cars(server, shared):
    with (shared / "datasets/n-cars.tar.xz").open("rb") as archive:
        dataset = server.post("/v1/datasets", 201, data=archive).json()
    found = encode(server, dataset=dataset["id"], split="test", window={"whole": True})
    assert len(found["grids"]) == 1500
    for name, label in zip(found["clip_names"], found["label"], strict=True):
        assert name.split(b"/")[-2] == found["class_names"][label]
