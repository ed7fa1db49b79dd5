"""Uploads: what a file becomes, the server's objections, and cancelling."""

import re

import pytest
from playwright.sync_api import expect

from support import archives
from support import dashboard as ui
from support.dashboard import button, field, link

pytestmark = pytest.mark.browser


def names(server, collection):
    return [item["name"] for item in server.get(f"/v1/{collection}").json()["items"]]


def test_each_file_becomes_what_it_is(own_server, visit):
    page = visit(own_server, failures="422")
    files = {
        "one.zip": archives.zip_({"a.raw": ui.clip(100)}),
        "many.zip": archives.zip_({"cars/a.raw": ui.clip(100), "bikes/b.raw": ui.clip(100)}),
        "mine.h5": own_server.get("/v1/models/paper-v1/content").content,
    }
    ui.pick(page, files)
    for kind in ("recording", "dataset", "model"):
        expect(link(page, f"Open {kind}")).to_be_visible()
    assert names(own_server, "recordings") == ["one.zip"]
    assert "mine.h5" in names(own_server, "models")
    link(page, "Open dataset").click()
    field(page, "Any class").select_option("cars")
    expect(page.get_by_role("cell", name=".raw")).to_have_text(["cars/a.raw"])


def test_an_ambiguous_file_is_read_again_without_a_second_transfer(own_server, visit):
    table = b"".join(b"7,%d,%d,%d,1,9\n" % (1000 + i, i % 30, i % 20) for i in range(100))
    words = own_server.upload(table, 422, name="table.csv")["detail"]
    page = visit(own_server, failures="422")
    methods = []
    page.on("request", lambda request: methods.append(request.method))
    ui.pick(page, {"table.csv": table})
    expect(field(page, "Uploads").get_by_role("alert")).to_have_text(words)
    field(page, "Columns").fill("_,t,x,y,p,_")
    button(page, "Try again").click()
    expect(link(page, "table.csv")).to_be_visible()
    assert methods.count("PATCH") == 1

    ui.pick(page, {"empty.raw": b""})
    refused = page.get_by_role("listitem").filter(has=page.get_by_role("alert"))
    with page.expect_response(lambda answer: answer.request.method == "DELETE"):
        button(refused, "Dismiss").click()
    assert names(own_server, "uploads") == []


def test_a_cancelled_upload_leaves_nothing(own_server, visit):
    page = visit(own_server)
    ui.expect_title(page, "Recordings")
    network = page.context.new_cdp_session(page)
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 50_000}
    network.send("Network.enable")
    network.send("Network.emulateNetworkConditions", slow)
    ui.pick(page, {"long.raw": ui.clip(1_000_000)})
    expect(field(page, "Uploads")).to_contain_text(re.compile(r"kB of 4[\d.]* MB"))
    with page.expect_response(lambda answer: answer.request.method == "DELETE"):
        button(page, "Cancel").click()
    assert names(own_server, "uploads") == names(own_server, "recordings") == []
