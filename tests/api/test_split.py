"""An encode task that is run in parts, and joined, writes the very file of one that is not."""

import hashlib
import itertools
import json
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import writers
from support.archives import flip_byte, tar
from support.jobs import datasets, scattered
from support.product import run

MODELS = Path(__file__).parents[2] / "models"
# Events, width and height. The largest sensor and the last class come late, and one clip is late.
CLIPS = {
    "train/bus/a.aedat4": (3000, 40, 30),
    "train/bus/b.aedat4": (40, 24, 20),
    "train/car/c.aedat4": (5000, 32, 30),
    "train/car/late.aedat4": (900, 40, 30),
    "train/van/e.aedat4": (2500, 48, 36),
    "test/ant/f.aedat4": (1200, 64, 20),
    "test/van/g.aedat4": (700, 40, 30),
}
WINDOW = {"window": {"events": 1000}}


class Task:
    def __init__(self, folder, **request):
        self.folder = folder
        self.request = request
        self.grids = folder / "grids.h5"
        self.change()

    def change(self, **fields):
        self.request |= fields
        (self.folder / "request.json").write_text(json.dumps(self.request))

    def run(self, part=None, **options):
        """The outcome of the whole task, or of one part. Keeps its lines of progress."""
        done = run("task", self.folder, *([] if part is None else ["--part", part]), **options)
        self.progress = [json.loads(line)["fraction"] for line in done.stdout.splitlines()]
        folder = self.folder if part is None else self.part(part)
        return json.loads((folder / "outcome.json").read_text())

    def part(self, number):
        return self.folder / f"part-{number}"

    def run_parts(self):
        return [self.run(part) for part in range(self.request["parts"])]

    def fails(self, code):
        """The detail of the error with which the task ends."""
        error = self.run()["error"]
        assert error["code"] == code, error
        assert not self.grids.exists()
        return error["detail"]


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return lambda **request: Task(tmp_path_factory.mktemp("task"), **request)


@pytest.fixture(scope="module")
def imported(task, tmp_path_factory):
    """Imports bytes, and gives the path of the event file."""

    def event_file(kind, content):
        file = tmp_path_factory.mktemp("input") / "file"
        file.write_bytes(content)
        importing = task(task=kind, spec={}, inputs={"file": str(file), "name": "file"})
        assert "result" in importing.run()
        return str(importing.folder / "events.evs")

    return event_file


@pytest.fixture(scope="module")
def files():
    return {
        name: writers.aedat4(scattered(*size, seed=seed, t0=10**6 * ("late" in name)), *size[1:])
        for seed, (name, size) in enumerate(CLIPS.items())
    }


@pytest.fixture(scope="module")
def dataset(imported, files):
    return {"dataset": imported("import_dataset", tar(files))}


@pytest.fixture(scope="module")
def recordings(imported, files):
    return {"recordings": [{"file": imported("import", f), "name": n} for n, f in files.items()]}


@pytest.fixture(scope="module")
def encode(task):
    def encoding(inputs, parts=1, model="paper-v1", **spec):
        return task(
            task="encode",
            spec={"type": "encode", "split": "all", **WINDOW, **spec},
            inputs={"model": str(MODELS / f"{model}.h5"), **inputs},
            parts=parts,
        )

    return encoding


@pytest.fixture(scope="module")
def compare(encode):
    """Holds the joined parts to the whole. Returns its result, and theirs."""

    def both(inputs, parts, **spec):
        whole, split = encode(inputs, **spec), encode(inputs, parts, **spec)
        expected = whole.run()
        split.change(threads=1)
        results = [outcome["result"] for outcome in split.run_parts()]
        split.change(threads=3)
        joined = split.run()
        assert joined["result"].pop("seconds") > max(result["seconds"] for result in results)
        del expected["result"]["seconds"]
        assert json.dumps(joined) == json.dumps(expected)
        assert split.grids.read_bytes() == whole.grids.read_bytes()
        assert joined["files"][0]["sha256"] == hashlib.sha256(whole.grids.read_bytes()).hexdigest()
        return joined["result"], results

    return both


@pytest.fixture
def finished(encode, dataset):
    """Three parts that wait for their join."""
    split = encode(dataset, 3, representation="count")
    split.run_parts()
    return split


