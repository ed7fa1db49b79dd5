"""Server-sent events: what they say, how they resume, who gets them, and when they end."""

import os
import socket
from pathlib import Path

import pytest

from support.edge import await_requests, make_certificate
from support.lab import share
from support.product import Server, run
from support.serving import ENDLESS, clip, quick, read_job, start_endless, until
from support.streams import named, path_of, read_all, take, through, watch
from support.wire import problem, start_request


@pytest.fixture
def lab(tmp_path):
    """An empty server that runs one job at a time."""
    with Server(tmp_path / "data", "--workers", 1, "--threads", 1) as running:
        yield running


def store(client):
    return client.upload(clip(events=200))["id"]


def cancel(client, job):
    return client.post(f"/v1/jobs/{job['id']}/cancel", 200).json()


def queue_behind_another(client, **spec):
    """A job that runs until it is cancelled, and one that waits for that."""
    recording = store(client)
    blocker = start_endless(client, recording)
    return blocker, client.submit(**{**quick(recording), **spec})


def whole_life(client, **spec):
    """A job, and its events from the queue on."""
    blocker, job = queue_behind_another(client, **spec)
    with watch(client, job) as events:
        cancel(client, blocker)
        return job, list(events)


def test_a_job_is_followed_from_the_queue_to_its_end(lab):
    job, events = whole_life(lab, epochs=40, name="two\n\nevent: lines\r\u2028")
    assert (events[0].name, events[0].data) == ("snapshot", job)
    assert [job["status"] for job in named(events, "status")] == ["running", "succeeded"]
    assert [event.name for event in events[-2:]] == ["status", "done"]
    assert events[-1].data == events[-2].data == read_job(lab, job)
    assert len({event.id for event in events}) == len(events)
    progress = named(events, "progress")
    assert all(step["job"] == job["id"] and "eta_s" in step for step in progress)
    assert [step["fraction"] for step in progress] == sorted(step["fraction"] for step in progress)
    assert named(events, "loss")[-1].items() <= progress[-1].items()


def test_a_stream_resumes_after_any_event(lab):
    job, live = whole_life(lab, epochs=8)
    late = read_all(lab, job)
    assert [event.name for event in late] == ["snapshot", *["loss"] * 8, "done"]
    for events in (live, late):
        for at, event in enumerate(events[:-1]):
            assert read_all(lab, job, event.id) == events[at + 1 :]
    assert read_all(lab, job, last_event_id=live[2].id) == live[3:]
    assert read_all(lab, job, live[4].id, last_event_id=live[2].id) == live[5:]


def test_a_client_that_keeps_dropping_gets_each_epoch_once(lab):
    job = lab.submit(type="train", recordings=[store(lab)], epochs=1500)
    seen = []
    while not named(seen, "done"):
        with watch(lab, job, seen[-1].id if seen else None) as events:
            seen += take(events, 97)
    assert len(named(seen, "snapshot")) == 1
    assert [loss["epoch"] for loss in named(seen, "loss")] == list(range(1, 1501))


def test_an_id_of_no_use_gets_a_snapshot_and_the_last_gets_204(lab):
    recording = store(lab)
    job, other = (lab.run_job(**quick(recording)) for _ in range(2))
    events = read_all(lab, job)
    series = events[0].id.split("-")[0]
    for id in ("", "7", "-", "%s é", "9" * 999, f"{series}-999999", read_all(lab, other)[0].id):
        assert read_all(lab, job, id) == read_all(lab, job, last_event_id=id) == events
    lab.get(path_of(job), 204, headers={"Last-Event-ID": events[-1].id})
    lab.stop()
    lab.start()
    assert [event[1:] for event in read_all(lab, job, events[1].id)] == [e[1:] for e in events]
    lab.get(path_of(job), 204, params={"last_event_id": events[-1].id})


def test_a_failed_job_ends_its_stream(lab):
    _, events = whole_life(lab, t_start_us=1, t_end_us=2)
    assert (events[-1].name, events[-1].data["error"]["code"]) == ("done", "no_events")


def test_one_stream_has_all_jobs_and_resumes(lab):
    recording = store(lab)
    running = start_endless(lab, recording)
    with watch(lab) as events:
        (snapshot,) = take(events, 1)
        assert [job["id"] for job in snapshot.data["items"]] == [running["id"]]
        job = lab.submit(type="encode", recordings=[recording])
        cancel(lab, running)
        job = lab.wait(job)
        lab.delete(f"/v1/jobs/{job['id']}")
        seen = through(events, "deleted", job=job["id"])
    statuses = [data for data in named(seen, "status") if data["id"] == job["id"]]
    assert [data["status"] for data in statuses] == ["queued", "running", "succeeded"]
    assert statuses[-1] == job
    assert not named(seen, "done")
    with watch(lab, after=snapshot.id) as events:
        assert take(events, len(seen)) == seen


