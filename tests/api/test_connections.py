"""Slow, idle and greedy clients, and stopping while requests are in progress."""

import contextlib
import itertools
import resource
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.edge import await_requests, metric
from support.product import BINARY, Server, run
from support.serving import ENDLESS, clip, listed, scratch, until
from support.wire import problem, read_answer, send, small_recording, start_request


@pytest.fixture
def held():
    """Keeps what it is given open until the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def serve(held, tmp_path):
    return lambda *flags: held(Server(tmp_path / "data", *flags))


def connect(server):
    return socket.create_connection(server.url.removeprefix("http://").split(":"), timeout=60)


def is_closed(connection):
    watch = select.poll()
    watch.register(connection, select.POLLRDHUP)
    return bool(watch.poll(0))


def stalled_upload(client):
    return start_request(client, "POST /v1/recordings", {"Content-Length": 100}, b"half")


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /healthz HTTP/1.1\r\nHost: local",
        b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\nhalf",
        b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\nhalf",
    ],
    ids=["silent", "dribbling", "idle", "slow stranger", "refused"],
)
def test_spare_connections_make_way_and_busy_ones_stay(serve, held, sent):
    server = serve("--max-connections", 16)
    body = clip()
    upload = held(start_request(server, "POST /v1/recordings", {"Content-Length": len(body)}))
    await_requests(server, 1)
    crowd = []
    for _ in range(60):
        crowd.append(held(connect(server)))
        crowd[-1].sendall(sent)
    assert send(server, "GET /v1/jobs").status_code == 200
    until(lambda: sum(not is_closed(connection) for connection in crowd) < 16)
    upload.sendall(body)
    assert read_answer(upload).status_code == 201


def test_a_closed_connection_is_counted_out(serve):
    server = serve()
    with connect(server), connect(server):
        until(lambda: metric(server, "http_connections") == 3)
    until(lambda: metric(server, "http_connections") == 1)


def test_headers_have_a_deadline_and_a_users_request_has_none(serve, held):
    server = serve("--header-seconds", 1)
    body = clip()
    upload = held(start_request(server, "POST /v1/recordings", {"Content-Length": len(body)}))
    dribbler = held(connect(server))
    dribbler.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
    with contextlib.suppress(ConnectionError):
        until(lambda: dribbler.sendall(b"x") or is_closed(dribbler))
    upload.sendall(body)
    assert read_answer(upload).status_code == 201


@pytest.mark.parametrize("kind", ["wait", "upload", "download"])
def test_a_user_at_the_cap_leaves_room_for_the_others(serve, kind):
    server = serve("--max-user-requests", 3)
    ada = server.user("ada")
    recording = ada.upload(small_recording(2_000_000 if kind == "download" else 2000))["id"]
    line, headers = "POST /v1/recordings", {"Content-Length": 100}
    if kind == "wait":
        job = ada.submit(**ENDLESS, recordings=[recording])
        line, headers = f"GET /v1/jobs/{job['id']}", {"Prefer": "wait=600"}
    elif kind == "download":
        line, headers = f"GET /v1/recordings/{recording}/events", {}
    await_requests(server, 0)
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(start_request(ada, line, headers))
        await_requests(server, 3)
        refused = server.user("ada").get("/v1/jobs", None)
        assert "--max-user-requests" in problem(refused, 429, "too_many_requests")
        assert int(refused.headers["Retry-After"]) > 0
        ada.get("/healthz")
        server.user("bob").upload(clip())
    await_requests(server, 0)
    ada.get("/v1/jobs")


def test_greedy_users_together_leave_room_too(serve, held):
    server = serve("--max-connections", 16, "--drain-seconds", 0)
    users = [server.user(name) for name in ("ada", "bob")]
    for count in range(12):
        held(stalled_upload(users[count % 2]))
        await_requests(server, count + 1)
    assert "--max-connections" in users[0].get("/v1/jobs", 429).json()["detail"]
    server.user("eve").get("/v1/jobs")


def test_by_default_a_user_may_have_hundreds_of_waits_beside_64_clients(serve, held):
    server = serve()
    if metric(server, "http_max_connections") < 1000:
        pytest.skip("the limit of open files is low")
    job = server.submit(**ENDLESS, recordings=[server.upload(clip())["id"]])
    path = f"/v1/jobs/{job['id']}"
    waits = [held(start_request(server, f"GET {path}", {"Prefer": "wait=600"})) for _ in range(300)]
    await_requests(server, 300)
    with ThreadPoolExecutor(64) as pool:
        assert set(pool.map(lambda _: send(server, f"GET {path}").status_code, range(128))) == {200}
    server.post(f"{path}/cancel", 200)
    assert {read_answer(wait).json()["status"] for wait in waits} == {"cancelled"}


def limit_files(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_the_connections_fit_the_limit_of_open_files(tmp_path):
    line = ["serve", "--listen", "127.0.0.1:0", "--data", tmp_path]
    said = run(*line, "--max-connections", 500, expect=1, preexec_fn=limit_files(256, 1024)).stderr
    assert "ulimit" in said
    with subprocess.Popen(
        [BINARY, *line], stderr=subprocess.PIPE, text=True, preexec_fn=limit_files(256, 1024)
    ) as process:
        try:
            before = "".join(itertools.takewhile(lambda s: "listening" not in s, process.stderr))
            assert '"max_connections":224' in before
            assert resource.prlimit(process.pid, resource.RLIMIT_NOFILE) == (1024, 1024)
        finally:
            process.terminate()
            process.communicate()


def refuses_connections(server):
    try:
        connect(server).close()
    except ConnectionError:
        return True
    return False


def test_a_stop_lets_transfers_finish_and_answers_waits_at_once(serve, held):
    server = serve("--drain-seconds", 600)
    body = small_recording(2_000_000)
    recording = server.upload(body)["id"]
    events = f"/v1/recordings/{recording}/events"
    expected = server.get(events).content
    job = server.submit(**ENDLESS, recordings=[server.upload(clip())["id"]])
    wait = held(start_request(server, f"GET /v1/jobs/{job['id']}", {"Prefer": "wait=600"}))
    download = held(start_request(server, f"GET {events}"))
    body = clip(seed=1)
    upload = held(start_request(server, "POST /v1/recordings", {"Content-Length": len(body)}))
    upload.sendall(body[:100])
    held(connect(server))
    await_requests(server, 3)

    server.process.send_signal(signal.SIGTERM)
    assert read_answer(wait).json()["finished_at"] is None
    until(lambda: refuses_connections(server))
    late = server.get("/healthz", 503)
    assert (late.headers["Retry-After"], late.headers["Connection"]) == ("2", "close")
    upload.sendall(body[100:])
    created = read_answer(upload)
    assert created.status_code == 201
    assert read_answer(download).content == expected
    server.stop()

    server.start()
    assert created.json()["id"] in listed(server, "recordings")


def test_a_stop_ends_what_outlasts_the_drain(serve, held):
    server = serve("--drain-seconds", 1)
    upload = held(stalled_upload(server))
    await_requests(server, 1)
    server.stop()
    assert is_closed(upload)
    assert "outlasted --drain-seconds" in server.log.read_text()
    assert scratch(server) == []
