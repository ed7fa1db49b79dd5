"""Training that is interrupted, and its checkpoint so far."""

import hashlib
import io
import json
import os
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.jobs import artifact, datasets, encoded
from support.product import run
from support.serving import (
    ENDLESS,
    blobs,
    children,
    clip,
    quick,
    read_job,
    scratch,
    start_endless,
    until,
)
from support.wire import problem


def folder(server, job):
    return server.data / "files" / "scratch" / job["id"]


def saved(server, job):
    return folder(server, job) / "kept-checkpoint.h5"


def checkpoint(server, job, expect=200, **options):
    return server.get(f"/v1/jobs/{job['id']}/checkpoint", expect, **options)


def saved_epoch(answer):
    if answer.status_code == 409:
        return 0
    with h5py.File(io.BytesIO(answer.content)) as file:
        return json.loads(file["training/state"].attrs["numbers"])["epoch"]


def progress_once(server, job, condition):
    return until(lambda: condition(progress := read_job(server, job)["progress"]) and progress)


def workers_cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[13]) / os.sysconf("SC_CLK_TCK")


def lasting_job(server, **spec):
    """A finished train job that takes long enough to be interrupted, on any machine."""
    epochs = 8
    while True:
        before = workers_cpu_seconds(server)
        job = server.run_job(type="train", epochs=epochs, patience=0, **spec)
        seconds = workers_cpu_seconds(server) - before
        if seconds > 1.5:
            return job
        epochs = int(epochs * min(8, 2 / max(seconds, 0.01)))


def kill_server(server):
    server.kill()
    server.start()


def stop_server(server):
    server.stop()
    server.start()


def kill_worker(server):
    os.kill(children(server)[0], signal.SIGKILL)


@pytest.mark.parametrize("fields", [{}, {"preset": "rich", "denoise": True}])
def test_an_interrupted_run_ends_with_the_same_bits(single, fields):
    spec = {"recordings": [single.upload(clip(events=5000))["id"]], **fields}
    whole = lasting_job(single, **spec)
    job = single.submit(type="train", epochs=whole["spec"]["epochs"], patience=0, **spec)
    resumed = 0
    for interrupt in (kill_server, kill_worker, stop_server):
        until(lambda last=resumed: saved_epoch(checkpoint(single, job, None)) > last)
        interrupt(single)
        resumed = progress_once(
            single, job, lambda now, last=resumed: now.get("resumed_from_epoch", 0) > last
        )["resumed_from_epoch"]
    job = single.wait(job)
    assert artifact(single, job).read() == artifact(single, whole).read()
    assert job["result"].pop("resumed_from_epoch") == resumed
    for result in (job["result"], whole["result"]):
        del result["model"], result["seconds"]
    assert job["result"] == whole["result"]
    until(lambda: not scratch(single))


def test_progress_goes_on_from_the_epoch_that_was_shown(single):
    job = start_endless(single, single.upload(clip(events=40_000))["id"], layers=[48, 1])
    kill_server(single)
    progress = progress_once(single, job, lambda now: "epoch" in now)
    assert progress["epoch"] >= progress["resumed_from_epoch"] >= 1
    assert progress["fraction"] >= 0.999 * progress["resumed_from_epoch"] / ENDLESS["epochs"]
    assert "resumed_from_fraction" not in progress
    progress_once(single, job, lambda now: now["eta_s"])


def flip_a_bit(path, _):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def cut_short(path, _):
    os.truncate(path, 10)


def swap_for_another_job_s(path, other):
    path.write_bytes(other)


@pytest.mark.parametrize("spoil", [flip_a_bit, cut_short, swap_for_another_job_s])
def test_a_damaged_or_foreign_checkpoint_means_starting_afresh(single, spoil):
    recording = single.upload(clip())["id"]
    other = start_endless(single, recording, seed=1)
    foreign = checkpoint(single, other).content
    single.post(f"/v1/jobs/{other['id']}/cancel", 200)
    job = start_endless(single, recording)
    single.stop()
    spoil(saved(single, job), foreign)
    single.start()
    assert "resumed_from_epoch" not in progress_once(single, job, lambda now: "epoch" in now)
    assert "training starts afresh" in single.log.read_text()


def test_a_save_that_fails_does_not_end_the_run(single):
    recording = single.upload(clip())["id"]
    blocker = start_endless(single, recording)
    job = single.submit(**ENDLESS, recordings=[recording])
    (folder(single, job) / "checkpoint.new").mkdir(parents=True)
    single.post(f"/v1/jobs/{blocker['id']}/cancel", 200)
    progress_once(single, job, lambda now: "epoch" in now)
    assert "cannot save a checkpoint" in single.log.read_text()
    (folder(single, job) / "checkpoint.new").rmdir()
    until(lambda: checkpoint(single, job, None).ok)


