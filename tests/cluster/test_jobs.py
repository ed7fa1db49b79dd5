"""`serve --executor slurm` against a real Slurm."""

import os
import shlex
import signal

import pytest

from support import jobs
from support.admin import check
from support.cluster import Cluster
from support.markdown import blocks
from support.product import ROOT, run
from support.serving import ENDLESS, clip, quick, read_job, scratch, until
from support.slurm import EAGER, await_place, await_progress, encoding, run_locally

pytestmark = pytest.mark.cluster

FLAGS = (*EAGER, "--slurm-poll-seconds", 1, "--slurm-settle-seconds", 2)


@pytest.fixture
def server(cluster, tmp_path):
    with cluster.server(tmp_path / "da ta%j", *FLAGS, "--slurm-max-parts", 3) as running:
        yield running
    check(running.data)


def start_training(server, **spec):
    """Returns the job, its Slurm id and its node, once it has a checkpoint."""
    job = server.submit(**ENDLESS, recordings=[server.upload(clip())["id"]], **spec)
    await_progress(server, job)
    place = until(lambda: (now := read_job(server, job)["slurm"])["nodes"] and now)
    return job, str(place["job_ids"][0]), place["nodes"][0]


def submissions(cluster, job):
    """The ids of all that Slurm has had of the job."""
    return sorted(id_ for id_, name in cluster.jobs("Name").items() if job["id"] in name)


def tasks(cluster, node):
    return [pid for pid, words in cluster.processes(node).items() if words[1:2] == ["task"]]


def hold_jobs(cluster, is_held):
    cluster.run("scontrol", "update", "PartitionName=main", f"State={'DOWN' if is_held else 'UP'}")


def test_the_manuals_command_serves_from_a_share(cluster, tmp_path):
    (block,) = blocks(ROOT / "docs/cluster.md")
    words = shlex.split(block.text.replace("\\\n", "").replace("/share", str(tmp_path)))
    assert words[:4] == ["event-lstm", "serve", "--data", "data"]
    with cluster.server(tmp_path / "data", *words[4:]) as server:
        recording = server.upload(clip())["id"]
        assert server.run_job(**quick(recording))["slurm"] is None
        large = server.submit(**ENDLESS, recordings=[recording])
        await_progress(server, large)
        assert len(submissions(cluster, large)) == 1
        server.post(f"/v1/jobs/{large['id']}/cancel", 200)
        until(lambda: not scratch(server))


def test_a_model_is_that_of_a_local_run(cluster, server):
    spec = quick(server.upload(clip())["id"])
    job = server.run_job(**spec)
    until(lambda: not scratch(server))
    assert cluster.jobs()[str(job["slurm"]["job_ids"][0])] == "COMPLETED"
    local = run_locally(server, spec)
    assert job["result"]["validation_loss"] == local["result"]["validation_loss"]
    assert job["artifacts"][0]["sha256"] == local["artifacts"][0]["sha256"]


@pytest.mark.parametrize(("clips", "parts"), [(1, 1), (7, 3)])
def test_grids_are_those_of_a_local_run(cluster, server, clips, parts):
    spec = encoding(server, clips)
    job = server.run_job(**spec)
    assert job["slurm"]["parts_done"] == len(submissions(cluster, job)) == parts
    remote = jobs.artifact(server, job).getvalue()
    assert remote == jobs.artifact(server, run_locally(server, spec)).getvalue()


def test_an_array_spreads_over_both_nodes_with_the_files_apart(cluster, tmp_path):
    flags = ("--files", tmp_path / "share", "--slurm-options=--exclusive")
    with cluster.server(tmp_path / "data", *FLAGS, *flags) as server:
        job = server.run_job(**encoding(server, 4))
    nodes = cluster.jobs("NodeList")
    assert {nodes[id_] for id_ in submissions(cluster, job)} == {"node1", "node2"}


def test_slurm_gets_the_resources_and_cancelling_ends_the_task(cluster, tmp_path):
    flags = ("--slurm-partition", "urgent", "--slurm-account", "lab", "--slurm-seconds", 600)
    with cluster.server(tmp_path / "data", *FLAGS, *flags, "--job-memory-bytes", 1 << 30) as server:
        job, id_, node = start_training(server)
        shown = set(cluster.run("scontrol", "show", "job", id_).split())
        assert {"Partition=urgent", "Account=lab", "TimeLimit=00:10:00"} <= shown
        assert {"CPUs/Task=1", "MinMemoryNode=1280M"} <= shown
        assert server.get(f"/v1/jobs/{job['id']}/checkpoint").content.startswith(b"\x89HDF")
        server.post(f"/v1/jobs/{job['id']}/cancel", 200)
        until(lambda: not scratch(server))
        assert (cluster.jobs()[id_], tasks(cluster, node)) == ("CANCELLED", [])


def test_a_partition_that_the_cluster_lacks_fails_the_start(cluster, tmp_path):
    serve = ("serve", "--listen", "127.0.0.1:0", "--data", tmp_path / "data", "--executor", "slurm")
    said = run(*serve, "--slurm-partition", "absent", env=cluster.env, expect=2).stderr
    assert "invalid partition" in said


def test_a_job_with_more_memory_than_any_node_fails_with_the_reason(cluster, tmp_path):
    with cluster.server(tmp_path / "data", *FLAGS, "--slurm-memory-bytes", 1 << 40) as server:
        job = server.run_job("failed", **quick(server.upload(clip())["id"]))
    assert "Memory specification" in job["error"]["detail"]


