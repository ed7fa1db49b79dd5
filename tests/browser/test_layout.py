"""Every view fits its screen, whatever the names, and every control has a name."""

import pytest
from playwright.sync_api import expect

from support import archives
from support import dashboard as ui

pytestmark = pytest.mark.browser

NAME = ui.HOSTILE + "W" * 150
NAMELESS = """() => [...document.querySelectorAll("a, button, input, select, canvas, progress")]
    .filter((control) => control.checkVisibility() && !control.ariaLabel && !control.labels?.length)
    .filter((control) => !(control.matches("a, button") && control.textContent.trim()))
    .map((control) => control.outerHTML)"""
OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll(".sheet, .card")]
    .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className)"""


@pytest.fixture(scope="module")
def views(server):
    """Each view, and something that it shows once it has loaded."""
    recording = server.upload(ui.clip(), name=NAME)["id"]
    archive = archives.zip_({f"{'M' * 90}{i}/{NAME}.raw": ui.clip(500) for i in range(2)})
    dataset = server.post("/v1/datasets", 201, data=archive, params={"name": NAME}).json()["id"]
    train = server.run_job(type="train", recordings=[recording], epochs=2, name=NAME)
    model = train["result"]["model"]
    encode = {"type": "encode", "dataset": dataset, "model": model, "polarity": "split"}
    first, second = (server.run_job(name=NAME, **encode)["id"] for _ in range(2))
    return {
        "recordings": "tbody a",
        f"recordings/{recording}": ".area",
        "datasets": "tbody a",
        f"jobs/{train['id']}": "circle",
        f"datasets/{dataset}": "tbody a",
        f"jobs/new?from={first}": ".command",
        "jobs": "tbody a",
        f"jobs/{first}": ".legend",
        "models": "tbody a",
        f"play/{first}?with={second}": ".pane + .pane .legend",
        f"models/{model}": ".tiles",
    }


@pytest.mark.parametrize(("width", "scheme"), [(375, "dark"), (1366, "light")])
def test_no_view_scrolls_sideways_or_has_a_nameless_control(server, views, visit, width, scheme):
    page = visit(server, "jobs", viewport={"width": width, "height": 740}, color_scheme=scheme)
    for view, part in views.items():
        ui.go(page, view)
        page.locator(part).first.wait_for(state="attached")
        expect(page.get_by_text("…", exact=True)).to_have_count(0)
        assert page.evaluate(OVERFLOWING) == [], view
        assert page.evaluate(NAMELESS) == [], view
        expect(page.locator("main img, [style]")).to_have_count(0)