def test_a_running_job_s_checkpoint_is_a_model(own_server, tmp_path):
    recording = own_server.upload(clip())["id"]
    job = start_endless(own_server, recording)
    answer = checkpoint(own_server, job)
    assert answer.headers["ETag"] == f'"{hashlib.sha256(answer.content).hexdigest()}"'
    own_server.post(f"/v1/jobs/{job['id']}/cancel", 200)
    found = datasets(io.BytesIO(answer.content))

    # Its weights and their fit are those of a run that ends there.
    ended = own_server.run_job(**{**quick(recording), "epochs": saved_epoch(answer)}, patience=0)
    for name, values in datasets(artifact(own_server, ended)).items():
        np.testing.assert_array_equal(found[name], values, name)

    model = own_server.post("/v1/models", 201, data=answer.content).json()
    grids = encoded(own_server, recording, model=model["id"])["grids"]
    (tmp_path / "model.h5").write_bytes(answer.content)
    (tmp_path / "clip.csv").write_bytes(clip())
    run("encode", "clip.csv", "--model", "model.h5", "-o", "grids.h5", cwd=tmp_path)
    np.testing.assert_array_equal(datasets(tmp_path / "grids.h5")["grids"], grids)


def test_a_succeeded_job_s_checkpoint_is_its_model(server):
    job = server.run_job(**quick(server.upload(clip())["id"]))
    content = artifact(server, job).read()
    assert not [name for name in datasets(io.BytesIO(content)) if "state" in name]
    for path in (f"artifacts/{job['artifacts'][0]['id']}", f"models/{job['result']['model']}"):
        assert checkpoint(server, job).content == content
        server.delete(f"/v1/{path}")
    assert "deleted" in problem(checkpoint(server, job, None), 409, "conflict")


def test_a_job_without_a_checkpoint_says_why(single):
    recording = single.upload(clip())["id"]
    encode = single.run_job(type="encode", recordings=[recording])
    running = start_endless(single, recording)
    queued, cancelled = (single.submit(**quick(recording)) for _ in range(2))
    single.post(f"/v1/jobs/{cancelled['id']}/cancel", 200)
    for job, cause in [(encode, "not a train job"), (queued, "yet"), (cancelled, "cancelled")]:
        assert cause in problem(checkpoint(single, job, None), 409, "conflict")
    token = run("token", "create", "other", "--data", single.data).stdout.strip()
    checkpoint(single, running, 404, headers={"Authorization": f"Bearer {token}"})


def test_a_queued_job_keeps_its_folder_until_it_is_cancelled(own_server):
    recording = own_server.upload(clip())["id"]
    jobs = [start_endless(own_server, recording) for _ in range(2)]
    own_server.kill()
    folder(own_server, {"id": "job_" + "0" * 32}).mkdir()
    own_server.flags += ["--workers", "1"]
    own_server.start()
    until(lambda: children(own_server))
    assert set(scratch(own_server)) == {folder(own_server, job) for job in jobs}
    (queued,) = (job for job in jobs if read_job(own_server, job)["status"] == "queued")
    assert checkpoint(own_server, queued).content == saved(own_server, queued).read_bytes()
    own_server.post(f"/v1/jobs/{queued['id']}/cancel", 200)
    assert not folder(own_server, queued).exists()


def test_what_an_earlier_try_left_is_never_published(single):
    job = start_endless(single, single.upload(clip())["id"])
    single.stop()
    before = blobs(single)
    files = [{"name": "model.h5", "bytes": 5, "sha256": "0" * 64}]
    (folder(single, job) / "model.h5").write_text("stale")
    (folder(single, job) / "outcome.json").write_text(json.dumps({"result": {}, "files": files}))
    single.start()
    (worker,) = until(lambda: children(single))
    os.kill(worker, signal.SIGKILL)
    until(lambda: set(children(single)) - {worker})
    assert (read_job(single, job)["status"], blobs(single)) == ("running", before)


def test_a_job_that_an_older_database_runs_again_spares_its_first_model(single, tmp_path):
    recording = single.upload(clip())["id"]
    blocker = start_endless(single, recording)
    job = single.submit(**quick(recording))
    single.stop()
    catalogue = single.data / "catalogue"
    shutil.copytree(catalogue, tmp_path / "older")
    published = []
    for _ in range(2):
        single.start()
        single.post(f"/v1/jobs/{blocker['id']}/cancel", 200)
        single.wait(job)
        single.stop()
        files = (single.data / "files" / "blobs").iterdir()
        published.append({(path.name, path.stat().st_ino) for path in files})
        shutil.rmtree(catalogue)
        shutil.copytree(tmp_path / "older", catalogue)
    assert published[0] < published[1]