def test_a_job_with_more_cpus_than_any_node_says_why_it_waits(cluster, tmp_path):
    flags = ("--executor", "slurm", "--slurm-min-core-seconds", 0, "--slurm-cpus", 64)
    with cluster.server(tmp_path / "data", *flags) as server:
        await_place(server, server.submit(**encoding(server, 1)), reason="PartitionConfig")


def test_the_server_starts_while_all_nodes_are_drained(cluster, tmp_path):
    cluster.run("scontrol", "update", "NodeName=node[1-2]", "State=DRAIN", "Reason=repairs")
    with cluster.server(tmp_path / "data", *FLAGS) as server:
        job = await_place(server, server.submit(**encoding(server, 1)), state="pending")
        cluster.run("scontrol", "update", "NodeName=node[1-2]", "State=RESUME")
        server.wait(job)


def test_a_killed_task_goes_on_from_its_checkpoint_until_the_third_time(cluster, server):
    job, _, _ = start_training(server)
    killed = set()
    for time in range(3):
        (pid,) = until(lambda: {*tasks(cluster, "node1"), *tasks(cluster, "node2")} - killed)
        if time > 0:
            await_progress(server, job, "resumed_from_epoch")
        os.kill(pid, signal.SIGKILL)
        killed.add(pid)
    error = server.wait(job, "failed")["error"]
    assert error["code"] == "worker_crashed"
    assert "signal 9" in error["detail"]
    assert len(submissions(cluster, job)) == 3


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_task_runs_on_through_a_restart(cluster, server, end):
    job, id_, node = start_training(server)
    before, epoch = tasks(cluster, node), await_progress(server, job)
    getattr(server, end)()
    server.start()
    await_progress(server, job, above=await_progress(server, job, above=epoch))
    assert (submissions(cluster, job), tasks(cluster, node)) == ([id_], before)
    assert server.get(f"/v1/jobs/{job['id']}/losses").json()["epochs"][0] == 1


def test_an_array_that_ended_and_was_forgotten_meanwhile_is_published(tmp_path):
    with (
        Cluster(tmp_path / "slurm", MinJobAge=2) as cluster,
        cluster.server(tmp_path / "data", *FLAGS) as server,
    ):
        hold_jobs(cluster, True)
        job = server.submit(**encoding(server, 2))
        ids = await_place(server, job, reason="PartitionDown")["slurm"]["job_ids"]
        server.kill()
        hold_jobs(cluster, False)
        cluster.wait_until(lambda: not cluster.jobs(), seconds=300)
        server.start()
        assert server.wait(job)["slurm"]["job_ids"] == ids


@pytest.mark.parametrize("blow", ["requeue", "lost node", "pre-emption"])
@pytest.mark.parametrize("policy", ["--requeue", "--no-requeue"])
def test_training_goes_on_after_a_blow(cluster, tmp_path, blow, policy):
    if (blow, policy) == ("requeue", "--no-requeue"):
        blow = "suspend"
    with cluster.server(tmp_path / "data", *FLAGS, f"--slurm-options={policy}") as server:
        job, id_, node = start_training(server)
        if blow == "lost node":
            cluster.node_down(node)
        elif blow == "pre-emption":
            cluster.submit("true", "-p", "urgent", "-w", node, "--exclusive")
        else:
            cluster.run("scontrol", blow, id_)
        if blow == "suspend":
            await_place(server, job, state="pending", reason="SUSPENDED")
            cluster.run("scontrol", "resume", id_)
        else:
            await_progress(server, job, "resumed_from_epoch")
        await_progress(server, job, above=await_progress(server, job))
        await_place(server, job, state="running")
        is_same = policy == "--requeue" or blow == "suspend"
        assert len(submissions(cluster, job)) == (1 if is_same else 2)


def test_training_goes_on_past_slurms_time_limit(cluster, tmp_path):
    with cluster.server(tmp_path / "data", *FLAGS, "--slurm-seconds", 60) as server:
        job, id_, _ = start_training(server)
        cluster.wait_until(lambda: cluster.jobs()[id_] == "TIMEOUT", seconds=300)
        await_progress(server, job, "resumed_from_epoch")
        assert len(submissions(cluster, job)) == 2


@pytest.mark.parametrize("clips", [1, 3])
def test_an_admins_scancel_fails_the_job(cluster, server, clips):
    hold_jobs(cluster, True)
    job = await_place(server, server.submit(**encoding(server, clips)), reason="PartitionDown")
    cluster.run("scancel", *job["slurm"]["job_ids"])
    assert "cancelled in Slurm" in server.wait(job, "failed")["error"]["detail"]


def test_submitting_and_cancelling_wait_for_the_controller(cluster, server):
    running, id_, _ = start_training(server)
    cluster.stop_controller()
    await_progress(server, running, above=await_progress(server, running))
    server.post(f"/v1/jobs/{running['id']}/cancel", 200)
    job = server.submit(**quick(server.upload(clip())["id"]))
    assert "Unable to contact" in until(
        lambda: (read_job(server, job)["slurm"] or {}).get("reason")
    )
    cluster.start_controller()
    server.wait(job)
    until(lambda: not scratch(server))
    assert (cluster.jobs()[id_], len(submissions(cluster, job))) == ("CANCELLED", 1)
