"""Routing, queries, JSON bodies, waiting, the log, and starting and stopping."""

import json
import re
import signal
import socket
import subprocess

import pytest
import requests

from support.edge import logged_requests
from support.product import BINARY, Server, run
from support.serving import until
from support.wire import (
    curl,
    endless_training,
    problem,
    read_answer,
    send,
    small_recording,
    start_request,
)


@pytest.fixture(scope="module")
def recording(server):
    return server.upload(small_recording())


@pytest.fixture(scope="module")
def encode(recording):
    return {"type": "encode", "recordings": [recording["id"]]}


@pytest.fixture(scope="module")
def finished(server, encode):
    return f"/v1/jobs/{server.run_job(**encode)['id']}"


@pytest.mark.parametrize(
    "path",
    [
        "/v1",
        "/v1/nothing",
        "//v1/jobs",
        "/v1/jobs/",
        "/v1/jobs//",
        "/v1/jobs/job_0",
        "/v1/jobs/../models",
        "/v1/models/paper-v1/",
        "/v1/models/paper-v1%2Fcontent",
        "/v1/models/paper-v1/content/more",
        "/v1/models/%FF%0A%",
        "/caf\xe9",
        pytest.param("/v1/jobs/" + "x" * 20000, id="long"),
    ],
)
def test_odd_paths_are_404(server, path):
    assert problem(send(server, f"GET {path}"), 404, "not_found").isprintable()


@pytest.mark.parametrize("path", ["/paper-v1%00x", "?name=paper-v1%00x", "?name%00x=paper-v1"])
def test_a_nul_does_not_cut_the_url_short(server, path):
    assert "%00" in problem(send(server, f"GET /v1/models{path}"), 400, "malformed_request")


def test_ids_are_decoded(server):
    assert send(server, "GET /v1/models/paper%2Dv1").json()["id"] == "paper-v1"


@pytest.mark.parametrize(
    ("line", "allow"),
    [
        ("POST /healthz", "GET, HEAD"),
        ("DELETE /v1/jobs", "GET, HEAD, POST"),
        ("PUT /v1/jobs/x", "GET, HEAD, PATCH, DELETE"),
        ("GET /v1/jobs/x/cancel", "POST"),
    ],
)
def test_a_wrong_method_lists_the_right_ones(server, line, allow):
    answer = send(server, line)
    problem(answer, 405, "method_not_allowed")
    assert answer.headers["Allow"] == allow


@pytest.mark.parametrize("path", ["/healthz", "/openapi.yaml", "/v1/models/paper-v1", "/v1/none"])
def test_head_is_get_without_the_body(server, path):
    full = server.get(path, None)
    with start_request(server, f"HEAD {path}", {"Connection": "close"}) as connection:
        head, _, body = connection.makefile("rb").read().decode().partition("\r\n\r\n")
    assert head.startswith(f"HTTP/1.1 {full.status_code} ")
    assert f"Content-Length: {len(full.content)}" in head.splitlines()
    assert body == ""


def test_a_connection_outlives_an_error(server):
    with start_request(server, "GET /v1/jobs", {"Authorization": None}) as connection:
        assert read_answer(connection).status_code == 401
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert read_answer(connection).json()["status"] == "ok"


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/jobs?state=queued", 422, '"state"'),
        ("/v1/jobs?status=done", 422, "succeeded"),
        ("/v1/jobs?limit=ten", 422, '"limit"'),
        ("/v1/jobs?name", 422, '"name"'),
        ("/v1/jobs?limit=1&limit=2", 400, '"limit"'),
        ("/v1/models/paper-v1?wait=5", 422, '"wait"'),
    ],
)
def test_a_bad_query_names_the_parameter(server, path, status, cause):
    assert cause in server.get(path, status).json()["detail"]


def test_stray_ampersands_are_harmless(server):
    assert len(send(server, "GET /v1/models?&limit=1&&").json()["items"]) == 1


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "empty"),
        (b'{"type": "train",\n "epochs": }', 400, "line 2, column 12"),
        (b'{"type": "train", "type": "encode"}', 400, "duplicate"),
        (b'{"type": "train"} {}', 400, "end of file"),
        (b'{"name": "\xff"}', 400, "0xff"),
        (b'{"name": "a\\u0000b"}', 400, "u0000"),
        pytest.param(b"[" * 100000, 400, "depth", id="deep"),
        (b"[]", 422, "object"),
        (b"null", 422, "object"),
    ],
)
def test_a_bad_json_body_names_the_cause(server, body, status, cause):
    assert cause in server.post("/v1/jobs", status, data=body).json()["detail"]


def test_json_is_read_as_curl_labels_it_and_as_windows_saves_it(server, encode, tmp_path):
    saved = tmp_path / "job.json"
    saved.write_text(json.dumps(encode, indent=2), encoding="utf-8-sig", newline="\r\n")
    for args in (["-d", json.dumps(encode)], ["--data-binary", f"@{saved}"]):
        job = json.loads(curl(server, "/v1/jobs", *args))
        assert job["spec"]["recordings"] == encode["recordings"]


