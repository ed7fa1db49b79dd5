"""HTTP below the level of `requests`: real curl, and bytes written straight to the socket."""

import contextlib
import http.client
import io
import socket
import subprocess
from urllib.parse import urlsplit

import requests

from support.serving import ENDLESS
from support.writers import dat, random_events


def small_recording(events=2000):
    return dat(random_events(events, 32, 24), 32, 24)


def endless_training(recording):
    return {**ENDLESS, "recordings": [recording["id"]]}


def problem(answer, status, code):
    """Checks that an answer is the given RFC 9457 problem, and returns its detail."""
    assert answer.status_code == status, answer.text
    assert answer.headers["Content-Type"] == "application/problem+json"
    body = answer.json()
    assert list(body) == ["type", "title", "status", "code", "detail", "request_id"]
    assert body["request_id"] == answer.headers["X-Request-Id"]
    assert (body["status"], body["code"]) == (status, code), body
    return body["detail"]


def curl(server, path, *args, **options):
    """Runs curl with the admin token, and returns what it printed."""
    command = ["curl", "-q", "--silent", "--show-error", "--noproxy", "*", "--max-time", "60"]
    command += ["-H", f"Authorization: Bearer {server.token}", *map(str, args), server.url + path]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


@contextlib.contextmanager
def start_request(server, line, headers=None, body=b""):
    """Sends a request exactly as given, and yields its socket. A header of None is left out."""
    address = urlsplit(server.url)
    headers = {
        "Host": address.netloc,
        "Authorization": server.session.headers.get("Authorization"),
        **(headers or {}),
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value is not None)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(f"{line} HTTP/1.1\r\n{head}\r\n".encode("latin-1") + body)
        yield connection


def read_answer(connection):
    with http.client.HTTPResponse(connection) as raw:
        raw.begin()
        answer = requests.Response()
        answer.status_code = raw.status
        answer.headers.update(raw.getheaders())
        answer.raw = io.BytesIO(raw.read())
    return answer


def send(server, line, headers=None, body=b""):
    with start_request(server, line, headers, body) as connection:
        return read_answer(connection)
