"""What a job's spec may say."""

import pytest

from support import jobs, writers


@pytest.fixture(scope="module")
def recording(server):
    return jobs.store(server, writers.events_of((0, 0, 0, 1), (39, 29, 10**8, 0)))


@pytest.mark.parametrize(
    ("kind", "fields", "named"),
    [
        ("fit", {}, "type"),
        ("train", {"epoch": 3}, "epoch"),
        ("train", {"model": "paper-v1"}, "model"),
        ("train", {"epochs": 0}, "epochs"),
        ("train", {"epochs": 1.5}, "epochs"),
        ("train", {"epochs": "3"}, "epochs"),
        ("train", {"learning_rate": 0}, "learning_rate"),
        ("train", {"layers": []}, "layers"),
        ("train", {"layers": [257]}, "layers"),
        ("train", {"layers": [4] * 9}, "layers"),
        ("train", {"layers": [4], "init_model": "paper-v1"}, "layers"),
        ("train", {"inputs": ["u", "colour"]}, "colour"),
        ("train", {"targets": ["u", "u"]}, "twice"),
        ("train", {"inputs": []}, "inputs"),
        ("train", {"inputs": ["u"], "init_model": "rich-v1"}, "inputs"),
        ("train", {"targets": ["polarity"], "init_model": "paper-v1"}, "targets"),
        ("train", {"preset": "rich", "init_model": "paper-v1"}, "preset"),
        ("train", {"preset": "best"}, "paper, rich"),
        ("train", {"init_model": None}, "init_model"),
        ("encode", {"model": ""}, "model"),
        ("encode", {"model": None}, "model"),
        ("encode", {"recordings": []}, "recordings"),
        ("encode", {"recordings": [None]}, "recordings"),
        ("encode", {"recordings": "rec_1"}, "recordings"),
        ("encode", {"window": 100}, "window"),
        ("encode", {"window": {"events": 0}}, "window.events"),
        ("encode", {"window": {"events": 2**24 + 1}}, "window.events"),
        ("encode", {"window": {"duration": 5}}, "window.duration"),
        ("encode", {"window": {"events": 5, "duration_us": 5}}, "exactly one"),
        ("encode", {"window": {"whole": False}}, "exactly one"),
        ("encode", {"window": {"events": 5, "origin_us": 0}}, "origin_us"),
        ("encode", {"window": {"duration_us": 1}}, "10000000"),
        ("encode", {"polarity": "both"}, "merge, split, on, off"),
        ("encode", {"width": 39}, "width"),
        ("encode", {"t_start_us": 5, "t_end_us": 5}, "t_end_us"),
        ("encode", {"t_start_us": 5, "window": {"duration_us": 2}}, "10000000"),
        ("encode", {"window": {"whole": True, "ends_us": [5]}}, "ends_us"),
        ("encode", {"window": {"events": 9, "ends_us": []}}, "ends_us"),
        ("encode", {"representation": "voxel", "dtype": "uint8"}, "signed"),
        ("encode", {"values": "raw", "dtype": "uint8"}, "signed"),
        ("encode", {"representation": "count", "bins": 3}, "voxel"),
    ],
)
def test_a_bad_spec_is_refused_at_once(server, recording, kind, fields, named):
    problem = server.submit(422, **{"type": kind, "recordings": [recording], **fields})
    assert named in problem["detail"]
    assert server.get(f"/v1/jobs?recording={recording}").json()["items"] == []


def test_the_input_is_required_and_must_exist(server, recording):
    assert "recordings" in server.submit(422, type="train")["detail"]
    assert "rec_gone" in server.submit(404, type="train", recordings=["rec_gone"])["detail"]
    assert (
        "mod_x"
        in server.submit(404, type="encode", recordings=[recording], model="mod_x")["detail"]
    )


def test_a_grid_past_the_limit_is_refused(server):
    recording = jobs.store(server, jobs.scattered(10))
    model = jobs.trained(server, recording, layers=[5], epochs=1)["model"]
    size = {"width": 8192, "height": 8192}
    problem = server.submit(422, type="encode", recordings=[recording], model=model, **size)
    assert problem["code"] == "limit_exceeded"


def test_defaults_are_filled_in_and_a_resolved_spec_resolves_to_itself(server):
    recordings = [jobs.store(server, jobs.scattered(10))]
    job = server.run_job(type="encode", recordings=recordings, window={"tail": "keep"})
    assert job["spec"] == {
        "type": "encode",
        "recordings": recordings,
        "window": {"events": 10000, "tail": "keep"},
        "polarity": "merge",
        "representation": "lstm",
        "model": "paper-v1",
        "values": "scaled",
        "denoise": False,
        "downscale": 1,
        "stack": 1,
        "dtype": "float32",
    }
    train = server.run_job(type="train", recordings=recordings, epochs=2e0)
    assert (train["spec"]["min_steps"], train["spec"]["patience"]) == (0, 0)
    for spec in (job["spec"], train["spec"]):
        assert server.run_job(**spec)["spec"] == spec


def test_a_model_does_not_pass_on_its_origin(server):
    recording = jobs.store(server, jobs.scattered(10))
    window = {"duration_us": 50_000, "origin_us": -7}
    model = jobs.trained(server, recording, window=window, epochs=1)["model"]
    job = server.run_job(type="encode", recordings=[recording], model=model)
    assert job["spec"]["window"] == {"duration_us": 50_000}
