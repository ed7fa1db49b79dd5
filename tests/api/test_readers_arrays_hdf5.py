"""HDF5: the datasets' layouts, the filters, and the files that must not be followed."""

import json

import h5py
import hdf5plugin
import numpy as np
import pytest

from support import writers_arrays as write
from support.event_file import upload_and_read
from support.product import run
from support.writers import random_events
from support.writers_arrays import fields, table

EVENTS = random_events(40_001)
OTHERS = random_events(500, seed=1)
FILTERS = {
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True, "fletcher32": True},
    "scaled lzf": {"compression": "lzf", "scaleoffset": 0},
    "blosc zstd": hdf5plugin.Blosc("zstd", 1, hdf5plugin.Blosc.BITSHUFFLE),
    "blosc lz4": hdf5plugin.Blosc("lz4"),
    "zstd": hdf5plugin.Zstd(),
    "lz4": hdf5plugin.LZ4(nbytes=1000),
}


def check(server, file, expected=EVENTS, **query):
    recording, stored = upload_and_read(server, file, **query)
    assert np.array_equal(stored, expected)
    return recording


def size(recording):
    return recording["width"], recording["height"]


def refusal(server, file, **query):
    return server.upload(file, 422, **query)["detail"]


@pytest.mark.parametrize("name", FILTERS)
def test_dsec_with_each_filter(server, name):
    datasets = fields(EVENTS, prefix="events/") | {"events/t": EVENTS["t"].astype("u4")}
    datasets |= {"t_offset": 49_599_300_523, "ms_to_idx": np.arange(100, dtype="u8")}
    shifted = EVENTS.copy()
    shifted["t"] += datasets["t_offset"]
    check(server, write.hdf5(datasets, **FILTERS[name]), shifted)


