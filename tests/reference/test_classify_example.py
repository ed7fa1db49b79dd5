"""The manual's Dataset and classifier, on a simulated dataset that the server has encoded."""

import importlib
import pickle
import re
import shutil

import h5py
import numpy as np
import pytest

from support.product import ROOT, run

pytestmark = pytest.mark.torch

# The scenes of a class. They are easy to tell apart, and the classes are of unequal size.
SCENES = {
    "noise": ("--shapes", 1, "--speed", 1, "--noise-hz", 40),
    "pan": ("--background-speed", 600, "--threshold", 0.05),
    "shape": ("--shapes", 1, "--speed", 100),
}
CLIPS = {"train": {"noise": 12, "pan": 8, "shape": 16}, "test": dict.fromkeys(SCENES, 4)}


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def classify(torch):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "docs" / "examples")
        yield importlib.import_module("classify")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("classify")


@pytest.fixture(scope="module")
def backbone(torch, folder):
    """A tiny network with random weights, so that nothing is downloaded."""
    timm = importlib.import_module("timm")
    torch.manual_seed(0)
    network = timm.create_model("test_resnet")
    timm.models.save_for_hf(network, folder / "backbone", safe_serialization=True)
    return f"local-dir:{folder / 'backbone'}"


@pytest.fixture(scope="module")
def encode(server, folder):
    clips = [(split, name) for split in CLIPS for name, n in CLIPS[split].items() for _ in range(n)]
    for seed, (split, name) in enumerate(clips):
        clip = folder / "clips" / split / name / f"{seed}.raw"
        clip.parent.mkdir(parents=True, exist_ok=True)
        sensor = "--width", 40, "--height", 32, "--duration-us", 90000
        run("simulate", "-o", clip, *sensor, "--seed", seed, *SCENES[name])
    with open(shutil.make_archive(folder / "clips", "tar", folder / "clips"), "rb") as archive:
        dataset = server.post("/v1/datasets", 201, data=archive).json()["id"]

    def encode(split, **spec):
        window = {"duration_us": 45000}
        job = server.run_job(type="encode", dataset=dataset, split=split, window=window, **spec)
        return server.download(job, folder / f"{job['id']}.h5")

    return encode


@pytest.fixture
def command(classify, backbone, monkeypatch, capsys):
    def command(*args):
        monkeypatch.setattr("sys.argv", ["classify.py", *map(str, args), "--backbone", backbone])
        classify.main()
        return capsys.readouterr().out

    return command


@pytest.mark.filterwarnings("ignore:This .* (multi-threaded|DataLoader will create)")
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_workers_read_what_the_file_holds(torch, classify, encode, dtype):
    path = encode("train", polarity="split", dtype=dtype)
    with h5py.File(path) as file:
        grids, labels = file["grids"][()].astype(np.float32), file["label"][()]
    dataset = classify.GridsDataset(path)
    assert dataset.class_names == list(SCENES)
    # The file is then open before the workers fork, and before a spawned one would get its copy.
    np.testing.assert_array_equal(dataset[3][0], grids[3])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dataset))[3][0], grids[3])

    batches = list(torch.utils.data.DataLoader(dataset, batch_size=5, num_workers=2))

    np.testing.assert_array_equal(np.concatenate([b[0] for b in batches]), grids, strict=True)
    np.testing.assert_array_equal(np.concatenate([b[1] for b in batches]), labels, strict=True)


@pytest.mark.parametrize(
    ("spec", "flags"),
    [
        ({"representation": "count"}, "svm --size 64"),
        ({"polarity": "split"}, "fine-tune --head Cls"),
        ({"representation": "voxel", "polarity": "split"}, "fine-tune --head DenCls"),
    ],
    ids=["svm", "Cls", "DenCls"],
)
def test_each_protocol_learns_the_classes(command, encode, spec, flags):
    training = "--epochs", 15, "--batch-size", 12, "--learning-rate", 0.005

    report = command(encode("train", **spec), encode("test", **spec), *flags.split(), *training)

    accuracies = re.findall(r"accuracy per (\w+): ([\d.]+) of (\d+)", report)
    assert [(level, count) for level, _, count in accuracies] == [("grid", "24"), ("clip", "12")]
    assert min(float(value) for _, value, _ in accuracies) > 0.8
    assert re.findall(r"F1 of (\w+)", report) == [*SCENES, *SCENES]


def test_report_of_known_mistakes(torch, classify, encode, capsys):
    test = classify.GridsDataset(encode("test"))
    test.events[:4] = torch.tensor([10, 1, 1, 10])
    guesses = test.labels.clone()
    guesses[[0, 2]] = 1  # the first grid of two clips of noise, where only one outweighs the other

    classify.print_report(torch.eye(3)[guesses], test)

    assert capsys.readouterr().out.splitlines() == [
        "accuracy per grid: 0.917 of 24",
        "  F1 of noise: 0.857",
        "  F1 of pan: 0.889",
        "  F1 of shape: 1.000",
        "accuracy per clip: 0.917 of 12",
        "  F1 of noise: 0.857",
        "  F1 of pan: 0.889",
        "  F1 of shape: 1.000",
    ]


def test_resampling_evens_the_classes(torch, classify):
    labels = torch.tensor([0] * 10 + [2] * 2)

    picks = classify.resample(labels)

    assert len(set(picks[labels[picks] == 0].tolist())) == 6
    assert sorted(picks[labels[picks] == 2].tolist()) == [10, 10, 10, 11, 11, 11]


def test_unfit_files_are_refused(server, folder, command, encode, capsys):
    recording = server.upload(folder / "clips" / "train" / "noise" / "0.raw")
    job = server.run_job(type="encode", recordings=[recording["id"]])
    unfit = {
        "without a label": server.download(job, folder / "unlabelled.h5"),
        "shapes differ": encode("test", polarity="split"),
        "cannot read": folder / "missing.h5",
    }
    for cause, test in unfit.items():
        with pytest.raises(SystemExit):
            command(encode("train"), test, "svm")
        assert cause in capsys.readouterr().err
