"""The API reference at /docs."""

import pytest
from playwright.sync_api import expect

from support.openapi import OPERATIONS

pytestmark = pytest.mark.browser


def test_it_shows_every_operation_and_leads_to_each_field(visit, open_server):
    page = visit(open_server)
    page.get_by_role("link", name="API").click()
    expect(page.locator(".method")).to_have_count(len(OPERATIONS))
    page.get_by_text("Submit a job").click()
    page.locator("#submitJob").get_by_role("link", name="JobSpec").click()
    page.locator("#schema-JobSpec").get_by_role("link", name="TrainSpec").click()
    row = page.locator("#schema-TrainSpec dl > div", has=page.get_by_text("batch_size", exact=True))
    expect(row).to_be_visible()
    expect(row).to_contain_text("1 to 65,536")
    expect(row).to_contain_text("default 64")
