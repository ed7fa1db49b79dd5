"""The player: one time axis for different windows, clips, colours, and very many grids."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from support import archives, writers
from support import dashboard as ui
from support.dashboard import button, field

pytestmark = pytest.mark.browser


def counts(server, duration_us, **spec):
    window = {"duration_us": duration_us}
    return server.run_job(type="encode", representation="count", window=window, **spec)["id"]


def test_two_results_share_one_time_axis(server, visit):
    recordings = [server.upload(ui.clip(), name="clip.raw")["id"]]
    fine = counts(server, 10_000, recordings=recordings, t_start_us=0)
    coarse = counts(server, 25_000, recordings=recordings, t_start_us=0, t_end_us=75_000)
    page = visit(server, f"play/{fine}?with={coarse}")
    steps = [(1, 1), (2, 1), (3, 1), (3, 2), (4, 2), (5, 2), (6, 3)]
    for name, route in (("Next grid", steps), ("Previous grid", steps[::-1])):
        ui.expect_grids(page, *route[0])
        for grids in route[1:]:
            button(page, name).click()
            ui.expect_grids(page, *grids)
    absent = page.get_by_text("No grid at this time").nth(1)
    field(page, "Time").fill("47000")
    ui.expect_grids(page, 5, 2)
    expect(absent).to_be_hidden()
    field(page, "Time").fill("91000")
    ui.expect_grids(page, 10, 3)
    expect(absent).to_be_visible()


def test_windows_listed_out_of_order_are_played_in_the_order_of_time(server, visit):
    recordings = [server.upload(ui.clip(), name="clip.raw")["id"]]
    window = {"duration_us": 5000, "ends_us": [90_000, 10_000, 50_000, 20_000]}
    job = server.run_job(type="encode", recordings=recordings, window=window)
    page = visit(server, f"jobs/{job['id']}")
    for grid in (2, 4, 3, 1):
        ui.expect_grids(page, grid)
        button(page, "Next grid").click()
    field(page, "Time").fill("42000")
    ui.expect_grids(page, 3)


def test_stacks_of_windows_out_of_order_span_their_earliest_to_their_latest(server, visit):
    recordings = [server.upload(ui.clip(), name="clip.raw")["id"]]
    window = {"duration_us": 5000, "ends_us": [50_000, 20_000, 90_000, 10_000, 30_000]}
    job = server.run_job(type="encode", recordings=recordings, window=window, stack=2)
    page = visit(server, f"jobs/{job['id']}")
    expect(field(page, "Time")).to_have_attribute("max", "84999")
    for grid, start_us, end_ms in ((2, 0, 85), (1, 10_000, 45), (3, 20_000, 25)):
        ui.expect_grids(page, grid)
        expect(field(page, "Time")).to_have_value(str(start_us))
        expect(page.locator(".caption")).to_contain_text(f"to {end_ms}.")
        button(page, "Next grid").click()
    field(page, "Time").fill("12000")
    ui.expect_grids(page, 1)


def test_clips_are_played_side_by_side_past_those_without_grids(server, visit):
    starts = {"bikes/a.raw": 0, "cars/b.raw": 900_000, "cars/c.raw": 0}
    archive = archives.zip_({name: ui.clip(900, start_us=at) for name, at in starts.items()})
    dataset = server.post("/v1/datasets?name=d.zip", 201, data=archive).json()["id"]
    every = counts(server, 50_000, dataset=dataset)
    early = counts(server, 25_000, dataset=dataset, t_end_us=100_000)
    page = visit(server, f"play/{early}?with={every}", failures="422")
    captions = page.locator(".caption")
    expect(captions).to_contain_text(["bikes · bikes/a.raw"] * 2)
    button(page, "Next clip").click()
    expect(captions).to_contain_text(["This clip gave no grid", "cars/b.raw"])
    button(page, "Next clip").click()
    ui.expect_grids(page, 5, 5)
    field(page, "Clip").fill("1")
    field(page, "Clip").press("Enter")
    ui.expect_grids(page, 1, 1)
    button(page, "Play").click()
    expect(captions).to_contain_text(["cars/c.raw"] * 2)


def test_a_long_result_costs_only_the_frames_that_are_shown(server, visit):
    events = writers.evt2(writers.random_events(1000, width=2, height=2), 2, 2)
    recordings = [server.upload(events, name="tiny.raw")["id"]]
    job = counts(server, 2, recordings=recordings, t_start_us=0)
    page = visit(server, f"jobs/{job}")
    ui.expect_grids(page, 1)
    asked = []
    page.on("request", lambda request: "/frames" in request.url and asked.append(request.url))
    field(page, "Time").evaluate(
        """(scrubber) => {
            for (let t_us = 0; t_us <= 90000; t_us += 100) {
                scrubber.value = t_us;
                scrubber.dispatchEvent(new Event("input"));
            }
        }"""
    )
    ui.expect_grids(page, 45_001)
    assert len(asked) <= 4


def test_the_legend_has_the_colours_of_the_picture(server, visit):
    # Pixel x has x + 1 ON events, and its one OFF event is in the other channel.
    on = [(x, 0, 1) for x in range(32) for _ in range(x + 1)]
    events = writers.random_events(len(on) + 1)
    events["x"], events["y"], events["p"] = np.array([*on, (0, 0, 0)]).T
    recordings = [server.upload(writers.evt2(events, 32, 1), name="ramp.raw")["id"]]
    job = counts(server, 1_000_000, recordings=recordings, polarity="split")
    page = visit(server, f"jobs/{job}")
    field(page, "Channel").select_option("Channel 1")
    for colormap in ("magma", "gray", "diverging", "viridis"):
        field(page, "Colour map").select_option(colormap)
        page.locator(f".ramp.{colormap}").wait_for()
        gradient = page.evaluate(
            "getComputedStyle(document.querySelector('.ramp')).backgroundImage"
        )
        stops = np.array(re.findall(r"rgb\((\d+), (\d+), (\d+)\)", gradient), float)
        low, high = map(float, page.evaluate("document.querySelector('.legend').innerText").split())
        shares = (np.arange(1, 33) - low) / (high - low)
        wanted = [np.interp(shares, np.linspace(0, 1, len(stops)), part) for part in stops.T]
        drawn = page.locator("canvas").evaluate(
            "(canvas) => [...canvas.getContext('2d').getImageData(0, 0, 32, 1).data]"
        )
        np.testing.assert_allclose(np.reshape(drawn, (32, 4)).T[:3], wanted, atol=6)