def test_only_the_stream_of_all_leaves_out_long_lists(lab):
    spec = {"type": "encode", "window": {"ends_us": list(range(100, 20_000, 100))}}
    recording = store(lab)
    blocker = start_endless(lab, recording)
    with watch(lab) as every:
        job = lab.submit(**spec, recordings=[recording] * 300)
        with watch(lab, job) as own:
            cancel(lab, job)
            assert [event.data["spec"] for event in own] == [job["spec"]] * 3
        short = through(every, "status", id=job["id"])[-1].data["spec"]
    assert "recordings" not in short
    assert "ends_us" not in short["window"]
    cancel(lab, blocker)


def test_users_see_only_what_they_may(lab):
    ada, bob = lab.user("ada"), lab.user("bob")
    with watch(bob) as bobs, watch(lab) as admins:
        (first,) = take(bobs, 1)
        job = start_endless(ada, store(ada))
        through(admins, "progress", job=job["id"])
        for route in ("events", "losses"):
            problem(bob.get(f"/v1/jobs/{job['id']}/{route}", None), 404, "not_found")
        share(ada, "jobs", job["id"])
        assert next(bobs).data["shared"] is True
        through(bobs, "progress", job=job["id"])
        with watch(bob, job) as events:
            through(events, "progress")
            share(ada, "jobs", job["id"], False)
            assert {event.name for event in events} <= {"progress", "loss"}
        assert through(bobs, "snapshot")[-1].data == {"items": []}
        cancel(ada, job)
        ada.delete(f"/v1/jobs/{job['id']}")
        own = bob.submit(**quick(store(bob)))
        assert next(bobs).data == own
    with watch(bob, after=first.id) as events:
        assert job["id"] not in str(take(events, 1))


def test_a_ticket_opens_a_stream_until_its_token_is_revoked(lab):
    ticket = lab.user("ada").post("/v1/tickets", 201, json={"path": "/v1/events"}).json()["ticket"]
    browser = lab.holding(None)
    browser.get("/v1/events", 401)
    browser.get("/v1/jobs", 401, params={"ticket": ticket})
    with watch(browser, ticket=ticket) as events:
        assert next(events).name == "snapshot"
        run("token", "revoke", "ada", "--data", lab.data)
        assert list(events) == []
    browser.get("/v1/events", 401, params={"ticket": ticket})


def test_headers_and_head(lab):
    with lab.get("/v1/events", stream=True) as answer:
        assert next(answer.iter_content(None)).startswith(b"retry: ")
    for headers in (answer.headers, lab.request("HEAD", "/v1/events", 200).headers):
        assert headers["Content-Type"] == "text/event-stream"
        assert headers["X-Accel-Buffering"] == "no"
        assert "no-store" in headers["Cache-Control"]
    await_requests(lab, 0)
    problem(lab.get("/v1/jobs//events", None), 404, "not_found")


def test_nothing_follows_the_headers_of_head(lab):
    with start_request(lab, "HEAD /v1/events", {"Connection": "close"}) as connection:
        head, _, rest = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert (head[:12], rest) == (b"HTTP/1.1 200", b"")


@pytest.mark.skipif("TSAN_OPTIONS" in os.environ, reason="its own thread wakes ten times a second")
def test_an_idle_stream_sleeps_between_heartbeats(lab):
    def wakes():
        tasks = Path(f"/proc/{lab.process.pid}/task").iterdir()
        lines = (line for task in tasks for line in (task / "status").read_text().splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt"))

    with lab.get("/v1/events", stream=True) as answer:
        chunks, before = answer.iter_content(None), wakes()
        assert any(chunk.startswith(b":") for chunk in chunks)
        assert wakes() - before < 100


def test_a_stream_is_a_request_until_its_client_goes(tmp_path):
    with Server(tmp_path / "data", "--max-user-requests", 2) as server:
        ada = server.user("ada")
        with watch(ada), watch(ada):
            problem(ada.get("/v1/events", None), 429, "too_many_requests")
        await_requests(server, 0)


def test_a_reader_that_falls_behind_gets_a_snapshot_and_holds_up_nobody(tmp_path):
    with Server(tmp_path / "data", "--threads", 1, "--drain-seconds", 600) as server:
        recording = server.upload(clip(events=2))["id"]
        with watch(server) as slow, start_request(server, "GET /v1/events") as stuck:
            stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            first = next(slow)
            for _ in range(30):
                server.run_job(type="train", recordings=[recording], epochs=2000, layers=[1])
            through(slow, "snapshot")
            with watch(server, after=first.id) as events:
                assert next(events).name == "snapshot"
            server.stop()


def test_streams_end_cleanly_when_the_server_stops_also_over_tls(tmp_path):
    make_certificate(tmp_path)
    flags = ["--tls-cert", tmp_path / "server.crt", "--tls-key", tmp_path / "server.key"]
    with Server(tmp_path / "data", *flags, "--drain-seconds", 600) as server:
        server.session.verify = str(tmp_path / "server.crt")
        job = server.submit(**ENDLESS, recordings=[store(server)])
        with watch(server, job) as own, watch(server) as every:
            through(own, "loss")
            server.process.terminate()
            assert not named([*own, *every], "done")
        until(lambda: server.process.poll() is not None)
        assert server.process.returncode == 0
