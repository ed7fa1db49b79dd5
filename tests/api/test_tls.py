"""HTTPS."""

import hashlib
import socket
import subprocess

import pytest
import requests

from support.edge import make_certificate, metric
from support.product import Server, run
from support.wire import small_recording


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    make_certificate(folder)
    make_certificate(folder, "other")
    lock = "openssl pkey -in server.key -out locked.key -aes128 -passout pass:secret"
    subprocess.run(lock.split(), cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    flags = ["--tls-cert", folder / "server.crt", "--tls-key", folder / "server.key"]
    with Server(folder / "data", *flags, "--header-seconds", 2) as running:
        running.session.verify = str(folder / "server.crt")
        running.session.headers["Connection"] = "close"
        yield running


def test_files_go_up_and_down_whole(server):
    assert server.url.startswith("https://")
    recording = server.upload(small_recording(200_000))
    job = server.run_job(type="encode", recordings=[recording["id"]])
    artifact = job["artifacts"][0]
    content = server.get(artifact["url"]).content
    assert hashlib.sha256(content).hexdigest() == artifact["sha256"]
    part = server.get(artifact["url"], 206, headers={"Range": "bytes=5000-"}).content
    assert part == content[5000:]


def test_a_refusal_reaches_a_client_that_is_still_sending(server):
    server.post("/v1/recordings", 401, data=bytes(20 << 20), headers={"Authorization": None})


def test_plain_http_gets_no_answer(server):
    with pytest.raises(requests.ConnectionError):
        server.session.get(server.url.replace("https", "http") + "/healthz", timeout=60)
    server.get("/healthz")


def test_a_handshake_has_the_deadline_of_the_headers(server):
    address = server.url.removeprefix("https://").split(":")
    with socket.create_connection(address, timeout=60) as silent:
        assert silent.recv(100) == b""
    assert metric(server, "http_connections_timed_out_total") > 0


@pytest.mark.parametrize(("version", "works"), [("1_1", False), ("1_2", True), ("1_3", True)])
def test_old_versions_are_refused(server, version, works):
    command = ["openssl", "s_client", f"-tls{version}", "-cipher", "ALL:@SECLEVEL=0", "-connect"]
    command.append(server.url.removeprefix("https://"))
    done = subprocess.run(command, input=b"", capture_output=True, timeout=60, check=False)
    assert (b"BEGIN CERTIFICATE" in done.stdout) == works


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("--tls-cert server.crt", 2, "give both"),
        ("--tls-key server.key", 2, "give both"),
        ("--tls-cert none.crt --tls-key server.key", 1, "none.crt: No such file"),
        ("--tls-cert server.crt --tls-key .", 1, "--tls-key: cannot read .: Is a directory"),
        ("--tls-cert /dev/null --tls-key server.key", 1, "holds no certificate"),
        ("--tls-cert server.key --tls-key server.crt", 1, "server.key holds no certificate"),
        ("--tls-cert server.crt --tls-key server.crt", 1, "server.crt holds no private key"),
        ("--tls-cert server.crt --tls-key locked.key", 1, "passphrase"),
        ("--tls-cert server.crt --tls-key other.key", 1, "do not match"),
    ],
)
def test_a_bad_file_is_named(folder, tmp_path, flags, code, cause):
    line = ["serve", "--listen", "127.0.0.1:0", "--data", tmp_path / "data", *flags.split()]
    assert cause in run(*line, expect=code, cwd=folder).stderr
    assert not (tmp_path / "data").exists()
