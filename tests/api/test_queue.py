"""Jobs from submission to deletion, and the lists that find them."""

import hashlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.serving import (
    ENDLESS,
    blobs,
    children,
    clip,
    listed,
    quick,
    read_job,
    scratch,
    start_endless,
    until,
)


def cancel(server, job, expect=200):
    return server.post(f"/v1/jobs/{job['id']}/cancel", expect).json()


def train(server, recording, **fields):
    return server.run_job(**quick(recording), **fields)


def test_a_finished_job_describes_its_artifact(server):
    queued = server.submit(**quick(server.upload(clip())["id"]))
    assert (queued["status"], queued["started_at"], queued["result"]) == ("queued", None, None)
    job = server.wait(queued)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert (job["progress"]["fraction"], job["progress"]["eta_s"], job["error"]) == (1, 0, None)
    (artifact,) = job["artifacts"]
    content = server.get(artifact["url"]).content
    assert artifact["sha256"] == hashlib.sha256(content).hexdigest()
    assert (artifact["bytes"], artifact["job"]) == (len(content), job["id"])
    assert server.get(f"/v1/artifacts/{artifact['id']}").json() == artifact


def test_jobs_start_in_order_and_uploads_do_not_wait_for_them(single):
    blocker = start_endless(single, single.upload(clip())["id"])
    assert blocker["status"] == "running"
    recording = single.upload(clip(1))["id"]
    jobs = [single.submit(**quick(recording)) for _ in range(4)]
    assert listed(single, "jobs", status="queued") == [job["id"] for job in reversed(jobs)]
    cancel(single, blocker)
    times = [single.wait(job)[key] for job in jobs for key in ("started_at", "finished_at")]
    assert times == sorted(times)


def test_cancel_stops_a_queued_and_a_running_job(single):
    recording = single.upload(clip())["id"]
    before = blobs(single)
    running = start_endless(single, recording)
    queued = single.submit(**quick(recording))
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(single.wait, running, "cancelled")
        assert cancel(single, queued)["started_at"] is None
        assert cancel(single, running) == waiting.result() == cancel(single, running)
    assert read_job(single, running)["progress"]["epoch"] >= running["progress"]["epoch"]
    until(lambda: not children(single) and not scratch(single))
    assert blobs(single) == before
    done = single.run_job(**quick(recording))
    assert cancel(single, done, 409)["code"] == "conflict"
    assert read_job(single, queued)["status"] == "cancelled"


def test_what_an_unfinished_job_needs_cannot_be_deleted(single):
    first, second = (single.upload(clip(seed))["id"] for seed in range(2))
    model = train(single, first)["result"]["model"]
    running = start_endless(single, first)
    queued = single.submit(type="encode", recordings=[second], model=model)
    needs = {
        f"/v1/recordings/{first}": running,
        f"/v1/recordings/{second}": queued,
        f"/v1/models/{model}": queued,
        f"/v1/jobs/{running['id']}": running,
        f"/v1/jobs/{queued['id']}": queued,
    }
    for path, job in needs.items():
        problem = single.delete(path, 409).json()
        assert problem["code"] == "in_use"
        assert job["id"] in problem["detail"]
    cancel(single, running)
    single.wait(queued)
    for path in needs:
        single.delete(path)
        single.get(path, 404)


def test_a_submit_and_a_delete_never_both_win(single):
    start_endless(single, single.upload(clip())["id"])
    with ThreadPoolExecutor() as threads:
        for _ in range(10):
            recording = single.upload(clip(events=10))["id"]
            submit = threads.submit(single.post, "/v1/jobs", json=quick(recording))
            delete = threads.submit(single.delete, f"/v1/recordings/{recording}", None)
            outcome = (submit.result().status_code, delete.result().status_code)
            assert outcome in ((202, 409), (404, 204), (422, 204))


@pytest.mark.parametrize("order", [1, -1])
def test_a_model_and_its_job_share_a_file_that_goes_with_the_last(own_server, order):
    empty = blobs(own_server)
    recording = own_server.upload(clip())["id"]
    job = train(own_server, recording, name="first try")
    model = own_server.get(f"/v1/models/{job['result']['model']}").json()
    assert (model["name"], model["job"], model["builtin"]) == ("first try", job["id"], False)
    own_server.delete(f"/v1/recordings/{recording}")
    assert len(blobs(own_server) - empty) == 1
    owners = [
        (f"/v1/jobs/{job['id']}", job["artifacts"][0]["url"]),
        (f"/v1/models/{model['id']}", f"/v1/models/{model['id']}/content"),
    ]
    for path, content in owners[::order]:
        assert hashlib.sha256(own_server.get(content).content).hexdigest() == model["sha256"]
        own_server.delete(path)
        own_server.get(content, 404)
    assert blobs(own_server) == empty


