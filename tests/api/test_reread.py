"""Reading a stored recording again with other options."""

import io

import numpy as np

from support import writers
from support.serving import blobs, scratch
from support.wire import problem

EVENTS = writers.random_events(500, 32, 24)
FILE = writers.dat(EVENTS, 32, 24)


def reread(server, recording, expect=201, **query):
    return server.post(f"/v1/recordings/{recording['id']}/reread", expect, params=query).json()


def rows(server, recording):
    return np.load(io.BytesIO(server.get(f"/v1/recordings/{recording['id']}/events").content))["y"]


def test_a_reread_keeps_other_options_and_shares_the_file(own_server):
    server, before = own_server, blobs(own_server)
    original = server.upload(FILE, name="a.dat", height=40)
    flipped = reread(server, original, flip_y="true")
    assert flipped["id"] != original["id"]
    assert (flipped["name"], flipped["sha256"]) == ("a.dat", original["sha256"])
    assert flipped["options"] == original["options"] | {"flip_y": True, "height": 40}
    assert len(blobs(server) - before) == 3
    np.testing.assert_array_equal(rows(server, flipped), 39 - EVENTS["y"])
    assert server.get(f"/v1/recordings/{original['id']}").json() == original

    server.delete(f"/v1/recordings/{original['id']}")
    server.stop()
    server.start()
    assert server.get(f"/v1/recordings/{flipped['id']}/content").content == FILE
    upright = reread(server, flipped, flip_y="false", name="upright")
    assert upright["name"] == "upright"
    np.testing.assert_array_equal(rows(server, upright), EVENTS["y"])
    for recording in (flipped, upright):
        server.delete(f"/v1/recordings/{recording['id']}")
    assert blobs(server) == before


def test_a_refused_reread_leaves_nothing(own_server):
    original = own_server.upload(FILE)
    before = blobs(own_server)
    reread(own_server, original, 422, format="aedat4")
    reread(own_server, {"id": "rec_0"}, 404)
    in_body = own_server.post(f"/v1/recordings/{original['id']}/reread", json={"flip_y": True})
    assert "in the query" in problem(in_body, 422, "invalid_value")
    assert (blobs(own_server), scratch(own_server)) == (before, [])
