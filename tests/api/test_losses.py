"""A train job's loss curve, held to the one in its model.h5."""

import os
import shutil
import signal

import numpy as np
import pytest

from support import jobs
from support.product import ROOT, Server
from support.serving import children, clip, listed, read_job, start_endless, until
from support.streams import curve_of, named, read_all, through, watch


def losses(server, job):
    return server.get(f"/v1/jobs/{job['id']}/losses").json()


def assert_is_of_the_model(curve, server, job):
    stored = jobs.datasets(jobs.artifact(server, job))
    rows = np.array(curve["epochs"]) - 1
    assert (rows[0], rows[-1] + 1) == (0, len(stored["training/training_loss"]))
    for name in ("training_loss", "validation_loss"):
        assert curve[name] == pytest.approx(stored[f"training/{name}"][rows], rel=1e-6)


def assert_is_even(epochs):
    assert len(epochs) == epochs[-1] or 1024 <= len(epochs) <= 2049
    assert epochs[0] == 1
    assert len(set(np.diff(epochs[:-1]))) <= 1


@pytest.mark.parametrize("epochs", [1, 2048, 2049, 9000])
def test_the_curve_has_every_epoch_or_is_thinned_evenly(server, epochs):
    recording = server.upload(clip(events=4))["id"]
    job = server.run_job(type="train", recordings=[recording], epochs=epochs)
    curve = losses(server, job)
    assert (len(curve["epochs"]) == epochs) == (epochs <= 2048)
    assert_is_even(curve["epochs"])
    assert_is_of_the_model(curve, server, job)
    assert curve_of(read_all(server, job)) == curve
    server.delete(f"/v1/artifacts/{job['artifacts'][0]['id']}")
    server.delete(f"/v1/models/{job['result']['model']}")
    assert losses(server, job) == curve


def test_an_encode_job_has_an_empty_curve(server):
    job = server.run_job(type="encode", recordings=[server.upload(clip())["id"]])
    assert losses(server, job) == {"epochs": [], "training_loss": [], "validation_loss": []}


def test_a_cancelled_job_keeps_its_curve(own_server):
    job = start_endless(own_server, own_server.upload(clip(events=20_000))["id"])
    so_far = losses(own_server, job)
    assert so_far["epochs"][-1] >= job["progress"]["epoch"]
    with watch(own_server, job) as events:
        own_server.post(f"/v1/jobs/{job['id']}/cancel", 200)
        streamed = curve_of(list(events))
    own_server.kill()
    own_server.start()
    assert losses(own_server, job) == streamed
    assert streamed["epochs"] == list(range(1, len(streamed["epochs"]) + 1))


def test_a_crash_of_the_task_neither_repeats_nor_skips_an_epoch(own_server):
    job = start_endless(own_server, own_server.upload(clip(events=20_000))["id"])
    with watch(own_server, job) as events:
        os.kill(children(own_server)[0], signal.SIGKILL)
        seen = through(events, "status", status="running")
        seen += through(events, "loss")
    assert [data["status"] for data in named(seen, "status")] == ["queued", "running"]
    epochs = curve_of(seen)["epochs"]
    assert epochs == list(range(1, len(epochs) + 1))


@pytest.mark.parametrize("ending", [Server.stop, Server.kill])
def test_the_curve_is_whole_after_a_restart(own_server, ending):
    job = start_endless(own_server, own_server.upload(clip(events=20_000))["id"])
    before = losses(own_server, job)
    ending(own_server)
    own_server.start()
    until(lambda: read_job(own_server, job)["progress"].get("epoch", 0) > before["epochs"][-1])
    after = losses(own_server, job)
    assert_is_even(after["epochs"])
    assert {name: values[: len(before[name])] for name, values in after.items()} == before


def test_a_job_of_the_first_release_has_its_curve(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "fixtures" / "schema-1.tar.xz", tmp_path / "data")
    with Server(tmp_path / "data", "--threads", 1) as server:
        job = read_job(server, {"id": listed(server, "jobs", type="train", status="succeeded")[-1]})
        curve = losses(server, job)
        assert len(curve["epochs"]) == job["result"]["epochs"]
        assert_is_of_the_model(curve, server, job)
        assert curve_of(read_all(server, job)) == curve
