"""Behind a reverse proxy."""

import hashlib
import shutil
import socket
import subprocess
from urllib.parse import urljoin

import pytest

from support.edge import log_line
from support.product import Server
from support.serving import clip, until
from support.wire import small_recording

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
PAGE = "https://dash.example.org"
CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {
        listen 127.0.0.1:PORT;
        client_max_body_size 0;
        proxy_http_version 1.1;
        proxy_request_buffering off;
        proxy_buffering off;
        proxy_read_timeout 1h;
        location / { proxy_pass UPSTREAM; }
        location /rewritten/ {
            proxy_pass UPSTREAM/;
            proxy_redirect / /rewritten/;
        }
        location /told/ {
            proxy_pass UPSTREAM/;
            proxy_set_header X-Forwarded-Prefix /told;
            proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        }
    }
}
"""


@pytest.fixture(scope="module")
def trusting(tmp_path_factory):
    data = tmp_path_factory.mktemp("proxied") / "data"
    with Server(data, "--trust-proxy", "--cors-origins", PAGE) as running:
        yield running


@pytest.fixture(scope="module")
def proxy_url(trusting, tmp_path_factory):
    if not NGINX:
        pytest.skip("nginx is not installed")
    folder = tmp_path_factory.mktemp("nginx")
    # Bound but not listening, the port is kept from others and still free for nginx.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        text = CONFIGURATION.replace("PORT", str(port)).replace("UPSTREAM", trusting.url)
        (folder / "nginx.conf").write_text(text)
        with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                until((folder / "nginx.pid").exists)  # written once it listens
                yield f"http://127.0.0.1:{port}"
            finally:
                process.terminate()


@pytest.fixture(params=["", "/rewritten", "/told"])
def client(request, trusting, proxy_url):
    client = trusting.holding(trusting.token)
    client.url = proxy_url + request.param
    return client


def test_from_an_upload_to_a_download(client):
    created = client.post("/v1/recordings", 201, data=iter([small_recording(200_000)]))
    recording = created.json()["id"]
    location = urljoin(created.url, created.headers["Location"])
    assert location == f"{client.url}/v1/recordings/{recording}"
    spec = {"type": "encode", "recordings": [recording]}
    job = client.post("/v1/jobs", 202, json=spec, headers={"Prefer": "wait=300"}).json()
    artifact = job["artifacts"][0]
    content = client.get(artifact["url"]).content
    assert hashlib.sha256(content).hexdigest() == artifact["sha256"]
    link = client.post("/v1/tickets", 201, json={"path": artifact["url"]}).json()["url"]
    headers = {"Authorization": None, "Range": "bytes=8-", "Origin": PAGE}
    part = client.get(link, 206, headers=headers)
    assert (part.content, part.headers["Access-Control-Allow-Origin"]) == (content[8:], PAGE)


def test_a_proxy_on_the_same_machine_is_no_way_in(client):
    headers = {"Authorization": None, "X-Forwarded-For": "127.0.0.1"}
    client.post("/v1/recordings", 401, data=clip(), headers=headers)


def test_forwarded_headers_mean_nothing_by_default(server):
    headers = {"X-Forwarded-For": "192.0.2.7", "X-Forwarded-Prefix": "/lab"}
    answer = server.post("/v1/recordings", 201, data=clip(), headers=headers)
    assert answer.headers["Location"].startswith("/v1/")
    assert log_line(server, answer)["client"] == "127.0.0.1"


@pytest.mark.parametrize(
    ("hops", "address"),
    [("198.51.100.1, 192.0.2.7", "192.0.2.7"), ("2001:db8::1", "2001:db8::1"), ("x", "127.0.0.1")],
)
def test_the_log_has_the_address_that_a_trusted_proxy_added(trusting, hops, address):
    answer = trusting.get("/healthz", headers={"X-Forwarded-For": hops})
    assert log_line(trusting, answer)["client"] == address


@pytest.mark.parametrize(
    ("prefix", "used"),
    [("/a/b/", "/a/b"), ("/", ""), ("//example.org", ""), ("/\\example.org", ""), ("lab", "")],
)
def test_a_prefix_must_be_a_plain_path(trusting, prefix, used):
    headers = {"X-Forwarded-Prefix": prefix}
    answer = trusting.post("/v1/recordings", 201, data=clip(), headers=headers)
    assert answer.headers["Location"] == f"{used}/v1/recordings/{answer.json()['id']}"