def test_json_bodies_are_limited(tmp_path):
    body = b"{}".ljust(100)
    with Server(tmp_path / "data", "--max-json-bytes", len(body)) as server:
        server.post("/v1/jobs", 422, data=body)
        declared = send(server, "POST /v1/jobs", {"Content-Length": len(body) + 1})
        chunked = server.post("/v1/jobs", data=iter([body, b" "]))
        for answer in (declared, chunked):
            assert "--max-json-bytes" in problem(answer, 413, "too_large")


def test_creating_a_job_can_wait_for_it(server, encode):
    answer = server.post("/v1/jobs", 202, json=encode, headers={"Prefer": "wait=120"})
    assert answer.json()["status"] == "succeeded"
    assert answer.headers["Preference-Applied"] == "wait=120"
    assert server.get(answer.headers["Location"]).json() == answer.json()


@pytest.mark.parametrize(
    ("prefer", "applied"),
    [
        ("wait=0", "wait=0"),
        ("respond-async, WAIT = 7", "wait=7"),
        ('wait="7"; why=1, wait=9', "wait=7"),
        ('note="a\\", wait=1", waiting=2,wait=3', "wait=3"),
        ("handling=lenient\r\nPrefer: wait=4", "wait=4"),
        (f"wait={10**30}", "wait=3600"),
        ("wait=-1", None),
        ("wait=5s", None),
        ('wait="5', None),
        ("wait", None),
        ("note; wait=5", None),
    ],
)
def test_prefer_follows_rfc_7240(server, finished, prefer, applied):
    answer = send(server, f"GET {finished}", {"Prefer": prefer})
    assert (answer.status_code, answer.headers.get("Preference-Applied")) == (200, applied)


def test_a_wait_ends_when_its_time_is_up_or_the_job_is_cancelled(server, recording):
    spec = endless_training(recording)
    answer = server.post("/v1/jobs", 202, json=spec, headers={"Prefer": "wait=1"})
    path = answer.headers["Location"]
    try:
        assert answer.json()["finished_at"] is None
        problem(server.delete(path, None), 409, "in_use")
        with start_request(server, f"GET {path}", {"Prefer": "wait=600"}) as waiting:
            assert server.post(f"{path}/cancel", 200, json={}).json()["status"] == "cancelled"
            assert read_answer(waiting).json()["status"] == "cancelled"
    finally:
        server.post(f"{path}/cancel", 200)


def start_waiting_job(server):
    """A request that submits an endless job and waits for it."""
    body = json.dumps(endless_training(server.upload(small_recording()))).encode()
    headers = {"Prefer": "wait=600", "Content-Length": len(body)}
    return start_request(server, "POST /v1/jobs", headers, body)


def test_a_wait_ends_when_its_client_leaves(own_server):
    with start_waiting_job(own_server):
        until(lambda: own_server.get("/v1/jobs").json()["items"])
    until(lambda: any(entry.get("status") == 202 for entry in logged_requests(own_server)))


def test_stopping_answers_a_create_that_waits(own_server):
    with start_waiting_job(own_server) as waiting:
        until(lambda: own_server.get("/v1/jobs").json()["items"])
        own_server.stop()
        answer = read_answer(waiting)
    assert (answer.status_code, answer.json()["finished_at"]) == (202, None)


def test_the_log_has_one_line_a_request_and_no_token(own_server):
    own_server.get("/v1/jobs")
    own_server.get(f"/v1/jobs?access_token={own_server.token}", 422)
    send(own_server, 'GET /"\x1b[2J\xff')
    own_server.stop()
    logged = [
        (line["status"], line["method"], line["path"]) for line in logged_requests(own_server)
    ]
    assert sorted(logged) == [
        (200, "GET", "/v1/jobs"),
        (404, "GET", '/"?[2J?'),
        (422, "GET", "/v1/jobs"),
    ]
    assert own_server.token not in own_server.log.read_text()


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.parametrize(
    ("listen", "host"),
    [
        ("localhost:0", "127.0.0.1"),
        pytest.param(
            "[::1]:0", "[::1]", marks=pytest.mark.skipif(not has_ipv6(), reason="no IPv6")
        ),
    ],
)
def test_listen_takes_names_and_ipv6(tmp_path, listen, host):
    command = [BINARY, "serve", "--listen", listen, "--data", tmp_path, "--no-auth"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if "listening on" in line)
            url = re.search(rf"http://{re.escape(host)}:\d+", line)[0]
            with requests.Session() as session:
                session.trust_env = False
                assert session.get(f"{url}/v1/jobs", timeout=60).status_code == 200
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    "listen", ["8080", "localhost", ":80", "::1:80", "[::1", "localhost:65536"]
)
def test_a_bad_address_shows_the_form_of_a_good_one(tmp_path, listen):
    assert "HOST:PORT" in run("serve", "--listen", listen, "--data", tmp_path, expect=2).stderr


def test_a_port_in_use_is_named(server, tmp_path):
    address = server.url.removeprefix("http://")
    said = run("serve", "--listen", address, "--data", tmp_path, expect=1).stderr
    assert f"{address}: the port is already in use" in said
