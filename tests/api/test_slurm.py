"""What the server asks of Slurm, and what it makes of each way that a Slurm job can end."""

import os

import jsonschema
import pytest

from support import jobs, streams
from support.openapi import SCHEMAS
from support.product import BINARY, run
from support.serving import ENDLESS, children, clip, quick, read_job, scratch, until
from support.slurm import UNREACHABLE, await_place, await_progress, encoding, run_locally


@pytest.fixture
def server(slurm, tmp_path):
    with slurm.server(tmp_path / "data") as running:
        yield running


def submit_quick(server):
    return server.submit(**quick(server.upload(clip())["id"]))


def submit_endless(server):
    return server.submit(**ENDLESS, recordings=[server.upload(clip())["id"]])


def test_sbatch_gets_the_flags_and_nothing_of_a_users_or_the_environment(slurm, tmp_path):
    flags = ("--slurm-partition", "cpu", "--slurm-qos", "low", "--slurm-seconds", 90)
    flags += ("--slurm-memory-bytes", 3 << 30, "--slurm-options=--constraint=a&b  --nice=5")
    env = {
        "EVENT_LSTM_SLURM_ACCOUNT": "lab",
        "SBATCH_PARTITION": "other",
        "SQUEUE_STATES": "R",
        "SLURM_ARRAY_TASK_ID": "3",
        "SLURM_CONF": "/etc/lab.conf",
    }
    name = "$(touch pwned); --wrap=x"
    with slurm.server(tmp_path / "da ta%j '$x\\", *flags, env=env) as server:
        job = server.submit(**quick(server.upload(clip(), name=name)["id"]), name=name)
        sent = slurm.submitted(0)
        wanted = {"--partition": "cpu", "--account": "lab", "--qos": "low", "--time": "2"}
        wanted |= {"--mem": "3072M", "--cpus-per-task": "1", "--constraint": "a&b", "--nice": "5"}
        assert wanted.items() <= sent.options.items()
        assert job["id"] in sent.options["--job-name"]
        assert sent.script[1] == str(BINARY)
        assert "pwned" not in repr(sent)
        assert sent.environment.keys() & env.keys() == {"SLURM_CONF"}
        slurm.run(sent)
        assert server.wait(job)["name"] == name


@pytest.mark.parametrize(
    ("flags", "complaint", "cause"),
    [
        ((), "invalid partition specified: x", "invalid partition specified: x"),
        (("--slurm-binary", "event-lstm"), None, "--slurm-binary must be an absolute path"),
        (("--slurm-options=-p x",), None, "--slurm-options takes words like --name=value"),
        (("--slurm-options=--clus=other",), None, "--slurm-options cannot hold --clusters"),
    ],
)
def test_flags_that_would_fail_every_job_fail_the_start(slurm, tmp_path, flags, complaint, cause):
    serve = ("serve", "--listen", "127.0.0.1:0", "--data", tmp_path / "data", "--executor", "slurm")
    with slurm.hook("sbatch.before", f"echo '{complaint}' >&2; exit 1" if complaint else ""):
        assert cause in run(*serve, *flags, env=slurm.env, expect=2).stderr
    assert "cannot run sbatch" in run(*serve, env={"PATH": str(tmp_path)}, expect=2).stderr


def test_a_job_that_slurm_refuses_fails_with_the_reason(slurm, server):
    with slurm.hook("sbatch.before", "echo 'sbatch: error: Invalid account' >&2; exit 1"):
        error = server.wait(submit_quick(server), "failed")["error"]
    assert error["detail"] == "Slurm did not take the job: sbatch: error: Invalid account"


def test_users_see_slurms_words_without_the_servers_paths(slurm, server):
    with slurm.hook("sbatch.before", "echo 'Cannot send/recv \"/etc/lab/x\": /srv/y' >&2; exit 1"):
        error = server.wait(submit_quick(server), "failed")["error"]
    assert error["detail"] == 'Slurm did not take the job: Cannot send/recv "*": *'


