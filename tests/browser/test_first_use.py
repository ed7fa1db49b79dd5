"""From an empty server to playing grids, by pointer and by keyboard, and signing in and out."""

import io
import re

import h5py
import pytest
from playwright.sync_api import expect

from support import dashboard as ui
from support.dashboard import HOSTILE, button, field, link
from support.product import run

pytestmark = pytest.mark.browser


@pytest.fixture(params=["own_server", "open_server"])
def either_server(request):
    return request.getfixturevalue(request.param)


def test_a_dropped_file_is_encoded_played_downloaded_and_deleted(either_server, visit):
    server = either_server
    page = visit(server)
    expect(page.get_by_text("Drop a recording anywhere")).to_be_visible()
    ui.drop(page, HOSTILE, ui.clip())
    link(page, HOSTILE).click()
    ui.expect_title(page, HOSTILE)
    expect(page.get_by_text("ON minus OFF over 100 ms")).to_be_visible()
    assert any(ui.lit_pixels(page))

    link(page, "Encode").click()
    field(page, "Name").fill(HOSTILE)
    field(page, "Events in a window").fill("1000")
    job = ui.start_job(page, server)
    ui.expect_grids(page, 1)
    button(page, "Play").click()
    expect(page.locator(".caption")).not_to_contain_text("Grid 1 of")
    button(page, "Pause").click()
    expect(page.locator("main img")).to_have_count(0)

    with page.expect_download() as saved:
        button(page, "grids.h5").click()
    shown = int(re.search(r"Grid (\d+) of 20", page.locator(".caption").inner_text())[1])
    with h5py.File(io.BytesIO(saved.value.path().read_bytes())) as file:
        assert ui.lit_pixels(page) == (file["grids"][shown - 1, 0] != 0).ravel().tolist()

    button(page, "Share").click()
    expect(button(page, "Stop sharing")).to_be_visible()
    button(page, "Delete").click()
    button(page, "Keep").click()
    assert server.get(f"/v1/jobs/{job['id']}").json()["shared"]
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    server.get(f"/v1/jobs/{job['id']}", 404)


def tab_to(page, control, *keys):
    control.wait_for()
    for _ in range(60):
        if control.evaluate("(control) => control === document.activeElement"):
            break
        page.keyboard.press("Tab")
    expect(control).to_be_focused()
    for key in keys:
        page.keyboard.press(key)


def test_the_keyboard_alone_goes_from_the_sample_to_playing(own_server, visit):
    page = visit(own_server)
    tab_to(page, button(page, "Try a simulated sample"), "Enter")
    tab_to(page, field(page, "Start of the range"), "PageUp", "PageUp")
    tab_to(page, field(page, "End of the range"), "PageDown", "Shift+PageDown")
    tab_to(page, link(page, "Encode"), "Enter")
    expect(page.get_by_role("heading", name="New job")).to_be_focused()
    tab_to(page, button(page, "Start job"), "Enter")
    ui.expect_grids(page, 1)
    tab_to(page, field(page, "Time"), "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft")
    ui.expect_grids(page, 3)
    page.keyboard.press("Space")
    expect(page.locator(".caption")).not_to_contain_text("Grid 3 of")

    [sample] = own_server.get("/v1/recordings").json()["items"]
    [job] = own_server.get("/v1/jobs").json()["items"]
    first, span = sample["t_first_us"], sample["t_last_us"] - sample["t_first_us"]
    assert job["spec"]["t_start_us"] == pytest.approx(first + 0.1 * span, abs=3)
    assert job["spec"]["t_end_us"] == pytest.approx(first + 0.8 * span, abs=3)


def test_a_dragged_range_goes_to_the_picture_and_the_form(server, visit):
    recording = server.upload(ui.clip(start_us=5_000_000), name="clip.raw")
    page = visit(server, f"recordings/{recording['id']}")
    page.locator(".area").wait_for()
    box = page.locator(".plot").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 20)
    page.mouse.down()
    with page.expect_request(re.compile(r"preview.png\?t_start_us=502")):
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20)
    page.mouse.up()
    link(page, "Train").click()
    assert int(field(page, "From (µs)").input_value()) == pytest.approx(5_025_000, abs=300)
    assert int(field(page, "To (µs)").input_value()) == pytest.approx(5_050_000, abs=300)


def test_a_wrong_or_revoked_token_leads_to_the_sign_in(own_server, visit):
    page = visit(own_server.holding("wrong"), "models", failures="401")
    words = own_server.holding("wrong").get("/v1/me", 401).json()["detail"]
    expect(page.get_by_role("alert")).to_have_text(words)
    field(page, "Token").fill(f" {own_server.user('ada').token} ")
    button(page, "Sign in").click()
    ui.expect_title(page, "Models")
    page.reload()
    ui.expect_title(page, "Models")

    run("token", "revoke", "ada", "--data", own_server.data)
    ui.go(page, "jobs")
    field(page, "Token").fill(own_server.token)
    field(page, "Stay signed in on this device").check()
    button(page, "Sign in").click()
    button(page, "Sign out").click()
    expect(field(page, "Token")).to_be_empty()
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_it_works_under_a_prefix(open_server, visit):
    def strip_prefix(route):
        asked.append(route.request.url)
        route.continue_(url=route.request.url.replace("/lab/", "/", 1))

    asked = []
    page = visit(open_server).context.new_page()
    page.route("**", strip_prefix)
    page.goto(f"{open_server.url}/lab/")
    button(page, "Try a simulated sample").click()
    link(page, "Encode").click()
    ui.start_job(page, open_server)
    ui.expect_grids(page, 1)
    assert all(url.startswith(f"{open_server.url}/lab/") for url in asked)
