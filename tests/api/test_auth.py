"""The admin token, and what guards a server that runs without one."""

import stat

import pytest
import yaml

from support.product import ROOT, Server, run
from support.wire import problem, send, small_recording

PATHS = yaml.safe_load((ROOT / "openapi.yaml").read_text())["paths"]
GUARDED = [
    f"{method.upper()} {path.replace('{id}', 'paper-v1')}"
    for path, operations in PATHS.items()
    for method in operations
    if path.startswith("/v1")
]


@pytest.mark.parametrize("line", [*GUARDED, "GET /v1/nothing", "PATCH /v1/jobs"])
def test_every_v1_route_needs_the_token(server, line):
    for authorization in (None, "Bearer wrong"):
        answer = send(server, line, {"Authorization": authorization})
        problem(answer, 401, "unauthorized")
        assert answer.headers["WWW-Authenticate"].startswith("Bearer ")


@pytest.mark.parametrize("path", ["/healthz", "/openapi.yaml"])
def test_two_routes_are_open(server, path):
    assert send(server, f"GET {path}", {"Authorization": None}).status_code == 200


@pytest.mark.parametrize(
    ("template", "status"),
    [
        ("bearer {}", 200),
        ("Bearer   {} ", 200),
        ("{}", 401),
        ("Basic {}", 401),
        ("Bearer {}0", 401),
        ("Bearer {} more", 401),
        ("Bearer {:.20}", 401),
        ("Bearer ", 401),
    ],
)
def test_only_the_whole_token_passes(server, template, status):
    answer = send(server, "GET /v1/jobs", {"Authorization": template.format(server.token)})
    assert answer.status_code == status
    assert server.token not in answer.text


def test_the_token_is_private_and_outlives_a_restart(own_server):
    token = own_server.token
    assert stat.S_IMODE((own_server.data / "admin.token").stat().st_mode) == 0o600
    assert "admin.token" in own_server.log.read_text()
    own_server.stop()
    own_server.start()
    assert own_server.token == token
    own_server.get("/v1/jobs")


def test_a_server_with_a_token_works_under_any_host_name(server):
    server.get("/v1/jobs", headers={"Host": "lab.example", "Origin": "https://lab.example"})


@pytest.mark.parametrize("listen", ["0.0.0.0:0", "[::]:0"])
def test_no_auth_needs_loopback(tmp_path, listen):
    said = run("serve", "--no-auth", "--listen", listen, "--data", tmp_path, expect=2).stderr
    assert "loopback" in said


@pytest.fixture(scope="module")
def open_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("open") / "data", "--no-auth") as running:
        yield running


@pytest.mark.parametrize("host", ["localhost", "LocalHost:9000", "127.0.0.1:8080", "[::1]:8080"])
def test_no_auth_serves_local_names_and_their_own_pages(open_server, host):
    open_server.get("/v1/jobs", headers={"Host": host})
    open_server.get("/v1/jobs", headers={"Host": host, "Origin": f"http://{host}"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Host": "localhost.site.example"},
        {"Host": "127.0.0.1.site.example:8080"},
        {"Host": "localhost:80@site.example"},
        {"Host": "site.example", "Origin": "http://site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "null"},
        {"Host": "localhost:8080", "Origin": "http://localhost:3000"},
    ],
    ids=str,
)
def test_no_auth_refuses_other_web_pages(open_server, headers):
    problem(open_server.get("/v1/jobs", None, headers=headers), 403, "forbidden")
    answer = open_server.post("/v1/recordings", data=small_recording(), headers=headers)
    problem(answer, 403, "forbidden")
    assert open_server.get("/v1/recordings").json()["items"] == []