@pytest.mark.parametrize("name", ["gzip", "lzf", "blosc zstd", "zstd", "lz4"])
def test_damaged_chunk(server, name):
    def cut(file):
        mask, chunk = file["t"].id.read_direct_chunk((5000,))
        file["t"].id.write_direct_chunk((5000,), chunk[: len(chunk) // 2], mask)

    options = dict(FILTERS[name]) | {"fletcher32": False, "chunks": (5000,)}
    assert "/t is damaged" in refusal(server, write.hdf5(fields(EVENTS), edit=cut, **options))


def test_missing_filter_is_named(server):
    assert "307 (bzip2)" in refusal(server, write.hdf5(fields(EVENTS), **hdf5plugin.BZip2()))


@pytest.mark.parametrize("chunks", [(7, 4), (5000, 1), (40_001, 3)])
def test_any_chunks(server, chunks):
    check(server, write.hdf5({"events": table(EVENTS)}, chunks=chunks))
    check(server, write.hdf5({"events": table(EVENTS).T}, chunks=chunks[::-1]))


def test_mvsec(server):
    datasets = {"davis/left/imu": np.zeros((50, 6)), "davis/left/image_raw_ts": np.zeros(9)}
    for side, events in {"left": EVENTS, "right": OTHERS}.items():
        datasets[f"davis/{side}/events"] = table(events) / [1, 1, 1e6, 0.5] - [0, 0, 0, 1]
    file = write.hdf5(datasets)
    assert refusal(server, file).endswith("one of /davis/left/events, /davis/right/events")
    check(server, file, path="davis/left")
    check(server, file, OTHERS, path="/davis/right/events")


def test_m3ed(server):
    datasets = fields(EVENTS, prefix="prophesee/left/") | fields(OTHERS, prefix="prophesee/right/")
    datasets["prophesee/left/calib/resolution"] = [1280, 720]
    datasets["prophesee/left/calib/intrinsics"] = np.ones(4)
    recording = check(server, write.hdf5(datasets, compression="lzf"), path="/prophesee/left")
    assert size(recording) == (1280, 720)


@pytest.mark.parametrize(
    "attrs",
    [
        {"sensor_resolution": (180, 240)},
        {"sensor_size": (240, 180, 2)},
        {"width": 240.0, "height": "180"},
        {"geometry": np.bytes_("240x180")},
    ],
)
def test_event_utils_with_a_stated_size(server, attrs):
    datasets = fields(EVENTS, ("xs", "ys", "ts", "ps"), "events/")
    datasets |= {"events/ts": EVENTS["t"] / 1e6, "events/ps": EVENTS["p"] > 0}
    assert size(check(server, write.hdf5(datasets, attrs))) == (240, 180)


def test_stated_unit_and_user_block(server):
    def state_unit(file):
        file["t"].attrs["units"] = "ms"

    datasets = fields(EVENTS) | {"t": EVENTS["t"] / 1000}
    check(server, write.hdf5(datasets, edit=state_unit, userblock_size=2048))


def test_records_with_text(server):
    array = np.zeros(len(OTHERS), [("note", h5py.string_dtype()), *OTHERS.dtype.descr])
    array["note"] = "text"
    array[list("xytp")] = OTHERS
    check(server, write.hdf5({"events": array}), OTHERS)


@pytest.mark.parametrize("packing", write.ECF_PACKINGS)
def test_prophesee(server, packing):
    events = random_events(20_003, 1280, 720, start_us=1 << 33)
    events[100:400] = events[100]  # long runs
    events["x"][100:400] = np.arange(0, 600, 2)
    events["t"][1000:] += 1_000_000
    chunks = [write.ecf_chunk(part, packing) for part in (events[:16384], events[16384:])]
    recording = check(server, write.prophesee_hdf5(chunks, len(events), "1300x800"), events)
    assert (size(recording), recording["warnings"]) == ((1300, 800), [])
    for damaged in (chunks[1][:-1], chunks[1][:20], b"\xff" * 4 + chunks[1][4:]):
        assert "damaged" in refusal(server, write.prophesee_hdf5([chunks[0], damaged], len(events)))
    assert "event 20004" in refusal(server, write.prophesee_hdf5(chunks, len(events) + 1))


@pytest.mark.parametrize(
    ("rows", "chunks"), [(1 << 50, (1000, 4)), (1 << 40, None), (200, (99, 4))]
)
def test_unwritten_data_is_refused(server, rows, chunks):
    def declare(file):
        events = file.create_dataset("events", (rows, 4), "i8", chunks=chunks)
        if chunks:
            events[:100] = table(EVENTS[:100])

    assert "never written" in refusal(server, write.hdf5(edit=declare))


def test_huge_chunks_are_refused(server):
    def declare(file):
        file.create_dataset("events", (1 << 26, 4), "i8", chunks=(1 << 26, 4))

    assert server.upload(write.hdf5(edit=declare), 422)["code"] == "limit_exceeded"


def link_out(file, name, folder):
    file[name] = h5py.ExternalLink(str(folder / "other.h5"), name)


def link_out_softly(file, name, folder):
    file["door"] = h5py.ExternalLink(str(folder / "other.h5"), "/")
    file[name] = h5py.SoftLink(f"/door/{name}")


def store_outside(file, name, folder):
    with h5py.File(folder / "other.h5") as other:
        source = other[name]
        place = (folder / "other.h5", source.id.get_offset(), source.nbytes)
        file.create_dataset(name, source.shape, source.dtype, external=[place])


def map_virtually(file, name, folder):
    with h5py.File(folder / "other.h5") as other:
        layout = h5py.VirtualLayout(other[name].shape, other[name].dtype)
        layout[...] = h5py.VirtualSource(other[name])
    file.create_virtual_dataset(name, layout)


@pytest.mark.parametrize("reach", [link_out, link_out_softly, store_outside, map_virtually])
@pytest.mark.parametrize("name", ["events", "t", "t_offset"])
@pytest.mark.parametrize("dress", [bytes, write.as_mat73])
def test_cannot_read_another_file(server, tmp_path, reach, name, dress):
    other = {"events": table(OTHERS), "t": OTHERS["t"], "t_offset": [5]}
    (tmp_path / "other.h5").write_bytes(write.hdf5(other))
    with h5py.File(tmp_path / "upload.h5", "w", userblock_size=512) as file:
        if name != "events":
            file.update({field: OTHERS[field] for field in "xytp" if field != name})
        reach(file, name, tmp_path)
    with h5py.File(tmp_path / "upload.h5") as file:
        assert np.array_equal(file[name], other[name])  # the way out is real
    assert "another file" in refusal(server, dress((tmp_path / "upload.h5").read_bytes()))


def test_our_own_files_are_told_from_recordings(server, tmp_path):
    recording = tmp_path / "events.h5"
    recording.write_bytes(write.hdf5(fields(OTHERS) | {"grids": np.zeros((2, 3, 3))}))
    run("train", recording, "--epochs", 1, "-o", tmp_path / "model.h5")
    run("encode", recording, "-o", tmp_path / "grids.h5")
    described = run("inspect", recording, tmp_path / "model.h5", tmp_path / "grids.h5").stdout
    assert [entry["kind"] for entry in json.loads(described)] == ["recording", "model", "grids"]
    assert "not a recording, but a model" in refusal(server, tmp_path / "model.h5")
    assert "not a recording, but the grids" in refusal(server, tmp_path / "grids.h5")
