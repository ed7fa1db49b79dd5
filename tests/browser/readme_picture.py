"""Makes docs/dashboard.png from a simulated scene. Run it with PYTHONPATH=tests."""

import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from support import dashboard as ui
from support.product import ROOT, Server, run


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "data", "--no-auth") as server,
        sync_playwright() as playwright,
    ):
        scene = Path(folder) / "simulated-scene.raw"
        run("simulate", "-o", scene, "--width", 284, "--height", 165, "--seed", 3, "--speed", 200)
        spec = {"type": "encode", "recordings": [server.upload(scene)["id"]], "t_start_us": 0}
        learned = server.run_job(window={"duration_us": 50_000}, **spec)
        voxels = server.run_job(
            window={"duration_us": 20_000}, representation="voxel", bins=1, **spec
        )
        browser = playwright.chromium.launch(executable_path=ui.CHROMIUM)
        page = browser.new_page(viewport={"width": 1218, "height": 730}, color_scheme="dark")
        page.goto(f"{server.url}/#/play/{learned['id']}?with={voxels['id']}")
        ui.expect_grids(page, 1, 1)
        ui.field(page, "Time").fill("420000")
        ui.expect_grids(page, 9, 22)
        ui.field(page, "Time").blur()
        page.screenshot(path=ROOT / "docs" / "dashboard.png")


if __name__ == "__main__":
    main()
