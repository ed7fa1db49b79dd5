"""Web pages on other origins."""

import pytest

from support.edge import await_requests
from support.product import Server, run
from support.wire import problem, send, start_request

PAGE = "https://dash.example.org"
LISTED = "HTTPS://Dash.Example.org:443/, http://localhost:3000,http://[::1]:80,"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    flags = ["--cors-origins", LISTED, "--max-json-bytes", 100]
    with Server(tmp_path_factory.mktemp("cors") / "data", *flags) as running:
        yield running


def preflight(server, origin, path="/v1/jobs"):
    headers = {"Authorization": None, "Origin": origin, "Access-Control-Request-Method": "POST"}
    return send(server, f"OPTIONS {path}", headers)


def names(answer, header):
    return set(answer.headers[f"Access-Control-{header}"].lower().split(", "))


def readable_by(answer):
    assert answer.headers["Vary"] == "Origin"
    assert "Access-Control-Allow-Credentials" not in answer.headers
    return answer.headers.get("Access-Control-Allow-Origin")


@pytest.mark.parametrize("origin", [PAGE, "http://localhost:3000", "http://[::1]"])
@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/recordings?name=a", "/v1/nothing"])
def test_a_preflight_needs_no_token(server, origin, path):
    answer = preflight(server, origin, path)
    assert (answer.status_code, readable_by(answer)) == (204, origin)
    assert names(answer, "Allow-Methods") >= {"get", "head", "post", "put", "patch", "delete"}
    assert names(answer, "Allow-Headers") >= {
        *("authorization", "content-type", "prefer", "idempotency-key", "range", "if-range"),
        *("if-none-match", "last-event-id", "x-request-id", "tus-resumable", "upload-length"),
        *("upload-offset", "upload-metadata"),
    }


@pytest.mark.parametrize(
    "origin", ["http://dash.example.org", f"{PAGE}.example.com", f"{PAGE}:444", "null", "*"]
)
def test_other_origins_get_nothing(server, origin):
    refused = preflight(server, origin)
    assert "--cors-origins" in problem(refused, 403, "forbidden")
    assert readable_by(refused) is None
    assert readable_by(server.get("/v1/jobs", headers={"Origin": origin})) is None


@pytest.mark.parametrize(
    ("line", "headers", "status"),
    [
        ("GET /v1/jobs", {}, 200),
        ("GET /v1/models/paper-v1/content", {"Range": "bytes=0-3"}, 206),
        ("GET /v1/jobs", {"Authorization": None}, 401),
        ("POST /v1/recordings", {"Authorization": None, "Content-Length": 10**6}, 401),
        ("GET /v1/jobs/none", {}, 404),
        ("OPTIONS /v1/jobs", {}, 405),
        ("POST /v1/jobs", {"Content-Length": 101}, 413),
    ],
)
def test_a_page_can_read_every_answer(server, line, headers, status):
    answer = send(server, line, {"Origin": PAGE, **headers})
    assert (answer.status_code, readable_by(answer)) == (status, PAGE)
    assert names(answer, "Expose-Headers") >= {
        *("location", "etag", "content-range", "content-disposition", "accept-ranges"),
        *("preference-applied", "retry-after", "idempotent-replayed", "x-request-id"),
        *("www-authenticate", "upload-offset", "upload-length", "tus-resumable", "tus-version"),
    }


def test_a_page_can_read_a_429(tmp_path):
    with Server(tmp_path / "data", "--cors-origins", PAGE, "--max-user-requests", 1) as server:
        ada = server.user("ada")
        with start_request(ada, "POST /v1/recordings", {"Content-Length": 100}):
            await_requests(server, 1)
            assert readable_by(ada.get("/v1/jobs", 429, headers={"Origin": PAGE})) == PAGE


def test_an_answer_without_an_origin_is_not_cached_for_pages(server):
    assert readable_by(server.get("/v1/jobs")) is None


def test_by_default_no_origin_is_listed(own_server):
    assert preflight(own_server, PAGE).status_code == 403
    answer = own_server.get("/v1/jobs", headers={"Origin": PAGE})
    assert [name for name in answer.headers if name.startswith("Access-Control")] == []


def test_a_star_lists_every_origin_and_still_needs_a_token(tmp_path):
    with Server(tmp_path / "data", "--cors-origins", "*") as server:
        assert readable_by(preflight(server, PAGE)) == "*"
        assert readable_by(server.holding(None).get("/v1/jobs", 401, headers={"Origin": PAGE}))


def test_without_tokens_only_listed_pages_get_in(tmp_path):
    with Server(tmp_path / "data", "--no-auth", "--cors-origins", PAGE) as server:
        assert readable_by(server.get("/v1/jobs", headers={"Origin": PAGE})) == PAGE
        server.get("/v1/jobs", 403, headers={"Origin": "https://other.example.org"})
        server.get("/v1/jobs", 403, headers={"Origin": PAGE, "Host": "dash.example.org"})


@pytest.mark.parametrize(
    "origins",
    [
        "dash.example.org",
        "localhost:3000",
        "https://",
        "https://*.example.org",
        "https://example.org/app",
        "https://me@example.org",
        "https://example.org:65536",
        "https://caf\xe9.example.org",
        "null",
        "* --no-auth",
    ],
)
def test_what_is_no_origin_is_refused(tmp_path, origins):
    flags = ["--listen", "127.0.0.1:0", "--data", tmp_path, "--cors-origins", *origins.split()]
    said = run("serve", *flags, expect=2).stderr
    assert "--cors-origins" in said
    assert origins.split()[0] in said
