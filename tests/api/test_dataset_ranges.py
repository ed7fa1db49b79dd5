"""Datasets of time ranges of stored recordings, and datasets as a collection."""

import json
import subprocess
import sys

import numpy as np
import pytest

from support import writers
from support.jobs import artifact, datasets, scattered, store
from support.product import ROOT, Server
from support.serving import ENDLESS, blobs, listed, scratch
from support.wire import curl, problem, send

EVENTS = scattered(20_000, t0=1000)


@pytest.fixture(scope="module")
def recording(server):
    return store(server, EVENTS, name="user01.aedat4")


def cut(server, *items, expect=201, **more):
    return server.post("/v1/datasets", expect, json={"items": items, **more}).json()


def clips(server, dataset, **query):
    return server.get(f"/v1/datasets/{dataset['id']}/clips", params=query).json()


def between(events, start, end):
    return events[(start <= events["t"]) & (events["t"] < end)]


def test_ranges_are_half_open_labelled_and_outlive_their_recordings(own_server):
    server, before = own_server, blobs(own_server)
    wide, small = store(server, EVENTS, name="a"), store(server, scattered(50, 8, 6), 8, 6, "b")
    start, end = int(EVENTS["t"][100]), int(EVENTS["t"][15_000])
    dataset = cut(
        server,
        {"recording": wide, "class": 7, "split": "Training", "t_start_us": start, "t_end_us": end},
        {"recording": small, "class": "wave", "split": "validation"},
        {"recording": wide, "class": 7.0, "split": "test", "t_end_us": start},
        name="gestures",
    )
    part, head = between(EVENTS, start, end), between(EVENTS, 0, start)
    assert (dataset["name"], dataset["classes"]) == ("gestures", ["7", "wave"])
    assert (dataset["clips"], dataset["events"]) == (3, len(part) + 50 + len(head))
    assert sorted(dataset["splits"]) == ["test", "train", "val"]
    shown = ("name", "class", "split", "events", "width", "t_start_us", "t_end_us")
    assert [tuple(map(clip.get, shown)) for clip in clips(server, dataset)["items"]] == [
        (f"a[{start}:{end}]", "7", "train", len(part), 40, start, end),
        ("b", "wave", "val", 50, 8, None, None),
        (f"a[:{start}]", "7", "test", len(head), 40, None, start),
    ]

    server.delete(f"/v1/recordings/{wide}")
    server.delete(f"/v1/recordings/{small}")
    alone = store(server, part)
    jobs = [
        server.run_job(type="encode", dataset=dataset["id"], split="train"),
        server.run_job(type="encode", recordings=[alone]),
    ]
    got, wanted = (datasets(artifact(server, job)) for job in jobs)
    np.testing.assert_array_equal(got["grids"], wanted["grids"])
    assert listed(server, "jobs", dataset=dataset["id"]) == [jobs[0]["id"]]

    endless = server.submit(**ENDLESS, dataset=dataset["id"], split="train")
    problem(server.delete(f"/v1/datasets/{dataset['id']}", None), 409, "in_use")
    server.post(f"/v1/jobs/{endless['id']}/cancel", 200)
    for job in jobs:
        server.delete(f"/v1/jobs/{job['id']}")
    server.delete(f"/v1/datasets/{dataset['id']}")
    server.delete(f"/v1/recordings/{alone}")
    assert blobs(server) == before


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"\r\n" * 400])
def test_json_is_told_by_its_content(server, recording, tmp_path, start):
    file = tmp_path / "items.json"
    file.write_bytes(
        start + json.dumps({"name": "own", "items": [{"recording": recording}]}).encode()
    )
    for style in (["-d", f"@{file}"], ["-F", f"file=@{file}"], ["-T", file]):
        dataset = json.loads(curl(server, "/v1/datasets/", *style))
        assert (dataset["name"], dataset["events"]) == ("own", len(EVENTS))
    assert server.get(f"/v1/datasets/{dataset['id']}/content").content == file.read_bytes()
    assert dataset["id"] in listed(server, "datasets", name="own", sha256=dataset["sha256"])
    assert json.loads(curl(server, "/v1/datasets?name=mine", "-T", file))["name"] == "mine"


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"recording": "rec_0"}, "not_found", "rec_0"),
        ({"recording": ""}, "invalid_value", '"recording"'),
        ({"recording": None}, "invalid_value", '"recording"'),
        ({"label": "a"}, "invalid_value", 'unknown field "label"'),
        ({"class": 1.5}, "invalid_value", '"class"'),
        ({"split": "trian"}, "invalid_value", '"split" must be one of train, val, test'),
        ({"t_start_us": 0.5}, "invalid_value", '"t_start_us"'),
        ({"t_start_us": 5000, "t_end_us": 5000}, "invalid_value", '"t_end_us"'),
        ({"t_end_us": 10}, "no_events", f"{EVENTS['t'][0]} to {EVENTS['t'][-1]}"),
    ],
)
def test_a_bad_item_is_named(server, recording, fields, code, cause):
    good, before = {"recording": recording}, blobs(server)
    answer = server.post("/v1/datasets", json={"items": [good, good | fields]})
    detail = problem(answer, 404 if code == "not_found" else 422, code)
    assert detail.startswith("items[1]")
    assert cause in detail
    assert blobs(server) == before


