"""Turns in the queue, quotas and expiry."""

import gzip
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

from support import archives
from support.lab import furnish
from support.product import Server, run
from support.serving import ENDLESS, blobs, clip, listed, quick, read_job, start_endless, until


def cancel(client, job):
    client.post(f"/v1/jobs/{job['id']}/cancel", 200)


def test_another_users_job_starts_before_a_thousand_older_ones(tmp_path):
    with Server(tmp_path / "data", "--workers", 1) as server:
        alice, bob = server.user("alice"), server.user("bob")
        recording = alice.upload(clip())["id"]
        running = start_endless(alice, recording)
        queued = [alice.submit(**ENDLESS, recordings=[recording]) for _ in range(1000)]
        assert [job["queue_position"] for job in queued] == list(range(1, 1001))
        late = bob.submit(**ENDLESS, recordings=[bob.upload(clip())["id"]])
        assert late["queue_position"] == 1
        assert read_job(alice, queued[0])["queue_position"] == 2
        cancel(alice, running)
        until(lambda: listed(server, "jobs", status="running"))
        assert listed(server, "jobs", status="running") == [late["id"]]
        assert read_job(bob, late)["queue_position"] is None


def test_jobs_start_in_the_order_of_their_reported_places(tmp_path):
    with Server(tmp_path / "data", "--workers", 1) as server:
        blocker = start_endless(server, server.upload(clip())["id"])
        jobs = []
        for name, count in (("a", 4), ("b", 1), ("c", 2)):
            user = server.user(name)
            recording = user.upload(clip())["id"]
            jobs += [user.submit(**quick(recording)) for _ in range(count)]
        jobs = sorted(
            (read_job(server, job) for job in jobs), key=lambda job: job["queue_position"]
        )
        assert [job["queue_position"] for job in jobs] == list(range(1, 8))
        assert "".join(job["owner"] for job in jobs) == "abcacaa"
        cancel(server, blocker)
        starts = [server.wait(job)["started_at"] for job in jobs]
        assert starts == sorted(starts)


def test_a_free_place_goes_to_the_user_who_has_none(own_server):
    alice, bob = own_server.user("alice"), own_server.user("bob")
    specs = {user: ENDLESS | {"recordings": [user.upload(clip())["id"]]} for user in (alice, bob)}
    start_endless(alice, specs[alice]["recordings"][0])
    first = start_endless(bob, specs[bob]["recordings"][0])
    waiting, second = alice.submit(**specs[alice]), bob.submit(**specs[bob])
    cancel(bob, first)
    until(lambda: read_job(bob, second)["status"] == "running")
    assert read_job(alice, waiting)["status"] == "queued"


def test_a_user_may_queue_only_so_many_jobs(tmp_path):
    with Server(tmp_path / "data", "--workers", 1, "--max-queued-jobs", 2) as server:
        alice = server.user("alice")
        recording = alice.upload(clip())["id"]
        start_endless(alice, recording)
        queued = [alice.submit(**quick(recording)) for _ in range(2)]
        assert "--max-queued-jobs" in alice.submit(429, **quick(recording))["detail"]
        assert alice.submit(**quick(recording), reuse=True)["id"] == queued[1]["id"]
        server.submit(**quick(recording))
        cancel(alice, queued[0])
        alice.submit(**quick(recording))
        me = alice.get("/v1/me").json()
        assert (me["queued_jobs"], me["running_jobs"], me["max_queued_jobs"]) == (2, 1, 2)


def test_stored_bytes_are_the_files_and_eight_for_each_event(own_server):
    alice = own_server.user("alice")
    furnish(alice)
    expected = 0
    for collection in ("artifacts", "jobs", "models", "datasets", "recordings"):
        for item in alice.get(f"/v1/{collection}", params={"owner": "alice"}).json()["items"]:
            before = alice.get("/v1/me").json()["stored_bytes"]
            alice.delete(f"/v1/{collection}/{item['id']}")
            expected = item.get("bytes", 0) + 8 * item.get("events", 0)
            assert before - alice.get("/v1/me").json()["stored_bytes"] == expected
    assert expected > 0
    assert alice.get("/v1/me").json()["stored_bytes"] == 0


