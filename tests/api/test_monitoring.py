"""The request log and /metrics."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from support.edge import log_line, logged_requests, metric, samples
from support.serving import clip, quick, until
from support.wire import send


def test_a_line_says_who_asked_what(server):
    answer = server.user("logged").get("/v1/jobs/none?limit=1", 422)
    line = log_line(server, answer)
    assert line.pop("duration_ms") > 0
    assert re.fullmatch(r"[\d-]{10}T[\d:.]{12}Z", line.pop("time"))
    assert line == {
        "level": "info",
        "message": "request",
        "request_id": answer.headers["X-Request-Id"],
        "client": "127.0.0.1",
        "user": "logged",
        "method": "GET",
        "path": "/v1/jobs/none",
        "status": 422,
        "code": "invalid_value",
    }
    assert "user" not in log_line(server, server.holding("wrong").get("/v1/jobs", 401))


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("nightly-7:3.a_b", True),
        ("0123456789abcdef" * 4, True),
        ("x" * 65, False),
        ("", False),
        ("two words", False),
        ('a"b', False),
        ("caf\xe9", False),
    ],
)
def test_a_clients_own_id_is_kept_if_it_is_short_and_plain(server, given, kept):
    answer = send(server, "GET /healthz", {"X-Request-Id": given})
    assert re.fullmatch(given if kept else "req_[0-9a-f]{16}", answer.headers["X-Request-Id"])
    assert log_line(server, answer)["path"] == "/healthz"


def test_no_token_or_ticket_reaches_the_log(own_server):
    server, token = own_server, own_server.token
    path = f"/v1/recordings/{server.upload(clip())['id']}/content"
    ticket = server.post("/v1/tickets", 201, json={"path": path}).json()["ticket"]
    server.holding(None).get(f"{path}?ticket={ticket}")
    for secret in (token, ticket):
        escaped = "".join(f"%{ord(character):02x}" for character in secret)
        for text in (secret, secret.upper(), secret * 2, escaped, secret.replace("_", "%5F")):
            send(server, f"GET /v1/jobs/{text}", {"X-Request-Id": text})
            send(server, f"GET {path}&ticket={text}", {"X-Forwarded-For": text})
            send(server, f"{text} /v1/jobs?token={text}")
    server.stop()
    assert len(logged_requests(server)) == 33
    log = unquote(server.log.read_text()).lower()
    assert path in log
    assert token[4:20] not in log
    assert ticket[-64:-48] not in log


def test_metrics_need_a_token(server):
    server.holding(None).get("/metrics", 401)
    answer = server.user("scraper").get("/metrics")
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")


def test_requests_are_counted_by_route_and_never_by_a_clients_text(own_server):
    server, ada = own_server, own_server.user("hush-ada")
    for index in range(3):
        ada.get(f"/v1/jobs/hush{index}", 404)
        send(ada, f"HUSH{index} /hush{index}")
    server.holding(None).get("/v1/jobs/hush", 401)
    until(lambda: len(logged_requests(server)) == 7)
    jobs = {"route": "/v1/jobs/{id}", "method": "GET"}
    assert metric(server, "http_requests_total", **jobs, status="404") == 3
    assert metric(server, "http_requests_total", **jobs, status="401") == 1
    assert metric(server, "http_requests_total", route="other", method="other") == 3
    assert "hush" not in server.get("/metrics").text.lower()

    durations = [e["duration_ms"] / 1e3 for e in logged_requests(server) if "jobs" in e["path"]]
    name = "http_request_duration_seconds"
    assert metric(server, f"{name}_count", **jobs) == 4
    assert metric(server, f"{name}_sum", **jobs) == pytest.approx(sum(durations), abs=1e-5)
    buckets = [s for s in samples(server) if "le" in s.labels and jobs.items() <= s.labels.items()]
    assert buckets[-1].labels["le"] == "+Inf"
    for bucket in buckets:
        bound = float(bucket.labels["le"])
        assert sum(d < bound for d in durations) <= bucket.value
        assert bucket.value <= sum(d <= bound for d in durations)


def test_the_gauges_follow_the_library_and_the_process(own_server):
    server = own_server
    assert metric(server, "objects", kind="recording") == 0
    empty_bytes = metric(server, "stored_bytes")
    server.run_job(**quick(server.upload(clip())["id"]))
    assert metric(server, "objects", kind="recording") == 1
    assert metric(server, "jobs", status="succeeded") == metric(server, "jobs") == 1
    assert metric(server, "stored_bytes") > empty_bytes
    assert metric(server, "free_bytes") > 0
    assert metric(server, "workers") == 2

    process = Path(f"/proc/{server.process.pid}")
    until(lambda: metric(server, "process_threads") == len(list(process.glob("task/*"))))
    assert metric(server, "process_open_fds") == pytest.approx(
        len(os.listdir(process / "fd")), abs=3
    )
    resident_kib = int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1])
    assert metric(server, "process_resident_memory_bytes") == pytest.approx(resident_kib << 10, 0.3)