def test_an_array_is_sent_in_pieces_that_fit_the_accounts_limit(slurm, server):
    limit = """
        asked=$(printf '%s\\n' $words | sed -n 's/^--array=//p' | tr , '\\n' | wc -l)
        if [ $((asked + $(cat job*/rows 2>/dev/null | grep -c PENDING))) -gt 2 ]; then
            echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1
        fi"""
    with slurm.hook("sbatch.before", limit):
        job = server.submit(**encoding(server, 4))
        assert slurm.submitted(0).options["--array"] == "0,1"
        await_place(server, job, reason="sbatch: error: QOSMaxSubmitJobPerUserLimit")
        for number, part in ((0, 0), (0, 1), (1, 2), (2, 3)):
            slurm.run(slurm.submitted(number), part)
        assert server.wait(job)["result"]["clips"] == 4


def test_a_job_that_waits_in_slurm_costs_no_local_turn(slurm, tmp_path):
    server = slurm.server(tmp_path / "data", "--workers", 1)
    server.flags[server.flags.index("--slurm-min-core-seconds") + 1] = str(10**6)
    with server:
        alice, bob = server.user("alice"), server.user("bob")
        his = [submit_endless(bob) for _ in range(3)]
        huge = ENDLESS | {"layers": [256] * 8, "batch_size": 4096}
        alice.submit(**huge, recordings=[alice.upload(clip())["id"]])
        slurm.submitted(0)
        hers = submit_quick(alice)
        assert hers["queue_position"] == 1
        bob.post(f"/v1/jobs/{his[0]['id']}/cancel", 200)
        alice.wait(hers)


def test_a_node_that_is_slow_to_clean_up_holds_no_place(slurm, tmp_path):
    with slurm.server(tmp_path / "data", "--slurm-max-jobs", 1) as server:
        first, _ = submit_quick(server), submit_quick(server)
        slurm.start(slurm.submitted(0), state="COMPLETING")
        server.wait(first)
        slurm.submitted(1)
        assert slurm.calls("scancel") == 1


def test_training_shows_its_place_and_streams_as_it_does_locally(slurm, server):
    spec = {**quick(server.upload(clip())["id"]), "epochs": 5, "min_steps": 0}
    job = server.submit(**spec)
    pending = await_place(server, job, state="pending", reason="Resources", job_ids=[100])
    jsonschema.validate(pending, SCHEMAS["Job"])
    assert pending["status"] == "running"
    with streams.watch(server, job) as events:
        slurm.mark(slurm.submitted(0), "RUNNING")
        assert streams.through(events, "status")[-1].data["slurm"]["nodes"] == ["node1"]
        slurm.run(slurm.submitted(0))
        seen = list(events)
    done = seen[-1].data
    assert (done["status"], done["slurm"]["state"]) == ("succeeded", "ended")
    assert streams.named(seen, "progress")[-1]["epoch"] == 5
    until(lambda: not scratch(server))
    assert slurm.calls("scancel") == 0
    local = run_locally(server, spec)
    assert streams.curve_of(seen) == server.get(f"/v1/jobs/{local['id']}/losses").json()


@pytest.mark.parametrize(
    ("state", "code", "cause"),
    [
        ("TIMEOUT", "limit_exceeded", "--slurm-seconds"),
        ("OUT_OF_MEMORY", "limit_exceeded", "--slurm-memory-bytes"),
        ("DEADLINE", "limit_exceeded", "deadline"),
        ("CANCELLED", "unavailable", "cancelled in Slurm"),
    ],
)
def test_an_end_that_a_retry_would_not_mend_is_an_error(slurm, server, state, code, cause):
    job = submit_quick(server)
    slurm.mark(slurm.submitted(0), state)
    error = server.wait(job, "failed")["error"]
    assert error["code"] == code
    assert cause in error["detail"]
    assert slurm.count() == 1


@pytest.mark.parametrize(
    ("state", "cause"),
    [("NODE_FAIL", "node failed"), ("FAILED", "same path"), (None, "no longer knows")],
)
def test_a_crash_gets_three_tries(slurm, server, state, cause):
    job = submit_quick(server)
    for sent in map(slurm.submitted, range(3)):
        slurm.mark(sent, state) if state else slurm.forget(sent)
    error = server.wait(job, "failed")["error"]
    assert error["code"] == "worker_crashed"
    assert error["detail"].startswith("gave up after 3 tries")
    assert cause in error["detail"]
    assert slurm.count() == 3


