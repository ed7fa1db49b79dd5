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


def test_a_refusal_offers_the_options_that_it_names_and_no_mere_words(server, visit):
    page = visit(server, failures="422")
    ui.pick(page, {"notes.xyz": b"\0\xff" * 500})
    expect(field(page, "Uploads").get_by_role("alert")).to_contain_text(
        "a Prophesee sensor's stream"
    )
    expect(field(page, "Uploads").locator("label:visible")).to_have_text(["Format"])


def begin_slowly(page, data):
    """Returns once some of the file is sent, with a function that lifts the limit on speed."""

    def limit(bytes_per_s=-1):
        speeds = {"downloadThroughput": -1, "uploadThroughput": bytes_per_s}
        network.send("Network.emulateNetworkConditions", {"offline": False, "latency": 0, **speeds})

    ui.expect_title(page, "Recordings")
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    limit(50_000)
    ui.pick(page, {"long.raw": data})
    expect(field(page, "Uploads")).to_contain_text(re.compile(r"\d\d[\d.]* kB of 4[\d.]* MB"))
    return limit


def test_a_cancelled_upload_leaves_nothing(own_server, visit):
    page = visit(own_server)
    begin_slowly(page, ui.clip(1_000_000))
    with page.expect_response(lambda answer: answer.request.method == "DELETE"):
        button(page, "Cancel").click()
    assert names(own_server, "uploads") == names(own_server, "recordings") == []


def test_a_broken_upload_goes_on_where_it_stopped(own_server, visit):
    data = ui.clip(1_000_000)
    page = visit(own_server, failures="ERR_|401|503")
    lift_limit = begin_slowly(page, data)
    ui.restart(page, own_server)
    lift_limit()
    [upload] = own_server.get("/v1/uploads").json()["items"]
    with page.expect_request(lambda request: request.method == "PATCH") as sent:
        button(page, "Try again").click()
    assert sent.value.headers["upload-offset"] == str(upload["offset"])
    expect(link(page, "long.raw")).to_be_visible()
    [recording] = own_server.get("/v1/recordings").json()["items"]
    assert own_server.get(f"/v1/recordings/{recording['id']}/content").content == data
