"""Pictures and arrays of grids and recordings, against h5py, NumPy and Pillow."""

import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from support import archives, jobs, writers
from support.product import ROOT, Server, run
from support.serving import clip, quick, until

SPECS = {
    "lstm": {},
    "raw": {"values": "raw"},
    "bytes": {"dtype": "uint8"},
    "rich": {"model": "rich-v1"},
    "count": {"representation": "count", "polarity": "split", "stack": 2},
    "count-bytes": {"representation": "count", "dtype": "uint8"},
    "voxel": {"representation": "voxel", "bins": 3},
    "exp": {"representation": "exp", "tau_us": 500, "width": 701, "height": 333},
}


def levels_of(png):
    Image.open(io.BytesIO(png)).verify()
    return np.asarray(Image.open(io.BytesIO(png)))


def expected_levels(values, low, high, active=None):
    place = np.clip((values.astype(float) - low) / (high - low), 0, 1)
    return np.where(values != 0 if active is None else active, np.floor(1.5 + 254 * place), 0)


def range_of(answer):
    return json.loads(f"[{answer.headers['Preview-Range']}]")


def encode(server, *recordings, **spec):
    """The path of the new frames, and the job."""
    spec = {"window": {"events": 1000}, **spec}
    job = server.run_job(type="encode", recordings=recordings, **spec)
    return f"/v1/artifacts/{job['artifacts'][0]['id']}/frames", job


@pytest.fixture(scope="module")
def events():
    """With a pause, which leaves some windows by time empty."""
    events = jobs.scattered(6000, t0=1000)
    events["t"][3000:] += 50_000
    return events


@pytest.fixture(scope="module")
def recording(server, events):
    return jobs.store(server, events)


@pytest.fixture(scope="module")
def voxels(server, recording, tmp_path_factory):
    """The frames' path on the server, and a local copy of the file."""
    path, job = encode(server, recording, representation="voxel", window={"events": 500})
    return path, server.download(job, tmp_path_factory.mktemp("voxels") / "grids.h5")


def check_frames(server, path, grids):
    about = server.get(path).json()
    assert [about[key] for key in ("count", "channels", "height", "width")] == list(grids.shape)
    assert about["dtype"] == grids.dtype
    for n, grid in enumerate(grids):
        array = np.load(io.BytesIO(server.get(f"{path}/{n}.npy").content))
        assert (array.dtype, array.shape) == (grid.dtype, grid.shape)
        assert array.tobytes() == grid.tobytes()
        for channel in {0, n % len(grid), len(grid) - 1}:
            answer = server.get(f"{path}/{n}.png", params={"channel": channel})
            assert range_of(answer) == about["ranges"][channel]
            expected = expected_levels(grid[channel], *about["ranges"][channel])
            assert np.array_equal(levels_of(answer.content), expected)
    return about


@pytest.mark.parametrize("name", SPECS)
def test_every_frame_is_its_grid(server, recording, name):
    path, job = encode(server, recording, window={"duration_us": 12_000}, **SPECS[name])
    grids = jobs.datasets(jobs.artifact(server, job))["grids"]
    assert not all(grid.any() for grid in grids)
    about = check_frames(server, path, grids)
    assert about["representation"] == job["spec"]["representation"]
    assert about["signed"] == (name in ("raw", "voxel"))
    assert about["colormap"] == ("diverging" if about["signed"] else "viridis")
    for channel, (low, high) in enumerate(about["ranges"]):
        magnitudes = np.abs(grids[:, channel][grids[:, channel] != 0])
        assert low == (-high if about["signed"] else 0)
        assert np.percentile(magnitudes, 85) <= 1.01 * high <= 1.02 * magnitudes.max()


@pytest.mark.parametrize(
    "fixture", sorted((ROOT / "tests" / "fixtures").glob("*.tar.xz")), ids=lambda path: path.name
)
def test_grids_of_earlier_releases_are_drawn(fixture, tmp_path):
    shutil.unpack_archive(fixture, tmp_path / "data")
    with Server(tmp_path / "data") as server:
        stored = server.get("/v1/artifacts", params={"name": "grids.h5"}).json()["items"]
        assert stored
        for artifact in stored:
            grids = jobs.datasets(io.BytesIO(server.get(artifact["url"]).content))["grids"]
            check_frames(server, f"/v1/artifacts/{artifact['id']}/frames", grids)