@pytest.mark.parametrize(
    "spec",
    [
        {"polarity": "split", "values": "raw"},
        {"model": "rich-v1", "denoise": True},
        {"representation": "count", "dtype": "uint8", "downscale": 3, "split": "train"},
        {"representation": "sae", "stack": 3, "width": 70, "height": 50, "polarity": "on"},
        {"representation": "exp", "window": {"ends_us": [90_000, -5, 20_000], "events": 300}},
        {"representation": "voxel", "window": {"whole": True}, "t_start_us": 30_000},
        {"representation": "snn", "window": {"duration_us": 30_000, "tail": "drop"}},
    ],
    ids=lambda spec: spec.get("representation") or spec.get("model", "lstm"),
)
def test_a_dataset_joins_into_the_same_file(compare, dataset, spec):
    compare(dataset, 3, **spec)


def test_recordings_join_at_the_size_of_the_largest(compare, recordings):
    result, parts = compare(recordings, len(CLIPS), denoise=True)
    assert result["shape"][2:] == [36, 64]
    assert [part["denoise"]["events"] for part in parts] == [size[0] for size in CLIPS.values()]


def test_empty_grids_stay_unwritten_across_many_rows(compare, dataset):
    result, parts = compare(dataset, 2, representation="count", window={"duration_us": 60})
    assert min(part["grids"] for part in parts) > 4096  # more than are buffered
    assert result["grids"] > 11_000  # of which the clip with 40 events fills hardly any


def test_a_part_may_give_no_grid(compare, recordings):
    window = {"events": 1000, "tail": "drop"}
    result, parts = compare(recordings, len(CLIPS), window=window, t_end_us=500_000, denoise=True)
    assert [part["grids"] for part in parts].count(0) == result["empty_clips"] >= 3


@pytest.mark.parametrize("denoise", [False, {"threshold": 3, "hot_pixel_ratio": 0}])
def test_parts_use_the_tables_that_the_whole_job_does(compare, encode, imported, denoise):
    events = scattered(70_000, 200, 150)
    clip = {"file": imported("import", writers.aedat4(events, 200, 150)), "name": "clip"}
    compare({"recordings": [clip] * 4}, 2, denoise=denoise)
    # The job is large enough for tables, and a part alone is not.
    large, small = (encode({"recordings": [clip] * n}, denoise=denoise) for n in (4, 2))
    large.run()
    small.run()
    exact = datasets(small.grids)["grids"]
    assert 0 < np.abs(datasets(large.grids)["grids"][: len(exact)] - exact).max() < 1e-4


def test_parts_are_balanced_by_work(encode, recordings):
    long, short = (recordings["recordings"][i] for i in (2, 6))
    split = encode({"recordings": [long, *[short] * 14, long]}, 4, representation="count")
    assert [outcome["result"]["clips"] for outcome in split.run_parts()] == [1, 7, 7, 1]


def test_parts_and_the_join_report_their_own_progress(encode, dataset):
    split = encode(dataset, 2, representation="count")
    split.change(report_seconds=0)
    for part in (0, 1, None):
        split.run(part)
        assert split.progress == sorted(split.progress)
        assert split.progress[-1] == 1
    assert split.progress == [0.5, 1]


def test_parts_from_different_processors_agree_closely(encode, dataset):
    whole, split = encode(dataset), encode(dataset, 2)
    whole.run()
    split.run(0)
    split.run(1, env={"EVENT_LSTM_KERNELS": "baseline"})
    split.run()
    expected, joined = datasets(whole.grids), datasets(split.grids)
    np.testing.assert_allclose(joined.pop("grids"), expected.pop("grids"), rtol=0, atol=1e-4)
    np.testing.assert_equal(joined, expected)


@pytest.mark.parametrize(
    "spec",
    [
        {"t_start_us": 10**9},
        {"window": {"events": 10_000, "tail": "drop"}},
        {"denoise": {"threshold": 1e6}},
    ],
)
def test_a_job_without_grids_fails_as_a_whole_one_does(encode, dataset, spec):
    split = encode(dataset, 2, **spec)
    split.run_parts()
    assert split.fails("no_events") == encode(dataset, **spec).fails("no_events")


