"""Flags from environment variables."""

import re

import pytest

from support.edge import metric
from support.product import Server, run
from support.serving import clip, quick

SERVE = ["serve", "--listen", "127.0.0.1:0"]


def test_a_variable_stands_for_its_flag_and_a_flag_wins(tmp_path):
    env = {
        "EVENT_LSTM_MAX_CONNECTIONS": " 50\r",
        "EVENT_LSTM_WORKERS": "nonsense",
        "EVENT_LSTM_NO_AUTH": "1",
        "EVENT_LSTM_THREADS": "",
        "EVENT_LSTM_EPOCHS": "nonsense",
    }
    with Server(tmp_path / "data", "--workers", 3, "--no-auth=false", env=env) as server:
        assert (metric(server, "http_max_connections"), metric(server, "workers")) == (50, 3)
        server.holding(None).get("/v1/jobs", 401)
        server.run_job(**quick(server.upload(clip())["id"]))


@pytest.mark.parametrize("value", ["", "0", "false", "No", "OFF"])
def test_a_switch_that_is_off_leaves_the_server_locked(tmp_path, value):
    with Server(tmp_path / "data", env={"EVENT_LSTM_NO_AUTH": value}) as server:
        server.holding(None).get("/v1/jobs", 401)


@pytest.mark.parametrize("value", ["1", "true", "Yes", "on"])
def test_a_switch_can_be_turned_on(tmp_path, value):
    env = {"EVENT_LSTM_NO_AUTH": value}
    said = run(*SERVE, "--data", tmp_path, "--cors-origins", "*", env=env, expect=2).stderr
    assert "with --no-auth" in said


def test_every_flag_of_serve_has_a_variable_that_an_error_names(tmp_path):
    text = run("serve", "--help").stdout
    assert "--listen from EVENT_LSTM_LISTEN" in text
    flags = re.findall(r"^  (--[\w-]+) (?!TEXT|PATH)", text, re.MULTILINE)
    assert {"--no-auth", "--drain-seconds", "--import-cpu-seconds"} < set(flags)
    for flag in flags:
        variable = "EVENT_LSTM_" + flag[2:].upper().replace("-", "_")
        for value in ("maybe", "-1"):
            said = run(*SERVE, "--data", tmp_path, env={variable: value}, expect=2).stderr
            assert f"({variable} sets {flag})" in said


@pytest.mark.parametrize("name", ["LISTEN", "CORS_ORIGINS", "TLS_KEY"])
def test_an_error_at_the_start_names_the_variable_too(tmp_path, name):
    env = {"EVENT_LSTM_LISTEN": "127.0.0.1:0", f"EVENT_LSTM_{name}": "nonsense"}
    assert f"(EVENT_LSTM_{name} sets" in run("serve", "--data", tmp_path, env=env, expect=2).stderr


def test_the_admin_commands_find_the_data_folder(tmp_path):
    env = {"EVENT_LSTM_DATA": str(tmp_path / "data")}
    token = run("token", "create", "ada", env=env, cwd=tmp_path).stdout.strip()
    with Server(tmp_path / "data") as server:
        server.holding(token).get("/v1/jobs")
