"""Models whose events bring more than their time, against the NumPy reference."""

import numpy as np
import pytest

from reference import pipeline
from support import jobs, writers
from support.product import ROOT, run

EVENTS = jobs.scattered(6000, t0=1_600_000_000_000_000)
EDGES = ["edge_0", "edge_45", "edge_90", "edge_135"]
BINS = [f"{sign}_{part}" for sign in ("off", "on") for part in ("early", "middle", "late")]
FEATURES = ["u", "polarity", *BINS, *EDGES]
RICH = ROOT / "models" / "rich-v1.h5"


@pytest.fixture(scope="module")
def recording(server):
    return jobs.store(server, EVENTS)


def check(server, recording, model, events=EVENTS, **spec):
    job = server.run_job(type="encode", recordings=[recording], model=model, **spec)
    expected = pipeline.encode(events, jobs.checkpoint(server, model), 40, 30, **spec)
    pipeline.assert_matches(jobs.artifact(server, job), expected)


def described(server, model):
    return server.get(f"/v1/models/{model}").json()


@pytest.mark.parametrize("inputs", [*([name] for name in FEATURES), FEATURES[::-1]], ids="+".join)
def test_each_feature_follows_its_definition(server, recording, inputs):
    spec = {"inputs": inputs, "targets": ["on_late", "u"], "layers": [5, 2], "epochs": 1}
    model = jobs.trained(server, recording, **spec)["model"]
    assert described(server, model)["inputs"] == inputs
    assert described(server, model)["targets"] == spec["targets"]
    check(server, recording, model, window={"events": 700}, values="raw")


@pytest.mark.parametrize("polarity", ["merge", "split", "on", "off"])
@pytest.mark.parametrize("window", [{"whole": True}, {"duration_us": 400}], ids=["whole", "sparse"])
def test_rich_v1(server, recording, window, polarity):
    check(server, recording, "rich-v1", window=window, polarity=polarity)


@pytest.mark.parametrize(("step", "edge"), [((0, 1), 0), ((-1, 1), 1), ((1, 0), 2), ((1, 1), 3)])
def test_rich_v1_gives_each_direction_a_channel(server, step, edge):
    across = (1, 0) if step[1] else (0, 1)
    line = [
        (20 + k * step[0] + on * across[0], 15 + k * step[1] + on * across[1], t, on)
        for t in range(3)
        for k in range(-8, 9)
        for on in (0, 1)
    ]
    grid = jobs.encoded(server, jobs.store(server, writers.events_of(*line)), model="rich-v1")
    expected = [*[np.tanh(0.5)] * 3, 0, 0, 0, *np.eye(4)[edge]]
    np.testing.assert_allclose(grid["grids"][0, :, 15, 20], expected, atol=0.25)


def test_targets_reach_the_trainer_in_their_own_columns(server, recording):
    spec = {"inputs": ["edge_0", "u"], "targets": ["polarity"], "window": {"whole": True}}
    only_on = jobs.trained(server, recording, polarity="on", epochs=1, **spec)
    assert only_on["baseline_loss"] == 0
    assert jobs.trained(server, recording, epochs=1, **spec)["baseline_loss"] > 0.5


def test_the_preset_gives_the_settings_of_rich_v1_and_yields_to_the_request(server, recording):
    rich = described(server, "rich-v1")
    own = described(server, jobs.trained(server, recording, preset="rich", epochs=1)["model"])
    for name in "layers", "inputs", "targets":
        assert own[name] == own["spec"][name] == rich[name]
    narrow = jobs.trained(server, recording, preset="rich", layers=[3], epochs=1)["model"]
    assert described(server, narrow)["layers"] == [3]


def test_fine_tuning_keeps_the_features_and_the_preset(server, recording):
    spec = {"init_model": "rich-v1", "epochs": 1}
    rich = described(server, "rich-v1")
    tuned = described(server, jobs.trained(server, recording, **spec)["model"])
    assert (tuned["inputs"], tuned["targets"]) == (rich["inputs"], rich["targets"])
    assert tuned["spec"]["preset"] == "rich"


@pytest.mark.parametrize(
    "name",
    [
        "dat/ncars_car_004397.dat",
        "nmnist_bin/nmnist_00002.bin",
        "aedat2/dvs128_person_walking.aedat",
        "evt2/gen3_vga_sparklers.raw",
    ],
)
def test_rich_v1_on_real_recordings(shared, tmp_path, name):
    path = shared / "recordings" / name
    run("convert", path, "-o", "all.npy", cwd=tmp_path)
    events = np.load(tmp_path / "all.npy")[:30_000]
    np.save(tmp_path / "some.npy", events)
    expected = pipeline.encode(events, RICH, int(events["x"].max()) + 1, int(events["y"].max()) + 1)
    for env in {}, {"EVENT_LSTM_KERNELS": "baseline"}:
        run("encode", "some.npy", "--model", "rich-v1", "-o", "grids.h5", cwd=tmp_path, env=env)
        pipeline.assert_matches(tmp_path / "grids.h5", expected, tolerance=5e-5)