def test_every_part_holds_the_whole_job_to_the_limit_on_grids(encode, recordings):
    spec = {"window": {"duration_us": 1}}
    inputs = {"recordings": recordings["recordings"][:1] * 120}  # of 100,000 grids each
    expected = encode(inputs, **spec).fails("limit_exceeded")
    split = encode(inputs, 4, **spec)
    assert split.run(2)["error"]["detail"] == expected
    # The failure explains why the other parts are missing.
    assert split.fails("limit_exceeded") == f"part 2 of 4: {expected}"


def test_the_join_holds_the_sum_of_filtered_parts_to_the_limit_on_grids(encode, dataset):
    split = encode(dataset, 2, representation="count", denoise=True)
    for part, outcome in enumerate(split.run_parts()):
        outcome["result"]["grids"] = 6_000_000  # which would take minutes to write
        (split.part(part) / "outcome.json").write_text(json.dumps(outcome))
    assert "would write 12000000 grids" in split.fails("limit_exceeded")


def test_the_joined_file_is_held_to_the_limit_on_bytes(encode, dataset):
    size = encode(dataset).run()["files"][0]["bytes"]
    split = encode(dataset, 3)
    split.change(limits={"product_bytes": size - 1})
    assert all("result" in outcome for outcome in split.run_parts())
    run("task", split.folder, expect=-signal.SIGXFSZ)
    assert not (split.folder / "outcome.json").exists()
    split.change(limits={"product_bytes": size})
    assert split.run()["files"][0]["bytes"] == size


def test_a_missing_part_fails_the_join_until_it_has_run(finished):
    expected = finished.run()["files"]
    shutil.rmtree(finished.part(1))
    assert finished.fails("worker_crashed") == "part 1 of 3: it has not finished"
    finished.part(1).mkdir()
    for name in ("grids.h5", "outcome.json", "selection-abcdef"):
        (finished.part(1) / name).write_text("{")
    assert finished.fails("worker_crashed") == "part 1 of 3: it has not finished"
    finished.run(1)
    assert {file.name for file in finished.part(1).iterdir()} == {"grids.h5", "outcome.json"}
    assert finished.run()["files"] == expected


def test_a_damaged_part_fails_the_join(finished):
    file = finished.part(2) / "grids.h5"
    with h5py.File(file) as opened:
        chunk = opened["grids"].id.get_chunk_info(0)
    content = file.read_bytes()
    other = (finished.part(1) / "grids.h5").read_bytes()
    for damaged in (flip_byte(content, chunk.byte_offset + 9), content[:-1], other, None):
        file.write_bytes(damaged) if damaged else file.unlink()
        assert finished.fails("worker_crashed").startswith("part 2 of 3: its grids are missing, or")


def test_parts_of_another_request_fail_the_join(finished, recordings):
    request = dict(finished.request)
    for change in (
        {"spec": request["spec"] | {"representation": "sae"}},
        {"inputs": recordings},
        {"parts": 2},
    ):
        finished.change(**request | change)
        assert "made for another request" in finished.fails("worker_crashed")
    finished.change(**request)
    for old, new in itertools.pairwise((3, 0, 1, 3)):  # exchanges parts 0 and 1
        finished.part(new).rename(finished.part(old))
    assert "part 0 of 3: it was made for another" in finished.fails("worker_crashed")


def test_parts_made_with_another_model_fail_the_join(encode, dataset, tmp_path):
    model = shutil.copy(MODELS / "paper-v1.h5", tmp_path / "model.h5")
    split = encode(dataset | {"model": str(model)}, 2)
    split.run(0)
    with h5py.File(model, "r+") as opened:
        opened["output/offset"][0] += 0.01
    split.run(1)
    assert "part 0 of 2: it was made for another" in split.fails("worker_crashed")


def test_a_part_that_cannot_exist_is_refused(encode, task, dataset, tmp_path):
    assert "has no part 2" in encode(dataset, 2).run(2)["error"]["detail"]
    assert "has no part 0" in encode(dataset).run(0)["error"]["detail"]
    assert "7 clips cannot be split into 8" in encode(dataset, 8).fails("internal")
    assert "cannot have 2 parts" in task(task="simulate", spec={}, parts=2).fails("internal")
    assert "--part" in run("task", tmp_path, "--part=-1", expect=2).stderr
    run("task", tmp_path / "deleted", "--part", 0, expect=1)
    assert not list(tmp_path.iterdir())