def test_hot_pixels_do_not_darken_the_rest(server):
    events = writers.random_events(20_000, 40, 30)
    hot = np.arange(len(events)) % 20 > 0
    events["y"][hot] = 0  # a whole row, which is 5% of the active pixels
    recording = jobs.store(server, events)
    path, _ = encode(server, recording, representation="count", window={"whole": True})
    assert 2 <= server.get(path).json()["ranges"][0][1] <= 16
    assert 2 <= range_of(server.get(f"/v1/recordings/{recording}/preview.png?show=count"))[1] <= 16


@pytest.mark.parametrize("scale", [2, 3, 8])
def test_a_scale_and_a_range_can_be_given(server, voxels, scale):
    path, file = voxels
    png = server.get(f"{path}/4.png?channel=2&scale={scale}&min=-0.25&max=1.5").content
    expected = expected_levels(jobs.datasets(file)["grids"][4, 2], -0.25, 1.5)
    assert np.array_equal(levels_of(png), expected.repeat(scale, 0).repeat(scale, 1))


@pytest.mark.parametrize("name", ["viridis", "magma", "gray", "diverging"])
def test_colour_maps_rise_in_lightness_and_keep_black_for_empty(server, voxels, name):
    picture = Image.open(io.BytesIO(server.get(f"{voxels[0]}/0.png?colormap={name}").content))
    empty, *colours = np.reshape(picture.getpalette(), (256, 3))
    assert not empty.any()
    assert np.max(colours, axis=1).min() >= 40
    light = (np.array(colours) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    for arm in (light[127:], light[127::-1]) if name == "diverging" else (light,):
        assert (np.diff(arm[::4]) > 0).all()


def test_the_pages_list_every_window(server):
    files = {f"train/{name}/<é{i}>.csv": clip(i) for i, name in enumerate(["cars", "ants", "cars"])}
    dataset = server.post("/v1/datasets", 201, data=archives.tar(files)).json()["id"]
    job = server.run_job(type="encode", dataset=dataset, window={"events": 300})
    path = f"/v1/artifacts/{job['artifacts'][0]['id']}/frames"
    stored = jobs.datasets(jobs.artifact(server, job))
    items, query = [], {"limit": 4}
    while query.get("cursor", True):
        page = server.get(path, params=query).json()
        items += page["items"]
        query["cursor"] = page["next"]
    assert page["class_names"] == ["ants", "cars"]
    assert [item["n"] for item in items] == list(range(21))
    for column in ("t_start_us", "t_end_us", "events", "clip", "label"):
        assert [item[column] for item in items] == stored[column].tolist()
    names = [name.decode() for name in stored["clip_names"][stored["clip"]]]
    assert [item["clip_name"] for item in items] == names
    assert server.get(path, params={"clip": 2}).json()["items"] == items[14:]
    assert server.get(path, params={"cursor": 99}).json()["items"] == []


@pytest.mark.parametrize(
    "window",
    [
        {"events": 700},
        {"duration_us": 9000},
        {"duration_us": 9000, "ends_us": [90_000, 20_000, 140_000, 50_000]},
    ],
)
def test_a_page_can_start_at_a_time(server, recording, window):
    other = jobs.store(server, jobs.scattered(2000, seed=1))
    path, _ = encode(server, other, recording, window=window)
    frames = [item for item in server.get(path).json()["items"] if item["clip"] == 1]
    for t_us in [-5, 10**9, *(item["t_start_us"] + step for item in frames for step in (-1, 0))]:
        begun = [item for item in frames if item["t_start_us"] <= t_us]
        wanted = max(begun, key=lambda item: item["t_start_us"], default=frames[0])
        page = server.get(path, params={"clip": 1, "t_us": t_us, "limit": 1}).json()
        assert page["items"] == [wanted]


@pytest.mark.parametrize(
    ("ending", "status", "cause"),
    [
        *((f"/{n}.png", 404, "the file has 12") for n in (12, -1, "", "1x", "%31", 2**64 + 1)),
        ("/12.npy", 404, "the file has 12"),
        ("/0.jpg", 404, "no route"),
        ("/0.png?channel=5", 422, "from 0 to 4"),
        ("/0.png?min=2&max=2", 422, "less than"),
        ("/0.png?min=1e9", 422, "less than"),
        ("/0.png?max=nan", 422, "max"),
        ("?clip=1", 422, "has no frames"),
    ],
)
def test_a_bad_request_is_told_why(server, voxels, ending, status, cause):
    answer = server.get(voxels[0] + ending.replace("%", "%25"), status)
    assert cause in answer.json()["detail"]
    assert answer.headers["Cache-Control"] == "no-store"


def test_a_model_has_no_frames(server, recording):
    artifact = server.run_job(**quick(recording))["artifacts"][0]["id"]
    assert "model.h5" in server.get(f"/v1/artifacts/{artifact}/frames", 409).json()["detail"]


def test_a_deleted_artifact_is_neither_served_nor_held_open(server, recording):
    path, _ = encode(server, recording)
    assert server.get(f"{path}/0.png").headers["Cache-Control"].startswith("private, max-age=")
    server.delete(path.removesuffix("/frames"))
    for ending in ("", "/0.png", "/0.npy"):
        server.get(path + ending, 404)
    held = Path(f"/proc/{server.process.pid}/fd").iterdir()
    assert not [
        fd
        for fd in held
        if str(fd.resolve()).endswith("(deleted)") and "blobs" in str(fd.resolve())
    ]


def sums_of(events, weights, shape):
    sums, active = np.zeros(shape), np.zeros(shape, bool)
    weight = np.array(weights)[events["p"].astype(int)]
    np.add.at(sums, (events["y"], events["x"]), weight)
    active[events["y"][weight != 0], events["x"][weight != 0]] = True
    return sums, active


@pytest.mark.parametrize(
    ("show", "weights"), [(None, (-1, 1)), ("count", (1, 1)), ("on", (0, 1)), ("off", (1, 0))]
)
@pytest.mark.parametrize(
    ("start", "end"), [(None, None), (20_000, 30_000), (10**9, None), (None, 0)]
)
def test_a_recordings_picture_sums_its_events(server, recording, events, show, weights, start, end):
    query = {"show": show, "t_start_us": start, "t_end_us": end}
    answer = server.get(f"/v1/recordings/{recording}/preview.png", params=query)
    chosen = events[
        (events["t"] >= (start or 0)) & (events["t"] < (10**12 if end is None else end))
    ]
    sums, active = sums_of(chosen, weights, (30, 40))
    low, high = range_of(answer)
    assert low == (0 if show else -high)
    assert np.array_equal(levels_of(answer.content), expected_levels(sums, low, high, active))
    assert (
        answer.headers["Preview-Events"]
        == answer.headers["Preview-Events-Drawn"]
        == str(len(chosen))
    )


def test_a_huge_range_is_sampled_evenly(server):
    events = np.zeros(3_000_000, writers.EVENT)
    events["t"] = np.arange(len(events))
    events["x"] = events["t"] // 100_000
    recording = server.upload(writers.dat(events, 30, 1))["id"]
    answer = server.get(f"/v1/recordings/{recording}/preview.png?show=count&max={2**22 / 30}")
    assert answer.headers["Preview-Events"] == "3000000"
    assert answer.headers["Preview-Events-Drawn"] == str(2**21)
    assert np.abs(levels_of(answer.content) - 128.0).max() <= 2
    server.delete(f"/v1/recordings/{recording}")


@pytest.mark.parametrize(
    "query",
    [
        {},
        {"bins": 1},
        {"t_start_us": 5000, "t_end_us": 5100, "bins": 333},
        {"t_start_us": -(2**61), "t_end_us": 2**61, "bins": 10_000},
    ],
)
def test_the_rate_counts_every_event_once(server, recording, events, query):
    rate = server.get(f"/v1/recordings/{recording}/rate", params=query).json()
    start = query.get("t_start_us", int(events["t"][0]))
    end, bins = query.get("t_end_us", int(events["t"][-1]) + 1), query.get("bins", 200)
    edges = [start + (end - start) * i // bins for i in range(bins + 1)]
    counts = np.diff(np.searchsorted(events["t"], edges)).tolist()
    assert rate == {"t_start_us": start, "t_end_us": end, "edges_us": edges, "events": counts}


@pytest.mark.parametrize("route", ["rate", "preview.png"])
def test_a_range_cannot_run_backwards(server, recording, route):
    answer = server.get(f"/v1/recordings/{recording}/{route}?t_start_us=2&t_end_us=1", 422)
    assert "is after" in answer.json()["detail"]


def test_the_largest_grids_are_drawn_or_refused_by_name(server, events):
    recording = jobs.store(server, events[:500], 8192, 8192)
    path, _ = encode(server, recording, representation="voxel", bins=4)  # 1 GiB
    for picture in (f"{path}/0.png", f"/v1/recordings/{recording}/preview.png"):
        assert Image.open(io.BytesIO(server.get(picture).content)).size == (8192, 8192)
        assert "67108864 pixels" in server.get(picture + "?scale=2", 422).json()["detail"]
    assert "limit of 512" in server.get(f"{path}/0.npy", 422).json()["detail"]


def test_unread_answers_hold_up_only_their_own_user(own_server, events):
    alice, bob = own_server.user("alice"), own_server.user("bob")
    large, small = (
        encode(user, jobs.store(user, events[:500], side, side))[0] + "/0.npy"
        for user, side in ((alice, 8192), (bob, 40))
    )
    with ExitStack() as unread:
        unread.enter_context(alice.get(large, stream=True))
        assert "512 MiB" in alice.get(large, 429).json()["detail"]
        bob.get(small)
    until(lambda: alice.request("HEAD", large).ok)


def test_many_requests_at_once_agree(server, voxels):
    urls = [f"{voxels[0]}/{n}.png" for n in range(12)]
    alone = [server.get(url).content for url in urls]
    with ThreadPoolExecutor(24) as pool:
        together = pool.map(lambda url: server.holding(server.token).get(url).content, urls * 20)
    assert list(together) == alone * 20


def test_the_command_writes_the_servers_bytes(server, voxels, tmp_path):
    path, file = voxels
    flags = ["--channel", 1, "--colormap", "magma", "--scale", 2, "--min", -1]
    run("preview", file, "-o", tmp_path / "one.png", "--frame", 7, *flags)
    wanted = server.get(f"{path}/7.png?channel=1&colormap=magma&scale=2&min=-1").content
    assert (tmp_path / "one.png").read_bytes() == wanted
    run("preview", file, "-o", tmp_path / "a%s{n}.png", "--frame", 9)
    summary = run("preview", file, "-o", tmp_path / "b{n}.png", "--count", 2).stdout
    assert json.loads(summary)["frames"] == 2
    written = {"a%s09.png": 9, "a%s10.png": 10, "a%s11.png": 11, "b00.png": 0, "b01.png": 1}
    assert {each.name for each in tmp_path.iterdir()} == {"one.png", *written}
    for name, n in written.items():
        assert (tmp_path / name).read_bytes() == server.get(f"{path}/{n}.png").content


def replace(file, name, **options):
    del file[name]
    return file.create_dataset(name, **options)


@pytest.mark.parametrize(
    "storage",
    [{}, {"chunks": (1, 5, 30, 40), "compression": 6}, {"compression": 1, "shuffle": True}],
)
def test_a_copy_saved_by_h5py_gives_the_same_picture(server, voxels, tmp_path, storage):
    with h5py.File(copy := shutil.copy(voxels[1], tmp_path), "r+") as file:
        replace(file, "grids", data=file["grids"][()], **storage)
    run("preview", copy, "-o", tmp_path / "a.png", "--frame", 3)
    assert (tmp_path / "a.png").read_bytes() == server.get(f"{voxels[0]}/3.png").content


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file.attrs.pop("format_version"), "not a grids.h5"),
        (lambda file: file.attrs.modify("format_version", 9), "version 9"),
        (lambda file: replace(file, "grids", shape=(3, 4), dtype="f4"), "[N, C, H, W]"),
        (lambda file: replace(file, "grids", shape=(1, 1, 9000, 9), dtype="f4"), "8192 pixels"),
        (lambda file: replace(file, "grids", shape=(1, 0, 9, 9), dtype="f4"), "each of 1 to"),
        (
            lambda file: replace(file, "grids", shape=(1, 1, 2, 2), dtype="f4", external="x"),
            "another file",
        ),
        (lambda file: replace(file, "events", data=[1]), "events is damaged or too short"),
    ],
)
def test_a_foreign_file_is_refused(voxels, tmp_path, change, cause):
    with h5py.File(copy := shutil.copy(voxels[1], tmp_path), "r+") as file:
        change(file)
    assert cause in run("preview", copy, "-o", tmp_path / "a.png", expect=1).stderr
    assert [each.name for each in tmp_path.iterdir()] == ["grids.h5"]


def test_a_damaged_chunk_is_never_drawn(voxels, tmp_path):
    whole, random = voxels[1].read_bytes(), np.random.default_rng(0)
    with h5py.File(voxels[1]) as file:
        chunk = file["grids"].id.get_chunk_info(2)
    for offset in chunk.byte_offset + random.integers(0, chunk.size, 30):
        damaged = bytearray(whole)
        damaged[offset] ^= 0x55
        (tmp_path / "grids.h5").write_bytes(damaged)
        done = run(
            "preview", tmp_path / "grids.h5", "-o", tmp_path / "a.png", "--frame", 2, expect=1
        )
        assert "grid 2 is damaged" in done.stderr


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("-o grids.h5", 2, "name the .png file"),
        ("-o a.png --count 2", 2, "need {n}"),
        ("-o a.png --channel 5", 2, "--channel must be from 0 to 4"),
        ("-o a.png --frame 12", 1, "the file has 12"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(voxels, tmp_path, flags, code, cause):
    assert cause in run("preview", voxels[1], *flags.split(), expect=code, cwd=tmp_path).stderr