def test_the_built_in_model_stays(server):
    assert server.get("/v1/models/paper-v1").json()["builtin"] is True
    assert server.delete("/v1/models/paper-v1", 403).json()["code"] == "forbidden"


def test_a_job_fails_at_its_third_crash_and_a_restart_is_not_one(single):
    job = start_endless(single, single.upload(clip())["id"])
    killed = []
    for crash in range(3):
        (worker,) = until(lambda: [pid for pid in children(single) if pid not in killed])
        assert read_job(single, job)["status"] == "running"
        os.kill(worker, signal.SIGKILL)
        killed.append(worker)
        if crash == 0:
            until(lambda: set(children(single)) - set(killed))
            for end in (single.kill, single.stop):
                end()
                single.start()
    error = single.wait(job, "failed")["error"]
    assert error["code"] == "worker_crashed"
    assert "3 tries" in error["detail"]
    assert "signal 9" in error["detail"]
    assert not scratch(single)


def test_a_worker_inherits_no_files_and_no_blocked_signals(single):
    start_endless(single, single.upload(clip())["id"])
    (worker,) = children(single)
    assert "SigBlk:\t0000000000000000" in Path(f"/proc/{worker}/status").read_text()
    opened = [str(fd.readlink()) for fd in Path(f"/proc/{worker}/fd").iterdir()]
    assert not [name for name in opened if "socket:" in name or "catalogue" in name]


def test_bad_input_leaves_nothing(own_server):
    before = blobs(own_server)
    own_server.upload(b"\x00\x01 not a recording", 422)
    own_server.post("/v1/models", 422, data=b"not a model")
    assert own_server.post("/v1/jobs", json={**ENDLESS, "recordings": ["rec_0"]}).status_code < 500
    assert blobs(own_server) == before
    assert (
        scratch(own_server) == listed(own_server, "jobs") == listed(own_server, "recordings") == []
    )


def test_pages_hold_every_object_once_while_others_come_and_go(own_server):
    ids = [own_server.upload(clip(seed, 10))["id"] for seed in range(6)]
    seen, query = [], {"limit": 2}
    for _ in range(3):
        page = own_server.get("/v1/recordings", params=query).json()
        seen += [item["id"] for item in page["items"]]
        query["cursor"] = page["next"]
        own_server.delete(f"/v1/recordings/{seen[-1]}")
        own_server.upload(clip(events=10))
    assert (seen, page["next"]) == (ids[::-1], None)
    for bad in ({"limit": 0}, {"limit": 1001}, {"cursor": "x"}):
        assert next(iter(bad)) in own_server.get("/v1/recordings", 422, params=bad).json()["detail"]


def test_lists_filter(own_server):
    name = 'it\'s "100%" ü.csv'
    first, second = own_server.upload(clip(1), name=name), own_server.upload(clip(2))
    assert second["name"] == "recording"
    assert listed(own_server, "recordings", name=name) == [first["id"]]
    assert listed(own_server, "recordings", sha256=second["sha256"]) == [second["id"]]
    trained = train(own_server, first["id"], name=name)
    model = trained["result"]["model"]
    encoded = own_server.run_job(type="encode", recordings=[second["id"]], model=model)
    other = own_server.run_job(**quick(first["id"]))
    for query, jobs in [
        ({"name": name}, [trained]),
        ({"type": "train", "status": "succeeded"}, [other, trained]),
        ({"status": "failed"}, []),
        ({"recording": first["id"]}, [other, trained]),
        ({"model": model}, [encoded, trained]),
        ({"model": model, "recording": second["id"]}, [encoded]),
    ]:
        assert listed(own_server, "jobs", **query) == [job["id"] for job in jobs], query
    assert listed(own_server, "models", name=name) == [model]
    assert listed(own_server, "artifacts", job=other["id"]) == [other["artifacts"][0]["id"]]


def test_short_jobs_pass_long_ones(own_server):
    recording = own_server.upload(clip())["id"]
    long = [start_endless(own_server, recording) for _ in range(2)]
    long.append(own_server.submit(**ENDLESS, recordings=[recording]))
    own_server.run_job(type="encode", recordings=[recording])
    default_run = own_server.submit(type="train", recordings=[recording])
    until(lambda: read_job(own_server, default_run)["progress"]["fraction"] > 0)
    assert [read_job(own_server, job)["status"] for job in long] == ["running", "running", "queued"]
