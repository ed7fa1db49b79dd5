"""What the binary serves to browsers, and the sample recording."""

import pytest

from support.openapi import SOURCE
from support.product import ROOT, run

FOLDER = ROOT / "api" / "dashboard"
PAGES = {"/": "index.html", "/docs": "docs.html"} | {
    f"/dashboard/{file.name}": file.name for file in sorted(FOLDER.iterdir())
}


def test_each_file_is_served_without_a_token_under_a_strict_policy(server):
    for path, name in PAGES.items():
        answer = server.holding(None).get(path)
        assert answer.content == (FOLDER / name).read_bytes()
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


@pytest.mark.parametrize("name", ["", "none.js", "..%2F..%2Fopenapi.yaml", "a" * 200])
def test_nothing_else_is(server, name):
    server.get(f"/dashboard/{name}", 404)


def test_the_json_description_is_the_yaml_one(server):
    assert server.get("/openapi.json").json() == SOURCE


def test_a_sample_is_the_simulators_scene(server, tmp_path):
    run("simulate", "--seed", 3, "--duration-us", 2_000_000, "-o", tmp_path / "scene.raw")
    sample = server.post("/v1/samples", 201, json={"seed": 3}).json()
    content = server.get(f"/v1/recordings/{sample['id']}/content").content
    assert content == (tmp_path / "scene.raw").read_bytes()
    assert (sample["name"], sample["warnings"]) == ("sample-3.raw", [])
    server.post("/v1/samples", 422, json={"events": 10**12})
