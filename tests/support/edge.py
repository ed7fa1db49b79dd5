"""What an operator sees and sets up: the log, the metrics, and a certificate."""

import json
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from support.serving import until


def logged_requests(server):
    lines = server.log.read_text().splitlines(keepends=True)
    entries = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]
    return [entry for entry in entries if entry["message"].startswith("request")]


def log_line(server, answer):
    """The one line about the request that got this answer."""
    wanted = answer.headers["X-Request-Id"]
    (line,) = until(lambda: [e for e in logged_requests(server) if e["request_id"] == wanted])
    return line


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def metric(client, name, **labels):
    """The sum of the samples that have this name and these labels."""
    return sum(
        sample.value
        for sample in samples(client)
        if sample.name.removeprefix("event_lstm_") == name
        and labels.items() <= sample.labels.items()
    )


def await_requests(client, count):
    """Waits until so many requests are in progress, beside the one that asks."""
    until(lambda: metric(client, "http_requests_in_progress") == count + 1)


def make_certificate(folder, name="server"):
    """The paths of a self-signed certificate for 127.0.0.1, and of its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    return certificate, key
