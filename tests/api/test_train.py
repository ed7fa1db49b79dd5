"""Train jobs."""

import itertools
import json

import h5py
import numpy as np
import pytest

from support import jobs, writers
from support.product import run


@pytest.fixture(scope="module")
def scene(server, tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.raw"
    run("simulate", "-o", path, "--width", 64, "--height", 48, "--events", 8000)
    return server.upload(path)["id"]


@pytest.fixture(scope="module")
def default_run(server, scene):
    return server.run_job(type="train", recordings=[scene], name="first")


def test_a_default_run_on_a_small_input_gets_past_the_plateau(default_run):
    result = default_run["result"]
    assert result["steps"] >= default_run["spec"]["min_steps"] > 0
    assert result["validation_loss"] < result["baseline_loss"]


def test_the_checkpoint(server, default_run):
    result = default_run["result"]
    model = server.get(f"/v1/models/{result['model']}").json()
    assert (model["name"], model["layers"]) == ("first", [16, 16, 1])
    found = jobs.datasets(jobs.checkpoint(server, model["id"]))
    history = found.pop("training/validation_loss")
    assert len(history) == len(found.pop("training/training_loss")) == result["epochs"]
    assert history.min() == history[result["best_epoch"] - 1]
    assert history.min() == pytest.approx(result["validation_loss"])
    shapes = {
        "head/weight": (1, 16),
        "head/bias": (1,),
        "output/scale": (1,),
        "output/offset": (1,),
    }
    for half, widths in (("encoder", [1, 16, 16, 1]), ("decoder", [1, 1, 16, 16])):
        for k, (inputs, units) in enumerate(itertools.pairwise(widths)):
            shapes[f"{half}/{k}/weight_ih"] = (4 * units, inputs)
            shapes[f"{half}/{k}/weight_hh"] = (4 * units, units)
            shapes[f"{half}/{k}/bias"] = (4 * units,)
    assert {name: value.shape for name, value in found.items()} == shapes
    assert {value.dtype for value in found.values()} == {np.dtype("float32")}
    with h5py.File(jobs.checkpoint(server, model["id"])) as file:
        assert list(file.attrs["inputs"]) == list(file.attrs["targets"]) == ["u"]
        assert json.loads(file.attrs["spec"]) == default_run["spec"]


def test_values_span_the_range_and_later_events_are_brighter(server, scene, default_run):
    model = default_run["result"]["model"]
    grids = jobs.encoded(server, scene, model=model)["grids"]
    low, high = np.percentile(grids[grids > 0], [1, 99])
    assert 1 / 255 <= low < 0.25 < 0.85 < high <= 1
    ramp = jobs.store(server, writers.events_of(*[(x, 0, 100 * x, 1) for x in range(5)]), 5, 1)
    assert (np.diff(jobs.encoded(server, ramp, model=model)["grids"].ravel()) >= 0).all()


def test_explicit_epochs_are_exact_and_a_tenth_validates(server, scene):
    result = jobs.trained(server, scene, epochs=3, max_sequences=200, batch_size=50)
    assert (result["epochs"], result["sequences"], result["steps"]) == (3, 3 * 180, 3 * 4)


def test_patience_stops_early(server, scene):
    spec = {"epochs": 3000, "patience": 2, "learning_rate": 0.01, "max_sequences": 500}
    result = jobs.trained(server, scene, **spec)
    assert result["stopped_early"]
    assert result["best_epoch"] + 2 <= result["epochs"] < 3000


def test_the_seed_decides_the_weights(server, scene):
    def weights(seed):
        model = jobs.trained(server, scene, epochs=1, seed=seed)["model"]
        return jobs.datasets(jobs.checkpoint(server, model))["encoder/1/weight_hh"].tobytes()

    assert weights(1) == weights(1) != weights(2)


def test_fine_tuning_starts_from_the_model_and_takes_its_settings(server, scene, default_run):
    settings = {"layers": [5, 2], "window": {"duration_us": 9000}, "polarity": "split"}
    first = jobs.trained(server, scene, epochs=1, **settings)["model"]
    job = server.run_job(
        type="train", recordings=[scene], init_model=first, epochs=1, learning_rate=1e-9, seed=9
    )
    assert job["spec"] | settings == job["spec"]
    before, after = (
        jobs.datasets(jobs.checkpoint(server, model)) for model in (first, job["result"]["model"])
    )
    np.testing.assert_allclose(after["head/weight"], before["head/weight"], atol=1e-5)
    encode = server.run_job(type="encode", recordings=[scene], model=first)
    assert (encode["spec"]["window"], encode["result"]["shape"][1]) == (settings["window"], 4)


@pytest.mark.parametrize(
    "spec",
    [
        {"learning_rate": 1e6},
        {"learning_rate": 2},
        {"learning_rate": 0.5, "init_model": "paper-v1"},
    ],
    ids=json.dumps,
)
def test_a_run_that_diverges_publishes_no_model(server, scene, spec):
    job = server.run_job("failed", type="train", recordings=[scene], name="wild", epochs=3, **spec)
    assert job["error"]["code"] == "diverged"
    assert "learning_rate" in job["error"]["detail"]
    assert job["artifacts"] == server.get("/v1/models?name=wild").json()["items"] == []


def test_one_event_trains(server):
    lone = jobs.store(server, writers.events_of((1, 1, 5, 1)))
    assert jobs.trained(server, lone, epochs=2)["sequences"] == 2
    job = server.run_job("failed", type="train", recordings=[lone], polarity="off")
    assert job["error"]["code"] == "no_events"


@pytest.mark.parametrize("window", [{"events": 2}, {"duration_us": 20}], ids=json.dumps)
def test_the_sample_is_even_over_the_input(server, window):
    """Sequences of the first half stray from their mean; those of the second have one event."""
    half = 200_000
    events = np.zeros(2 * half, writers.EVENT)
    events["t"] = 10 * np.arange(2 * half)
    events["x"][half + 1 :: 2] = 1
    result = jobs.trained(
        server, jobs.store(server, events), window=window, epochs=1, max_sequences=4000
    )
    stray = 0.5 if "events" in window else 0.25
    assert result["baseline_loss"] == pytest.approx(stray / 2, rel=0.2)


def test_sparse_windows_cost_nothing(server):
    events = writers.events_of((0, 0, 0, 1), (1, 0, 10**14, 1))
    result = jobs.trained(server, jobs.store(server, events), window={"duration_us": 1}, epochs=1)
    assert result["sequences"] == 1


@pytest.mark.heavy
def test_ten_seeds_on_a_real_recording(server, shared):
    recording = server.upload(shared / "recordings/aedat4/davis346_emlb_lz4.aedat4")["id"]
    for job in [server.submit(type="train", recordings=[recording], seed=s) for s in range(10)]:
        result = server.wait(job)["result"]
        assert result["validation_loss"] < result["baseline_loss"], job["spec"]["seed"]
