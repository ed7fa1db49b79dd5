"""The job form sends what it shows, and shows what the server would fill in."""

import json
import os
import subprocess

import pytest
from playwright.sync_api import expect

from support import archives
from support import dashboard as ui
from support.dashboard import button, field, link

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def recording(server):
    return server.upload(ui.clip(2000), name="clip.raw")["id"]


@pytest.fixture(scope="module")
def model(server, recording):
    """One that brings other defaults than the schema's."""
    own = {"window": {"duration_us": 20_000, "tail": "drop"}, "polarity": "split", "downscale": 2}
    job = server.run_job(
        type="train", recordings=[recording], epochs=1, denoise={"threshold": 0}, **own
    )
    return job["result"]["model"]


def test_untouched_it_equals_sending_only_the_input(server, recording, model, visit):
    page = visit(server)
    for given in (
        {"type": "encode"},
        {"type": "encode", "model": model},
        {"type": "train", "init_model": model},
        {"type": "train", "preset": "rich"},
    ):
        query = "&".join(f"{name}={value}" for name, value in given.items())
        ui.go(page, f"jobs/new?recording={recording}&{query}")
        of_model = model in given.values()
        expect(field(page, "Polarity")).to_have_value("split" if of_model else "merge")
        if of_model:
            expect(field(page, "Duration (µs)")).to_have_value("20000")
        if "preset" in given:
            expect(field(page, "Layers")).to_have_value("16, 10")
        job, plain = ui.start_job(page, server), server.submit(recordings=[recording], **given)
        assert job["spec"] == plain["spec"]
        for started in (job, plain):
            server.post(f"/v1/jobs/{started['id']}/cancel")
        link(page, "Run again…").wait_for()


def test_running_again_keeps_every_setting(server, recording, model, visit):
    page = visit(server)
    for spec in (
        {"type": "encode", "model": model, "window": {"duration_us": 20_000}, "denoise": False},
        {"type": "encode", "model": model, "window": {"events": 300, "tail": "drop"}, "stack": 2},
        {"type": "encode", "representation": "voxel", "bins": 3, "name": "v"},
        {"type": "encode", "window": {"events": 50, "ends_us": [9000, 5000]}, "denoise": True},
        {"type": "encode", "window": {"whole": True}, "t_start_us": 0, "values": "raw"},
        {"type": "train", "epochs": 10, "layers": [4, 2], "learning_rate": 1e-7},
        {"type": "train", "epochs": 2, "patience": 5, "init_model": model, "polarity": "merge"},
    ):
        first = server.run_job(recordings=[recording, recording], **spec)
        ui.go(page, f"jobs/new?from={first['id']}")
        assert ui.start_job(page, server)["spec"] == first["spec"]
        link(page, "Run again…").wait_for()


def test_fields_follow_each_other_and_errors_stand_at_theirs(server, recording, visit):
    page = visit(server, f"jobs/new?recording={recording}", failures="422")
    field(page, "Representation").select_option("voxel")
    expect(field(page, "Model")).to_be_hidden()
    field(page, "Bins").fill("many")
    button(page, "Start job").click()
    refused = server.submit(
        422, type="encode", recordings=[recording], representation="voxel", bins="many"
    )
    expect(field(page, "Bins")).to_be_focused()
    expect(page.locator(".field:focus-within").get_by_role("alert")).to_have_text(refused["detail"])

    page.get_by_role("radio", name="Train").check()
    expect(field(page, "Patience")).to_have_value("5")
    field(page, "Epochs").fill("10")
    expect(field(page, "Patience")).to_have_value("0")
    spec = ui.start_job(page, server)["spec"]
    assert (spec["epochs"], spec["min_steps"], spec["patience"]) == (10, 0, 0)


def test_training_on_a_dataset_leaves_out_its_test_split(server, visit):
    archive = archives.zip_({"test/a.raw": ui.clip(500), "train/b.raw": ui.clip(500)})
    dataset = server.post("/v1/datasets?name=d.zip", 201, data=archive).json()["id"]
    page = visit(server, f"datasets/{dataset}")
    link(page, "Train").click()
    field(page, "Epochs").fill("1")
    assert ui.start_job(page, server)["spec"]["split"] == "train"


def test_the_copied_curl_makes_the_same_job(server, recording, visit, tmp_path):
    name = """it's "$(touch x)" `touch y` \\ é!"""
    page = visit(server, f"jobs/new?recording={recording}", permissions=["clipboard-read"])
    field(page, "Name").fill(name)
    field(page, "Cut windows by").select_option("Time")
    button(page, "Copy").click()
    command = page.evaluate("navigator.clipboard.readText()")
    assert server.token not in command
    env = {"PATH": os.environ["PATH"], "TOKEN": server.token}
    answer = subprocess.check_output(["sh", "-c", command], env=env, cwd=tmp_path)
    spec = json.loads(answer)["spec"]
    assert spec == ui.start_job(page, server)["spec"]
    assert (spec["name"], spec["window"]["duration_us"]) == (name, 50_000)
    assert list(tmp_path.iterdir()) == []