def test_a_binary_that_the_nodes_lack_is_named(slurm, tmp_path):
    with slurm.server(tmp_path / "data", "--slurm-binary", tmp_path / "missing") as server:
        job = submit_quick(server)
        for number in range(3):
            slurm.run(slurm.submitted(number))
        assert "--slurm-binary" in server.wait(job, "failed")["error"]["detail"]


def test_pre_emption_costs_no_try(slurm, server):
    job = submit_quick(server)
    for number in range(4):
        slurm.mark(slurm.submitted(number), "PREEMPTED")
    slurm.run(slurm.submitted(4))
    assert server.wait(job)["slurm"]["job_ids"] == [104]


def test_training_goes_on_past_slurms_time_limit_from_its_checkpoint(slurm, server):
    job = submit_endless(server)
    first = slurm.start(slurm.submitted(0))
    await_progress(server, job)
    slurm.kill(first)
    slurm.mark(slurm.submitted(0), "TIMEOUT")
    second = slurm.submitted(1)
    assert server.get(f"/v1/jobs/{job['id']}/checkpoint").content.startswith(b"\x89HDF")
    slurm.start(second)
    await_progress(server, job, "resumed_from_epoch")


def test_training_that_keeps_no_checkpoint_is_not_sent_for_ever(slurm, server):
    job = submit_endless(server)
    for number in (0, 1):
        process = slurm.start(slurm.submitted(number))
        progress = f"slurm-*-{number + 1}/0.0/progress"
        until(lambda at=progress: any('"epoch"' in f.read_text() for f in server.data.rglob(at)))
        slurm.kill(process)
        for saved in list(server.data.rglob("0.0/kept-checkpoint.h5")):
            saved.unlink()
        slurm.mark(slurm.submitted(number), "TIMEOUT")
    assert "--slurm-seconds" in server.wait(job, "failed")["error"]["detail"]


def test_job_seconds_counts_the_time_on_the_nodes(slurm, tmp_path):
    with slurm.server(tmp_path / "data", "--job-seconds", 1) as server:
        job = submit_endless(server)
        sent = slurm.submitted(0)
        assert sent.options["--time"] == "1"
        slurm.start(sent)
        assert "--job-seconds" in server.wait(job, "failed")["error"]["detail"]
        until(lambda: slurm.states(sent) == ["CANCELLED"])


def test_the_quota_holds_on_the_nodes(slurm, tmp_path):
    with slurm.server(tmp_path / "data", "--quota-bytes", 25_000) as server:
        job = server.submit(**encoding(server, 1))
        slurm.run(slurm.submitted(0))
        error = server.wait(job, "failed")["error"]
        assert (error["code"], slurm.count()) == ("quota_exceeded", 1)
        assert "--quota-bytes" in error["detail"]


def test_the_quota_holds_for_the_sum_of_the_parts(slurm, tmp_path):
    with slurm.server(tmp_path / "data", "--quota-bytes", 900_000) as server:
        job = server.submit(**encoding(server, 16) | {"window": {"duration_us": 20}})
        for part in range(8):
            slurm.run(slurm.submitted(0), part)
            assert slurm.states(slurm.submitted(0))[part] == "COMPLETED" or part > 1
        assert server.wait(job, "failed")["error"]["code"] == "quota_exceeded"


def test_a_job_with_a_damaged_part_starts_over(slurm, server):
    job = server.submit(**encoding(server, 2))
    slurm.run(slurm.submitted(0), 0)
    (grids,) = server.data.rglob("grids.h5")
    grids.write_bytes(grids.read_bytes()[:-10])
    for number, part in ((0, 1), (1, 0), (1, 1)):
        slurm.run(slurm.submitted(number), part)
    assert server.wait(job)["slurm"]["job_ids"] == [101]


def test_files_may_show_after_slurm_says_that_the_job_has_ended(slurm, tmp_path):
    with slurm.server(tmp_path / "data", settle=600) as server:
        job = submit_quick(server)
        slurm.mark(slurm.submitted(0), "COMPLETED")
        await_place(server, job, state="finishing")
        slurm.await_polls()
        slurm.start(slurm.submitted(0), state=None)
        server.wait(job)
        assert slurm.count() == 1