def test_the_quota_stops_every_way_of_storing_more(tmp_path):
    weight = len(clip()) + 8 * 2000
    with Server(tmp_path / "data", "--quota-bytes", weight + 1000) as server:
        alice = server.user("alice")
        recording = alice.upload(clip())["id"]
        before = blobs(server)
        refusals = [
            alice.upload(clip(), 413),
            alice.post(f"/v1/recordings/{recording}/reread", 413).json(),
            alice.post("/v1/datasets", 413, json={"items": [{"recording": recording}]}).json(),
            alice.post("/v1/datasets", 413, data=archives.tar({"a.csv": clip()})).json(),
            alice.post(
                "/v1/models", 413, data=alice.get("/v1/models/paper-v1/content").content
            ).json(),
            alice.run_job("failed", **quick(recording))["error"],
            alice.run_job("failed", type="encode", recordings=[recording])["error"],
        ]
        assert {refusal["code"] for refusal in refusals} == {"quota_exceeded"}
        assert all("--quota-bytes" in refusal["detail"] for refusal in refusals)
        until(lambda: blobs(server) == before)
        server.user("bob").upload(clip())
        alice.delete(f"/v1/recordings/{recording}")
        alice.upload(clip())


def test_artifacts_expire_and_their_models_do_not(tmp_path):
    with Server(tmp_path / "data") as server:
        recording = server.upload(clip())["id"]
        kept = server.run_job(type="encode", recordings=[recording])["artifacts"][0]
        assert kept["expires_at"] is None
    with Server(tmp_path / "data", "--artifact-expiry-seconds", 1) as server:
        before = blobs(server)
        trained = server.run_job(**quick(recording))
        spec = {"type": "encode", "recordings": [recording], "model": trained["result"]["model"]}
        encoded = server.run_job(**spec)
        until(lambda: listed(server, "artifacts") == [kept["id"]])
        until(lambda: len(blobs(server) - before) == 1)  # the model's
        assert read_job(server, encoded)["status"] == "succeeded"
        assert server.run_job(**spec, reuse=True)["id"] != encoded["id"]


def test_an_import_stops_long_before_it_has_unpacked_far_past_the_quota(tmp_path):
    rows = gzip.compress(b"1,1,1,1\n" * (1 << 20))
    with Server(tmp_path / "data", "--quota-bytes", 1 << 20) as server:
        refusal = server.upload(gzip.compress(b"t_us,x,y,p\n") + rows * 12, 413, name="a.csv.gz")
        assert "unpacks to far more" in refusal["detail"]


def test_a_long_spec_counts_towards_the_quota(tmp_path):
    with Server(tmp_path / "data", "--quota-bytes", 200_000) as server:
        spec = ENDLESS | {"recordings": [server.upload(clip())["id"]] * 3000}
        before = server.get("/v1/me").json()["stored_bytes"]
        job = server.submit(**spec)
        assert server.submit(413, **spec)["code"] == "quota_exceeded"
        run("check", "--data", server.data)
        server.post(f"/v1/jobs/{job['id']}/cancel")
        server.delete(f"/v1/jobs/{job['id']}")
        assert server.get("/v1/me").json()["stored_bytes"] == before


def unread_bytes(server):
    """What waits in the sockets at both ends of the server's connections."""
    port = f":{int(server.url.rpartition(':')[2]):04X}"
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return sum(int(n, 16) for row in rows if port in row[1] + row[2] for n in row[4].split(":"))


def test_one_users_json_cannot_fill_the_servers_memory(tmp_path):
    most = 1 << 20
    with Server(tmp_path / "data", "--max-json-bytes", most) as server, ExitStack() as stack:
        brackets = server.post("/v1/jobs", 400, data=b"[" + b"{}," * 300_000 + b"{}]")
        assert "more objects" in brackets.json()["detail"]
        padded = b" " * (most - 2) + b"{}"
        for _ in range(2):
            stalled = HTTPConnection(server.url.removeprefix("http://"))
            stack.callback(stalled.close)
            headers = {**server.session.headers, "Content-Length": most}
            stalled.request("POST", "/v1/jobs", padded[:-1], headers)
        until(lambda: unread_bytes(server) == 0)
        server.post("/v1/jobs", 429, data=padded)
        server.post("/v1/jobs", 422, json={})
        server.user("bob").post("/v1/jobs", 422, data=padded)
        stack.close()
        until(lambda: server.post("/v1/jobs", data=padded).status_code == 422)
