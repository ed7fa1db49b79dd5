"""Archives and folders of recordings, through the task that reads them."""

import gzip
import io
import json
import os
import struct
import tarfile
import zipfile

import numpy as np
import pytest

from support import writers
from support.archives import ARCHIVERS, flip_byte, special, tar, zip_
from support.product import run


def clip(seed=0, width=64, height=48):
    return writers.random_events(50 + seed, width, height, seed=seed)


DAT = writers.dat(clip(), 64, 48)


def read_labels(path):
    """(name, split, class, events) for each label, by the layout in storage/event_layout.h."""
    data = path.read_bytes()
    count, blocks, clips, labels = struct.unpack_from("<4Q", data, 8)
    address, offset_us = np.frombuffer(data, "<u4", 2 * count, 48).reshape(-1, 2).T
    starts, starts_us = np.frombuffer(data, "<i8", 2 * blocks, 48 + 8 * count).reshape(-1, 2).T
    events = np.zeros(count, writers.EVENT)
    events["x"], events["y"], events["p"] = address & 0xFFFF, address >> 16 & 0x7FFF, address >> 31
    events["t"] = np.repeat(starts_us, np.diff(starts, append=count)) + offset_us
    clips_at = 48 + 8 * count + 16 * blocks
    labels_at = clips_at + 48 * clips
    text = data[labels_at + 48 * labels :]
    found = []
    for i in range(labels):
        number, *offsets = struct.unpack_from("<4Q", data, labels_at + 48 * i)
        name, label, split = (text[at : text.index(0, at)].decode() or None for at in offsets)
        first, size = struct.unpack_from("<2Q", data, clips_at + 48 * number)
        found.append((name, split, label, events[first : first + size].tolist()))
    return found


@pytest.fixture
def load(tmp_path_factory):
    """Imports bytes or a path. Returns the result with its "labels", or the error's detail."""

    def run_task(file, error=None, **spec):
        folder = tmp_path_factory.mktemp("task")
        if isinstance(file, bytes):
            (folder / "input").write_bytes(file)
            file = folder / "input"
        request = {"task": "import_dataset", "spec": spec, "inputs": {"file": str(file)}}
        (folder / "request.json").write_text(json.dumps(request))
        run("task", folder, cwd=folder)
        outcome = json.loads((folder / "outcome.json").read_text())
        assert set(os.listdir(folder)) <= {"input", "request.json", "outcome.json", "events.evs"}
        assert outcome.get("error", {}).get("code") == error, outcome
        if error:
            return outcome["error"]["detail"]
        return {**outcome["result"], "labels": read_labels(folder / "events.evs")}

    return run_task


def named(names):
    return tar(dict.fromkeys(names.split(), DAT))


def places(dataset):
    return " ".join(f"{split or ''}:{label or ''}" for _, split, label, _ in dataset["labels"])


def skipped(dataset):
    return {item["name"]: item["reason"] for item in dataset["skipped"]}


