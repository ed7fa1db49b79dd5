"""A restarted server finds its Slurm jobs again, wherever the last one stopped."""

import shutil

import pytest

from support.admin import check
from support.serving import clip, quick, read_job, scratch, until
from support.slurm import UNREACHABLE, await_place

KILL_SERVER = "kill -9 $PPID; exit 1\n"


@pytest.fixture
def server(slurm, tmp_path):
    with slurm.server(tmp_path / "data") as running:
        yield running
    check(running.data)


@pytest.fixture
def job(server):
    """One that waits in Slurm's queue."""
    return await_place(server, server.submit(**quick(server.upload(clip())["id"])), job_ids=[100])


def submit_and_die(slurm, server, hook):
    """Submits a job, and kills the server at that point of sbatch."""
    with slurm.hook(hook, "until [ -e go ]; do sleep 0.01; done\n" + KILL_SERVER):
        job = server.submit(**quick(server.upload(clip())["id"]))
        (slurm.folder / "go").touch()
        server.process.wait()
    return job


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_job_outlives_the_server(slurm, server, job, end):
    getattr(server, end)()
    server.start()
    slurm.await_polls()
    assert read_job(server, job)["started_at"] == job["started_at"]
    slurm.run(slurm.submitted(0))
    server.wait(job)
    assert (slurm.count(), slurm.calls("scancel")) == (1, 0)


def test_a_job_that_ended_meanwhile_is_published_though_slurm_has_forgotten_it(slurm, server, job):
    server.stop()
    slurm.run(slurm.submitted(0))
    slurm.forget(slurm.submitted(0))
    server.start()
    epochs = server.wait(job)["result"]["epochs"]
    assert server.get(f"/v1/jobs/{job['id']}/losses").json()["epochs"][-1] == epochs
    assert slurm.count() == 1


def test_a_job_whose_id_was_not_recorded_is_found_by_its_name(slurm, server):
    job = submit_and_die(slurm, server, "sbatch.after")
    server.start()
    await_place(server, job, job_ids=[100])
    slurm.await_polls()
    slurm.run(slurm.submitted(0))
    server.wait(job)
    assert slurm.count() == 1


def test_one_that_has_also_ended_and_been_forgotten_is_found_by_its_files(slurm, server):
    job = submit_and_die(slurm, server, "sbatch.after")
    slurm.run(slurm.submitted(0))
    slurm.forget(slurm.submitted(0))
    server.start()
    server.wait(job)
    assert slurm.count() == 1


def test_one_that_never_reached_slurm_is_submitted(slurm, server):
    job = submit_and_die(slurm, server, "sbatch.before")
    server.start()
    slurm.run(slurm.submitted(0))
    server.wait(job)


def test_a_submission_that_turns_up_after_it_was_given_up_runs_no_task(slurm, server):
    job = submit_and_die(slurm, server, "sbatch.after")
    late = slurm.submitted(0)
    slurm.forget(late)
    server.start()
    second = slurm.submitted(1)
    assert slurm.start(late).wait() != 0
    assert not list(server.data.rglob("request.json"))
    slurm.run(second)
    server.wait(job)


def test_a_job_that_slurm_took_although_sbatch_timed_out_is_not_submitted_again(slurm, server):
    with slurm.hook("sbatch.after", "echo 'Socket timed out on send/recv operation' >&2; exit 1"):
        job = server.submit(**quick(server.upload(clip())["id"]))
        await_place(server, job, job_ids=[100], reason="Resources")
    slurm.run(slurm.submitted(0))
    server.wait(job)
    assert slurm.count() == 1


def test_a_cancel_is_delivered_later_even_if_the_job_is_deleted(slurm, server, job):
    with slurm.hook("scancel.before", UNREACHABLE):
        assert server.post(f"/v1/jobs/{job['id']}/cancel", 200).json()["status"] == "cancelled"
        server.delete(f"/v1/jobs/{job['id']}")
        until(lambda: slurm.calls("scancel") > 1)
        server.kill()
    assert scratch(server)
    server.start()
    until(lambda: slurm.states(slurm.submitted(0)) == ["CANCELLED"] and not scratch(server))


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_local_server_sees_through_what_is_out_and_submits_nothing(slurm, server, is_lost):
    server.stop()
    server.flags += ["--slurm-max-jobs", "1"]
    server.start()
    out, queued = (server.submit(**quick(server.upload(clip())["id"])) for _ in range(2))
    await_place(server, out, job_ids=[100])
    server.stop()
    server.flags[server.flags.index("slurm")] = "local"
    server.start()
    assert server.wait(queued)["slurm"] is None
    assert read_job(server, out)["status"] == "running"
    slurm.mark(slurm.submitted(0), "NODE_FAIL") if is_lost else slurm.run(slurm.submitted(0))
    assert (server.wait(out)["slurm"] is None) == is_lost
    assert slurm.count() == 1


def test_a_copy_of_the_data_leaves_the_originals_jobs_alone(slurm, server, job, tmp_path):
    server.stop()
    shutil.copytree(server.data, tmp_path / "copy", symlinks=True)
    with slurm.server(tmp_path / "copy") as copy:
        await_place(copy, job, job_ids=[101])
        copy.post(f"/v1/jobs/{job['id']}/cancel", 200)
        until(lambda: not scratch(copy))
    assert slurm.states(slurm.submitted(0)) == ["PENDING"]


def test_a_share_that_is_mounted_elsewhere_under_the_same_name_keeps_its_jobs(slurm, tmp_path):
    share = tmp_path / "share"
    (tmp_path / "old").mkdir()
    share.symlink_to("old")
    with slurm.server(tmp_path / "data", "--files", share / "files") as server:
        job = await_place(
            server, server.submit(**quick(server.upload(clip())["id"])), job_ids=[100]
        )
        server.stop()
        (tmp_path / "old").rename(tmp_path / "new")
        share.unlink()
        share.symlink_to("new")
        server.start()
        slurm.run(slurm.submitted(0))
        server.wait(job)
        assert slurm.count() == 1
