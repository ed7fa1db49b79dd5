"""What a newcomer meets first: the README and the demo."""

import os
import re
import subprocess

import h5py
import pytest

from support.product import BINARY, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def assert_holds_grids(path):
    with h5py.File(path) as file:
        assert file["events"][0] == 10000
        assert file["grids"].shape[:2] == (len(file["events"]), 1)
        assert 0 < file["grids"][0].max() <= 1


def test_the_readmes_curl_calls_give_grids(own_server, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (calls,) = [block for block in blocks if "curl" in block]
    calls, replaced = re.subn(r"(?m)^URL=http://127\.0\.0\.1:8080$", f"URL={own_server.url}", calls)
    assert replaced == 1
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "event-lstm").symlink_to(BINARY)

    environment = {**os.environ, "no_proxy": "*"}
    subprocess.run(
        ["bash", "-euo", "pipefail", "-c", calls], cwd=tmp_path, env=environment, check=True
    )
    assert_holds_grids(tmp_path / "grids.h5")


def test_the_demo_says_where_its_grids_are(tmp_path):
    folder = tmp_path / "a folder"
    said = subprocess.check_output([ROOT / "scripts" / "demo", BINARY, folder], text=True)
    assert str(folder / "grids.h5") in said
    assert_holds_grids(folder / "grids.h5")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
