"""Debian's Chromium, and pages that fail their test if anything untoward happens in them."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from support.dashboard import CHROMIUM
from support.product import Server

PATIENCE_MS = 60_000
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation",
    (event) => console.error("CSP violation:", event.violatedDirective))"""

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_server(tmp_path):
    """An empty server that asks for no token."""
    with Server(tmp_path / "open", "--no-auth") as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a view, and signs in if the client has a token.

    A dialog, an exception, a console error or a request to another host fails the test. Chromium
    logs every request that fails, so `failures` is a pattern for those that the test brings about.
    """
    contexts, faults = [], []

    def open_page(client, view="", failures=None, **options):
        first_url = client.url  # a restart changes it

        def on_console(message):
            asks_who = "401" in message.text and message.location["url"].endswith("/v1/me")
            foreseen = failures and re.search(
                f"Failed to load resource.*({failures})", message.text
            )
            if message.type == "error" and not asks_who and not foreseen:
                faults.append(f"{message.text} {message.location['url']}")

        def on_request(request):
            if not request.url.startswith((f"{first_url}/", f"{client.url}/")):
                faults.append(request.url)

        context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}, **options})
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(REPORT_VIOLATIONS)
        page = context.new_page()
        page.on("console", on_console)
        page.on("request", on_request)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(f"{client.url}/#/{view}")
        if getattr(client, "token", None):
            expect(page.get_by_label("Token")).to_be_focused()
            page.keyboard.insert_text(client.token)
            page.keyboard.press("Enter")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
