"""Tickets, for clients that cannot send a token."""

import pytest

from support.lab import furnish, share
from support.product import run
from support.serving import until


@pytest.fixture(scope="module")
def holder(server):
    return server.user("ticket-holder")


@pytest.fixture(scope="module")
def ids(holder):
    return furnish(holder)


def ticket(client, path, expect=201, **fields):
    return client.post("/v1/tickets", expect, json={"path": path, **fields}).json()


def test_a_ticket_reads_one_object_and_does_nothing_else(server, holder, ids):
    path = f"/v1/artifacts/{ids['artifacts']}"
    params = {"ticket": ticket(holder, path)["ticket"]}
    browser = server.holding(None)
    assert (
        browser.get(path + "/content", params=params).content
        == holder.get(path + "/content").content
    )
    browser.request("HEAD", path, 200, params=params)
    browser.delete(path, 401, params=params)
    browser.patch(path, 401, params=params, json={"shared": True})
    browser.post("/v1/tickets", 401, params=params, json={"path": path})
    for other in ("/v1/artifacts", path + "0", path[:-1], f"/v1/jobs/{ids['jobs']}", "/v1/me"):
        browser.get(other, 401, params=params)
    server.holding(params["ticket"]).get(path, 401)
    assert params["ticket"].split(".")[-1] not in server.log.read_text()


def test_the_url_is_ready_to_use_and_keeps_the_query(server, holder, ids):
    path = f"/v1/recordings/{ids['recordings']}/events?t_end_us=1000"
    assert server.holding(None).get(ticket(holder, path)["url"]).content == holder.get(path).content


def test_no_character_of_a_ticket_can_change(server, holder, ids):
    url = ticket(holder, f"/v1/models/{ids['models']}/content")["url"]
    browser = server.holding(None)
    for at in range(url.index("=") + 1, len(url)):
        browser.get(url[:at] + ("2" if url[at] == "1" else "1") + url[at + 1 :], 401)
        browser.get(url[:at], 401)
    browser.get(url)


def test_a_ticket_ends_with_its_time_its_token_or_the_sharing(server, holder, ids):
    path = f"/v1/datasets/{ids['datasets']}/content"
    browser = server.holding(None)
    brief = ticket(holder, path, seconds=1)["url"]
    until(lambda: browser.get(brief, None).status_code == 401)
    assert "expired" in browser.get(brief, 401).json()["detail"]

    guest = server.user("ticket-guest")
    share(holder, "datasets", ids["datasets"])
    url = ticket(guest, path)["url"]
    browser.get(url)
    share(holder, "datasets", ids["datasets"], False)
    browser.get(url, 404)
    run("token", "revoke", "ticket-guest", "--data", server.data)
    browser.get(url, 401)


@pytest.mark.parametrize("path", ["/", "/v1", "/v1/artifacts", "/metrics", "x", "/v1/models/%2e"])
def test_there_is_no_ticket_for_more_than_one_object(holder, path):
    assert "one object" in ticket(holder, path, 422)["detail"]