def test_jobs_wait_for_an_unreachable_controller(slurm, tmp_path):
    server = slurm.server(tmp_path / "data")
    try:
        with slurm.hook("sbatch.before", UNREACHABLE), slurm.hook("squeue.before", UNREACHABLE):
            server.start()
            job = submit_quick(server)
            slurm.await_polls()
            assert "Unable to contact" in read_job(server, job)["slurm"]["reason"]
            assert slurm.calls("sbatch") == 2  # the start's trial, and one more
        sent = slurm.submitted(0)
        with slurm.hook("squeue.before", UNREACHABLE):
            slurm.run(sent)
            server.wait(job)
    finally:
        server.stop()


def test_a_failed_part_is_retried_alone_and_the_grids_are_those_of_one_machine(slurm, tmp_path):
    with slurm.server(tmp_path / "data", "--slurm-max-parts", 3) as server:
        spec = encoding(server, 5)
        job = server.submit(**spec)
        array = slurm.submitted(0)
        assert array.options["--array"] == "0,1,2"
        slurm.run(array, 2)
        slurm.mark(array, "NODE_FAIL", 1)
        again = slurm.submitted(1)
        assert again.options["--array"] == "1"
        slurm.run(again, 1)
        await_place(server, job, parts=3, parts_done=2, job_ids=[100, 101])
        assert 0.5 < await_progress(server, job, "fraction", 0.5) < 0.7
        server.kill()
        server.start()
        slurm.run(array, 0)
        joined = jobs.artifact(server, server.wait(job)).getvalue()
        assert slurm.count() == 2
        until(lambda: not scratch(server))
        assert joined == jobs.artifact(server, run_locally(server, spec)).getvalue()


def test_a_part_that_fails_the_job_cancels_the_others(slurm, server):
    job = server.submit(**encoding(server, 2))
    slurm.mark(slurm.submitted(0), "OUT_OF_MEMORY", 0)
    server.wait(job, "failed")
    until(lambda: slurm.states(slurm.submitted(0)) == ["OUT_OF_MEMORY", "CANCELLED"])


def test_no_part_has_less_than_the_least_work(slurm, tmp_path):
    server = slurm.server(tmp_path / "data")
    server.flags[server.flags.index("--slurm-min-core-seconds") + 1] = "2"
    with server:
        # A core second is about 200,000 grids, and each of these clips gives about 100,000.
        spec = encoding(server, 10) | {"window": {"duration_us": 1}}
        server.submit(**spec)
        assert slurm.submitted(0).options["--array"] == "0,1"


def test_small_jobs_stay_local_and_each_lane_takes_turns(slurm, tmp_path):
    server = slurm.server(tmp_path / "data", "--workers", 1, "--slurm-max-jobs", 2)
    server.flags[server.flags.index("--slurm-min-core-seconds") + 1] = "10"
    with server:
        alice, bob = server.user("alice"), server.user("bob")
        hers = [submit_endless(alice) for _ in range(4)]
        slurm.submitted(1)
        his = submit_endless(bob)
        assert [read_job(server, job)["queue_position"] for job in (his, *hers[2:])] == [1, 2, 3]
        small = submit_quick(alice)
        assert small["queue_position"] == 1
        assert alice.wait(small)["slurm"] is None
        alice.post(f"/v1/jobs/{hers[0]['id']}/cancel", 200)
        assert his["id"] in slurm.submitted(2).options["--job-name"]
        assert slurm.count() == 3


def test_one_squeue_serves_all_jobs_and_an_idle_server_calls_none(slurm, server):
    # A second squeue at the same time would find the folder.
    with slurm.hook("squeue.before", "mkdir busy || touch overlap; sleep 0.02; rmdir busy"):
        recording = server.upload(clip())["id"]
        assert slurm.calls("squeue") == 0
        submitted = [server.submit(**quick(recording)) for _ in range(8)]
        for job in submitted:
            await_place(server, job, reason="Resources")
            server.post(f"/v1/jobs/{job['id']}/cancel", 200)
        until(lambda: not scratch(server) and not children(server))
    assert not os.path.exists(slurm.folder / "overlap")
    polls = slurm.calls("squeue")
    for seed in range(5):
        server.upload(clip(seed))
    assert slurm.calls("squeue") <= polls + 1


def test_a_long_pause_between_polls_does_not_hold_up_a_result(slurm, tmp_path):
    with slurm.server(tmp_path / "data", poll=3600) as server:
        job = submit_quick(server)
        slurm.run(slurm.submitted(0))
        server.wait(job)
        assert slurm.calls("squeue") <= 1
