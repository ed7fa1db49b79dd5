"""Following jobs: the queue, the loss curve, cancelling, a restart, and thousands of them."""

import re

import pytest
from playwright.sync_api import expect

from support import dashboard as ui
from support.dashboard import button, field, link
from support.product import Server
from support.slurm import encoding

pytestmark = pytest.mark.browser


@pytest.fixture
def busy(tmp_path):
    """A server whose one worker trains until it is cancelled, and the spec that it trains by."""
    with Server(tmp_path / "data", "--workers", 1, "--threads", 1) as server:
        recording = server.upload(ui.clip(), name="clip.raw")["id"]
        spec = {"type": "train", "recordings": [recording], "epochs": 1_000_000}
        yield server, server.submit(**spec), spec


def test_a_job_is_followed_from_the_queue_until_it_is_cancelled(busy, visit):
    server, running, spec = busy
    ahead, job = server.submit(**spec), server.submit(**spec)
    page = visit(server, f"jobs/{job['id']}", failures="409")
    expect(page.get_by_text("Number 2 in the queue")).to_be_visible()
    server.post(f"/v1/jobs/{ahead['id']}/cancel")
    expect(page.get_by_text("Next in the queue")).to_be_visible()
    server.post(f"/v1/jobs/{running['id']}/cancel")
    expect(page.get_by_text(re.compile(r"% · epoch [\d,]+ · about .* left"))).to_be_visible()
    curve = page.locator("polyline.validation")
    expect(curve).not_to_have_attribute("points", curve.get_attribute("points"))

    link(page, "clip.raw").click()
    ui.expect_title(page, "clip.raw")
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    words = server.delete(f"/v1/recordings/{spec['recordings'][0]}", 409).json()["detail"]
    expect(page.get_by_role("dialog").get_by_role("alert")).to_have_text(words)

    page.go_back()
    button(page, "Cancel job").click()
    expect(page.locator(".heading .badge")).to_have_text("Cancelled")
    server.wait(job, "cancelled")


def test_thousands_of_jobs_come_a_page_at_a_time(busy, visit):
    server, _, spec = busy
    page = visit(server, "jobs")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(1)
    streams = []
    page.on("request", lambda asked: asked.resource_type == "eventsource" and streams.append(asked))
    for i in range(2000):
        server.submit(name=f"run {i}", **spec)
    expect(rows.first).to_contain_text("run 1999")
    expect(rows).to_have_count(50)
    button(page, "Next").click()
    expect(rows.first).to_contain_text("run 1949")
    field(page, "Exact name").fill("run 7")
    expect(rows).to_have_text([re.compile("run 7.*Queued")])
    field(page, "Exact name").fill("")
    field(page, "Any status").select_option("Running")
    expect(rows).to_have_text([re.compile("Running")])
    assert len(streams) <= 1
    page.reload()
    expect(rows).to_have_text([re.compile("Running")])


def test_the_page_goes_on_after_a_restart(own_server, visit):
    recording = own_server.upload(ui.clip(), name="clip.raw")["id"]
    page = visit(own_server, "jobs", failures="ERR_|401|503")
    ui.expect_title(page, "Jobs")
    ui.restart(page, own_server)
    own_server.run_job(type="encode", recordings=[recording], name="after")
    expect(page.locator("tbody tr")).to_have_text([re.compile("after.*Succeeded")])


def test_a_failure_is_told_in_the_servers_words(server, visit):
    recording = server.upload(ui.clip(), name="clip.raw")["id"]
    job = server.run_job(
        "failed", type="encode", recordings=[recording], denoise={"threshold": 1e6}
    )
    page = visit(server, f"jobs/{job['id']}", failures="404")
    expect(page.get_by_role("alert")).to_have_text(job["error"]["detail"])
    ui.go(page, "jobs/job_0")
    expect(page.get_by_role("alert")).to_have_text(
        server.get("/v1/jobs/job_0", 404).json()["detail"]
    )


def test_one_epoch_has_one_tick_and_a_job_that_is_taken_away_says_so_once(own_server, visit):
    recordings = [own_server.upload(ui.clip(), name="clip.raw")["id"]]
    job = own_server.run_job(type="train", recordings=recordings, epochs=1)
    path = f"/v1/jobs/{job['id']}"
    own_server.patch(path, json={"shared": True})
    reader = own_server.user("ada")
    page = visit(reader, f"jobs/{job['id']}", failures="404")
    expect(page.locator(".plot circle")).to_have_count(2)
    expect(page.locator(".plot text[text-anchor=middle]")).to_have_text(["1"])

    with page.expect_response(lambda answer: answer.url.endswith("/losses") and not answer.ok):
        own_server.patch(path, json={"shared": False})
    expect(page.get_by_text(reader.get(path, 404).json()["detail"])).to_have_count(1)
    expect(page.locator(".losses [role=alert]")).to_have_count(0)


def test_a_job_is_followed_through_slurm(slurm, tmp_path, visit):
    with slurm.server(tmp_path / "data") as server:
        job = server.submit(**encoding(server, clips=2))
        page = visit(server, f"jobs/{job['id']}")
        shown = page.locator(".card", has=page.get_by_role("heading", name="Slurm")).locator("dd")
        expect(shown).to_have_text(["Pending", "Resources", "100", "0 of 2 done"])
        expect(page.get_by_text("Waiting in Slurm's queue")).to_be_visible()
        sent = slurm.submitted(0)
        slurm.run(sent, 0)
        slurm.mark(sent, "RUNNING", 1)
        expect(shown).to_have_text(["Running", "100", "node1", "1 of 2 done"])
        slurm.run(sent, 1)
        ui.expect_grids(page, 1)
        expect(shown).to_have_text(["Ended", "100", "2 of 2 done"])
        page.close()
