"""Uses the dashboard as a person does: by what its controls are called."""

import base64

from playwright.sync_api import expect

from support import writers

CHROMIUM = "/usr/bin/chromium"
HOSTILE = "<img src=x onerror=alert(1)>.raw"


def clip(count=20_000, **options):
    """A 64 x 48 recording of 100 ms."""
    return writers.evt2(writers.random_events(count, **options), 64, 48)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def field(scope, label):
    return scope.get_by_label(label, exact=True)


def expect_title(page, text):
    expect(page.get_by_role("heading", level=1)).to_have_text(text)


def go(page, view):
    """Opens another view, and waits until it has replaced this one."""
    old = page.wait_for_selector("main:not([aria-busy]) .heading")
    page.evaluate("view => location.hash = `#/${view}`", view)
    old.wait_for_element_state("hidden")


def restart(page, server):
    """Restarts the server, and leads the page's requests to its new port."""
    lost = page.get_by_text("The connection to the server is lost")
    old_url = server.url
    server.stop()
    expect(lost).to_be_visible()
    server.start()
    page.route(
        "**", lambda route: route.continue_(url=route.request.url.replace(old_url, server.url))
    )
    expect(lost).to_be_hidden()


def pick(page, files):
    with page.expect_file_chooser() as asked:
        button(page, "Upload").click()
    asked.value.set_files(
        [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    )


def drop(page, name, data):
    carried = page.evaluate_handle(
        """([name, text]) => {
            const carried = new DataTransfer();
            const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
            carried.items.add(new File([bytes], name));
            return carried;
        }""",
        [name, base64.b64encode(data).decode()],
    )
    for step in ("dragover", "drop"):
        page.dispatch_event("main", step, {"dataTransfer": carried})


def start_job(page, server):
    """Sends the form, and returns the job as the API gives it."""
    button(page, "Start job").click()
    page.wait_for_url("**/jobs/job_*")
    return server.get(f"/v1/jobs/{page.url.rpartition('/')[2]}").json()


def expect_grids(page, *numbers):
    """Waits until the panes show these grids, counted from 1."""
    expect(page.locator(".caption")).to_contain_text([f"Grid {n:,} of" for n in numbers])


def lit_pixels(page, pane=0):
    """Whether each pixel of a picture is other than black, row by row."""
    return (
        page.locator("canvas")
        .nth(pane)
        .evaluate(
            """(canvas) => {
                const { width, height } = canvas;
                const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
                return Array.from(new Uint32Array(data.buffer), (pixel) => (pixel & 0xffffff) > 0);
            }"""
        )
    )