@pytest.mark.parametrize("suffix", [*ARCHIVERS, "folder"])
def test_every_packing_gives_the_same_dataset(load, tmp_path, suffix):
    text = "x,y,t,p\n" + "".join("{x},{y},{t},{p}\n".format_map(event) for event in clip(2))
    files = {
        "set/Train/猫/b.dat": writers.dat(clip(1, 100, 20), 100, 20),
        "set/Train/dog/c.csv.gz": gzip.compress(text.encode()),
        "set/Testing/dog/a.zip": zip_({"a.dat": DAT}),
        "set/README.md": b"# Pets",
        "set/Train/.DS_Store": b"\0",
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    dataset = load(tmp_path if suffix == "folder" else ARCHIVERS[suffix](files))
    assert dataset["labels"] == [
        ("set/Testing/dog/a.zip", "test", "dog", clip().tolist()),
        ("set/Train/dog/c.csv.gz", "train", "dog", clip(2).tolist()),
        ("set/Train/猫/b.dat", "train", "猫", clip(1, 100, 20).tolist()),
    ]
    assert (dataset["classes"], dataset["splits"]) == (["dog", "猫"], ["test", "train"])
    assert [dataset[key] for key in ("clips", "events", "width", "height")] == [3, 153, 100, 48]
    assert list(skipped(dataset)) == ["set/README.md", "set/Train/.DS_Store"]


@pytest.mark.parametrize(
    ("names", "layout", "expected"),
    [
        ("a b", None, ": :"),
        ("top/a top/b", None, ": :"),
        ("./x/y/car/a ./x/y/cat/a", None, ":car :cat"),
        ("TEST/a training/a valid/a", None, "test: train: val:"),
        ("n-cars_test/car/a n-cars_train/car/a", None, "test:car train:car"),
        ("ibmGestureTest/0/a ibmGestureTrain/1/a", None, "test:0 train:1"),
        ("test_a/a train_a/a train_b/a", None, "test: train: train:"),
        ("top/train/a", None, "train:"),
        ("top/train/car/a top/train/car/b", None, "train:car train:car"),
        ("val/car/a val/dog/a", None, "val:car val:dog"),
        ("test/test/car/a test/train/car/a", None, "test:car train:car"),
        ("test/car/a train/train/a", None, "test:car train:train"),
        ("bullet_train/a test_tube/a", None, ":bullet_train :test_tube"),
        ("car/a train/a", "class", ":car :train"),
        ("car/a car/b", "class", ":car :car"),
        ("top/car/test/a top/dog/train/a", "class/split", "test:car train:dog"),
        ("top/car/a top/car/1/2/a top/dog/1/a", "class/*", ":car :car :dog"),
        ("top/car/1/a top/car/2/a", "class/*", ":car :car"),
        ("1/car/a 2/3/dog/a", "*/class", ":car :dog"),
        ("top/train/car/1/1/a top/train/car/2/1/a", "split/class/*", "train:car train:car"),
        ("test/a train/car/a", "split/*", "test: train:"),
        ("a train/car/a", "flat", ": :"),
    ],
)
def test_layouts(load, names, layout, expected):
    assert places(load(named(names), **({"layout": layout} if layout else {}))) == expected


@pytest.mark.parametrize(
    "names",
    [
        "a car/a",
        "car/test/a dog/train/a",
        "car/1/a dog/2/a",
        "car/a train/a",
        "test/car/1/a train/dog/2/a",
        "extra/car/a train/car/a",
        "bullet_train/a steam_train/a",
    ],
)
def test_ambiguous_layouts(load, names):
    assert '"layout"' in load(named(names), "ambiguous_file")


@pytest.mark.parametrize("layout", ["label", "class/class", "split", "split/class", "class//*"])
def test_layouts_that_do_not_fit(load, layout):
    assert '"layout"' in load(named("car/a dog/a"), "invalid_value", layout=layout)


def test_side_files_are_listed(load):
    side = {
        "__MACOSX/car/._a.dat": b"\0\5",
        "car/Thumbs.db": b"\1",
        "car/a_labels.csv": b"class,startTime_usec,endTime_usec\n1,0,10\n",
        "car/a_bbox.npy": b"\x93NUMPY",
        "car/annotation_0001.bin": b"\2\0\5\0",
        "car/rectify_map.h5": b"\x89HDF\r\n\x1a\n",
        "car/forward_timestamps.txt": b"# from_us, to_us, file_index\n1, 2, 3\n",
        "car/a.dat.bak": DAT,
        "car/a.dat~": DAT,
        "car/b.dat.part": DAT[:200],
        ".Trash-1001/a.dat": DAT,
        "labels.npy": b"\x93NUMPY",
        "talk.pptx": zip_({"slide.xml": b"<p/>"}),
        "car/a.png": b"\x89PNG",
        "LICENSE": b"Free",
        "trials_to_train.txt": b"a.dat\n",
    }
    dataset = load(zip_({"car/a.dat": DAT, "dog/a.dat": DAT, **side}))
    assert (dataset["clips"], set(skipped(dataset))) == (2, set(side))


def test_include(load):
    dataset = load(named("top/test/a.dat top/train/a.dat top/train/b.old"), include="train/*.dat")
    assert (places(dataset), dataset["skipped_count"]) == ("train:", 2)
    assert "include" in load(named("a.dat"), "no_events", include="*.raw")


@pytest.mark.parametrize(
    ("name", "data", "code"),
    [
        ("b.dat", b"", "no_events"),
        ("b.dat", bytes(100), "unreadable_file"),
        ("b.dat.gz", gzip.compress(DAT)[:-9], "unreadable_file"),
        ("b.csv", b"x,y,t,p\n" + b"1,2,3,1\n" * 9000 + b"1,2,3,7\n", "unreadable_file"),
        ("b.txt", b"", "unreadable_file"),
    ],
    ids=["empty", "zeros", "cut gzip", "late damage", "empty text"],
)
def test_damaged_recording(load, name, data, code):
    files = {"car/a.txt": b"x y t p\n1 2 3 1\n", f"cat/{name}": data, "dog/c.dat": DAT}
    detail = load(zip_(files), code)
    assert f"cat/{name}" in detail
    assert "skip_damaged" in detail
    dataset = load(zip_(files), skip_damaged=True)
    assert (dataset["classes"], dataset["events"]) == (["car", "dog"], 51)
    assert dataset["labels"][1][3] == clip().tolist()
    assert list(skipped(dataset)) == [f"cat/{name}"]


def test_a_zip_outlives_one_bad_checksum(load):
    data = zip_({"a.dat": DAT, "b.dat": DAT}, zipfile.ZIP_STORED)
    dataset = load(flip_byte(data, data.index(DAT[-8:]) + 4), skip_damaged=True)
    assert (dataset["clips"], list(skipped(dataset))) == (1, ["a.dat"])


@pytest.mark.parametrize("suffix", ARCHIVERS)
def test_a_cut_archive_is_never_skipped_over(load, suffix):
    files = {f"{i}.dat": writers.dat(writers.random_events(9000, seed=i)) for i in range(20)}
    data = ARCHIVERS[suffix](files)
    assert "cut off" in load(data[: len(data) * 3 // 4], "unreadable_file", skip_damaged=True)


def test_links_devices_and_duplicates(load):
    files = [
        ("car/a.dat", writers.dat(clip(1))),
        ("car/a.dat", DAT),
        ("car/a.dat", special(tarfile.LNKTYPE, "car/a.dat")),
        ("dog/hard.dat", special(tarfile.LNKTYPE, "./car/a.dat")),
        ("dog/soft.dat", special(tarfile.SYMTYPE, "../car/a.dat")),
        ("dog/away.dat", special(tarfile.SYMTYPE, "/elsewhere/a.dat")),
        ("dog/loop.dat", special(tarfile.SYMTYPE, "loop.dat")),
        ("dog/pipe.dat", special(tarfile.FIFOTYPE)),
    ]
    dataset = load(tar(files))
    assert [(name, events) for name, _, _, events in dataset["labels"]] == [
        (name, clip().tolist()) for name in ("car/a.dat", "dog/hard.dat", "dog/soft.dat")
    ]
    assert set(skipped(dataset)) == {"car/a.dat", "dog/away.dat", "dog/loop.dat", "dog/pipe.dat"}


def test_links_in_a_folder(load, tmp_path):
    (tmp_path / "a.dat").write_bytes(DAT)
    (tmp_path / "b.dat").symlink_to("a.dat")
    (tmp_path / "gone.dat").symlink_to("nothing")
    (tmp_path / "loop").symlink_to(".")
    os.mkfifo(tmp_path / "pipe.dat")
    dataset = load(tmp_path)
    assert (dataset["clips"], set(skipped(dataset))) == (2, {"gone.dat", "loop", "pipe.dat"})


def test_names_are_only_text(load, tmp_path):
    names = ["../../up/a", f"{tmp_path}/a", "win\\dows\\a", "e\u0301/a", "new\nline/a"]
    expected = ["up/a", f"{tmp_path}/a"[1:], "win/dows/a", "\xe9/a", "new%0Aline/a"]
    for pack in (tar, zip_):
        dataset = load(pack(dict.fromkeys(names, DAT)), layout="flat")
        assert [label[0] for label in dataset["labels"]] == sorted(expected)
    assert not list(tmp_path.iterdir())


def test_classes_in_another_encoding_stay_apart(load):
    files = {"Bär/a": DAT, "Bör/a": DAT}
    for data in (
        tar(files, format=tarfile.GNU_FORMAT, encoding="latin-1"),
        zip_({"B1r/a": DAT, "B2r/a": DAT}).replace(b"B1r", b"B\xe4r").replace(b"B2r", b"B\xf6r"),
    ):
        assert load(data)["classes"] == ["B%E4r", "B%F6r"]


def test_numpy_recordings(load):
    npy, npz = io.BytesIO(), io.BytesIO()
    np.save(npy, clip())
    np.savez(npz, **{name: clip()[name] for name in "xytp"})
    dataset = load(
        zip_({"x.npy": npy.getvalue(), "y.npy": npy.getvalue(), "z.npz": npz.getvalue()})
    )
    assert [label[3] for label in dataset["labels"]] == [clip().tolist()] * 3


def test_options_reach_every_recording(load):
    dataset = load(named("a b"), width=70, height=50)
    assert (dataset["width"], dataset["height"]) == (70, 50)


def test_long_lists_are_summed_up(load):
    files = {f"{i:04}.dat": writers.dat(clip(i % 7)) for i in reversed(range(1100))}
    litter = {f"._{name}": b"" for name in files}
    dataset = load(tar({**files, **litter, "z.dat": b""}), skip_damaged=True)
    assert (dataset["skipped_count"], len(dataset["skipped"])) == (1101, 1000)
    assert dataset["skipped"][0]["name"] == "z.dat"
    (warning,) = dataset["warnings"]
    assert warning.startswith('1100 recordings, such as "0000.dat": the file states no sensor size')


def test_what_is_no_dataset(load):
    assert "/v1/recordings" in load(DAT, "unreadable_file")
    assert "no recordings" in load(zip_({"README": b"hello"}), "no_events")


def test_public_n_mnist(load, shared):
    dataset = load(shared / "datasets" / "n-mnist.tar.xz")
    assert (dataset["clips"], dataset["splits"]) == (1100, ["test", "train"])
    assert dataset["classes"] == list("0123456789")


def test_a_million_files_is_the_limit(load):
    block = gzip.compress(tarfile.TarInfo(".a").tobuf() * 1000)
    assert "a million files" in load(block * 1001, "limit_exceeded", skip_damaged=True)


def test_upload(server):
    files = {"train/猫/read_menu.dat": DAT, "test/dog/a.dat.gz": gzip.compress(DAT), "README": b""}
    dataset = server.post("/v1/datasets", 201, data=zip_(files)).json()
    assert (dataset["clips"], dataset["classes"]) == (2, ["dog", "猫"])
    assert list(skipped(dataset)) == ["README"]
