"""The test cluster itself: that its faults are real, and that it leaves nothing behind."""

import os
import select
import subprocess
import sys

import pytest

from support.cluster import NODES, Cluster
from support.product import ROOT

pytestmark = pytest.mark.cluster


def wait_for(cluster, job, state):
    cluster.wait_until(lambda: cluster.jobs()[job] == state)


def start_sleeper(cluster, node, *flags):
    """A job that runs on that node, and a descriptor that is readable once its process is gone."""
    job = cluster.submit("exec sleep 600", f"--nodelist={node}", *flags)
    (pid,) = cluster.wait_until(
        lambda: [pid for pid, line in cluster.processes(node).items() if line == ["sleep", "600"]]
    )
    return job, os.pidfd_open(pid)


def has_ended(process, seconds=0):
    return bool(select.select([process], [], [], seconds)[0])


def test_a_servers_commands_reach_both_nodes(cluster, tmp_path):
    env = cluster.server(tmp_path / "data").env
    for node in NODES:
        command = ["sbatch", "--parsable", "-w", node, "--wrap", "echo $SLURMD_NODENAME"]
        job = subprocess.check_output(command, env=env, cwd=tmp_path, text=True).strip()
        wait_for(cluster, job, "COMPLETED")
        assert (tmp_path / f"slurm-{job}.out").read_text() == f"{node}\n"
    assert cluster.calls() == ["sbatch", "sbatch"]


def test_a_lost_node_takes_only_its_own_jobs_and_comes_back(cluster):
    lost, lost_process = start_sleeper(cluster, "node1", "--no-requeue")
    kept, kept_process = start_sleeper(cluster, "node2")
    cluster.node_down("node1")
    wait_for(cluster, lost, "NODE_FAIL")
    assert has_ended(lost_process)
    assert not has_ended(kept_process)
    assert cluster.jobs()[kept] == "RUNNING"
    cluster.node_up("node1")
    wait_for(cluster, cluster.submit("true", "--nodelist=node1"), "COMPLETED")


def test_jobs_outlive_the_controller(cluster):
    job, process = start_sleeper(cluster, "node1")
    cluster.stop_controller()
    cluster.run("squeue", expect=1)
    cluster.start_controller()
    assert cluster.jobs()[job] == "RUNNING"
    assert not has_ended(process)


def test_an_urgent_job_preempts(cluster):
    job, _ = start_sleeper(cluster, "node1", "--no-requeue", "--cpus-per-task=4")
    cluster.submit("true", "--partition=urgent", "--nodelist=node1")
    wait_for(cluster, job, "PREEMPTED")


def test_a_second_cluster_is_apart_from_the_first(cluster, tmp_path):
    with Cluster(tmp_path, FirstJobId=5000) as other:
        wait_for(other, other.submit("true"), "COMPLETED")
        assert list(other.jobs()) == ["5000"]
    assert "5000" not in cluster.jobs()


ABANDON = """
import sys
from support.cluster import Cluster
with Cluster(sys.argv[1]) as cluster:
    cluster.submit("exec sleep 600", "--nodelist=node1")
    cluster.wait_until(lambda: ["sleep", "600"] in cluster.processes("node1").values())
    pids = [pid for name in cluster.daemons for pid in cluster.processes(name)]
    print(cluster.network.pid, *pids, flush=True)
    input()
"""


def test_a_killed_test_run_leaves_no_process(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", ABANDON, tmp_path],
        cwd=ROOT / "tests",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as run:
        processes = [os.pidfd_open(int(pid)) for pid in run.stdout.readline().split()]
        run.kill()
    assert len(processes) > 6
    assert all(has_ended(process, 60) for process in processes)