@pytest.mark.parametrize(
    ("query", "body", "status", "cause"),
    [
        ("", b'{"items": []}', 422, '"items" must be a list'),
        ("", b'[{"recording": "a"}]', 422, '"items" must be a list'),
        ("", b'{"item": []}', 422, 'unknown field "item"'),
        ("", b'{"items": [{}]}', 422, 'items[0]: "recording" is required'),
        ("", b'{"items": [{}], "name": 1}', 422, '"name"'),
        ("", b'{"items": [', 400, "malformed JSON"),
        ("", '{"items": []}'.encode("utf-16"), 400, "UTF-16"),
        ("?flip_x=1", b'{"items": [{}]}', 422, '"flip_x" goes only with an archive'),
    ],
)
def test_a_bad_body_is_explained(server, query, body, status, cause):
    assert cause in server.post(f"/v1/datasets{query}", status, data=body).json()["detail"]


def test_the_limits_on_json_and_on_output_hold(tmp_path):
    with Server(tmp_path / "d", "--max-json-bytes", 2000, "--import-output-bytes", 2**20) as server:
        item = {"recording": store(server, EVENTS)}
        assert "--import-output-bytes" in cut(server, *[item] * 7, expect=422)["detail"]
        problem(server.post("/v1/datasets", data=b"{" + b" " * 2000), 413, "too_large")
        headers = {"Content-Type": "application/json", "Content-Length": 2001}
        problem(send(server, "POST /v1/datasets", headers), 413, "too_large")
        assert scratch(server) == []


def test_clips_come_in_pages(server, recording):
    items = [{"recording": recording, "class": i % 2, "t_end_us": 2000 + i} for i in range(7)]
    dataset, ends, query = cut(server, *items), [], {"limit": 2, "class": "0"}
    for last in (False, True):
        page = clips(server, dataset, **query)
        ends += [clip["t_end_us"] for clip in page["items"]]
        query["cursor"] = page["next"]
        assert (page["next"] is None) == last
    assert ends == [2000, 2002, 2004, 2006]
    assert clips(server, dataset, split="test") == {"items": [], "next": None}
    server.get(f"/v1/datasets/{dataset['id']}/clips?cursor=-1", 422)


def test_the_dvs_gesture_example(own_server, tmp_path):
    for split, name in (("train", "user01_led"), ("test", "user24_lab")):
        (tmp_path / f"trials_to_{split}.txt").write_bytes(f"{name}.aedat\r\n\r\n".encode())
        (tmp_path / f"{name}.aedat").write_bytes(writers.aedat4(EVENTS, 128, 128))
        rows = "class,startTime_usec,endTime_usec\r\n2,5000,9000\r\n11,20000,50000\r\n"
        (tmp_path / f"{name}_labels.csv").write_bytes(rows.encode())
    command = [sys.executable, ROOT / "docs" / "examples" / "dvs_gesture.py", tmp_path]
    command += ["--url", own_server.url, "--token-file", own_server.data / "admin.token"]
    dataset = json.loads(subprocess.check_output(command, env=own_server.env | {"no_proxy": "*"}))
    assert (dataset["clips"], dataset["classes"]) == (4, ["02", "11"])
    assert listed(own_server, "recordings") == []
    job = own_server.run_job(
        type="encode", dataset=dataset["id"], split="test", window={"whole": True}
    )
    grids = datasets(artifact(own_server, job))
    assert list(grids["label"]) == [0, 1]
    assert list(grids["events"]) == [
        len(between(EVENTS, *bounds)) for bounds in ((5000, 9000), (20000, 50000))
    ]
    assert grids["clip_names"][0] == b"user24_lab.aedat[5000:9000]"
