"""What all array formats share, and NumPy's and MATLAB's own layouts."""

import struct
import zlib

import numpy as np
import pytest

from support import writers_arrays as write
from support.event_file import upload_and_read
from support.writers import random_events
from support.writers_arrays import fields, table

EVENTS = random_events(10_001, start_us=6_400_000)
OTHERS = random_events(500, seed=1)
RECORDS = {
    "npy": write.npy,
    "npz": lambda array: write.npz({"arr_0": array}, compressed=True),
    "hdf5": lambda array: write.hdf5({"data": array}),
}
TABLES = RECORDS | {
    "mat5": lambda array: write.mat5({"data": array}, do_compression=True),
    "mat73": lambda array: write.mat73({"data": array}),
}
NAMED = {
    "npz": write.npz,
    "deflated npz": lambda arrays: write.npz(arrays, compressed=True),
    "hdf5": write.hdf5,
    "mat5": write.mat5,
    "mat5 columns": lambda arrays: write.mat5(arrays, oned_as="column", do_compression=True),
    "mat73": write.mat73,
}


def check(server, file, expected=EVENTS, **query):
    recording, stored = upload_and_read(server, file, **query)
    assert np.array_equal(stored, expected)
    return recording


def warnings(server, file, expected=EVENTS, **query):
    return " ".join(check(server, file, expected, **query)["warnings"])


def refusal(server, file, **query):
    return server.upload(file, 422, **query)["detail"]


def records(dtype, **columns):
    array = np.zeros(len(EVENTS), dtype)
    for name, values in (fields(EVENTS) | columns).items():
        array[name] = values
    return array


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(("order", "dtype"), [("txyp", "<i8"), ("xypt", "f8"), ("xytp", ">u4")])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose, np.asfortranarray])
def test_tables(server, kind, order, dtype, turn):
    recording = check(server, TABLES[kind](turn(table(EVENTS, order, dtype))), name="a.txt")
    assert kind.startswith(recording["format"])
    assert ",".join(order) in recording["warnings"][0]


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("count", [1, 2, 4, 5, 64, 65, 4096])
def test_short_tables(server, kind, count):
    check(server, TABLES[kind](table(EVENTS[:count])), EVENTS[:count], columns="xytp")


@pytest.mark.parametrize("kind", TABLES)
def test_wider_table_needs_columns(server, kind):
    file = TABLES[kind](table(EVENTS, "yxpxt"))
    assert "columns" in refusal(server, file)
    check(server, file, columns="yxp_t")


@pytest.mark.parametrize("kind", TABLES)
def test_empty_table(server, kind):
    assert server.upload(TABLES[kind](table(EVENTS[:0])), 422)["code"] == "no_events"


@pytest.mark.parametrize("kind", RECORDS)
@pytest.mark.parametrize(
    "dtype",
    [
        np.dtype([("p", "?"), ("t", "<i8"), ("y", "u1"), ("x", "<i2")], align=True),
        [("x", ">u2"), ("note", "S3"), ("y", ">f4"), ("flow", "f4", 2), ("t", ">u8"), ("p", "i1")],
        [("x", "f2"), ("y", "u8"), ("t", "f8"), ("p", "f2"), ("x_rectified", "f4")],
    ],
)
def test_records(server, kind, dtype):
    check(server, RECORDS[kind](records(dtype)))


@pytest.mark.parametrize("kind", NAMED)
@pytest.mark.parametrize("names", [("x", "y", "ts", "pol"), ("xs", "ys", "timestamp", "ps")])
def test_one_array_a_field(server, kind, names):
    arrays = fields(EVENTS, names) | {"width": np.array(100), "height": np.array(50.0)}
    arrays |= {"times": np.arange(7), "frames": np.zeros((3, 8, 8))}
    recording = check(server, NAMED[kind](arrays))
    assert (recording["width"], recording["height"]) == (100, 50)


@pytest.mark.parametrize("kind", NAMED)
def test_coordinates_in_one_array(server, kind):
    check(server, NAMED[kind]({"xy": table(EVENTS, "xy"), "t": EVENTS["t"], "p": EVENTS["p"] > 0}))


@pytest.mark.parametrize("kind", NAMED)
def test_several_sets_need_path(server, kind):
    file = NAMED[kind]({"left": table(EVENTS), "right": table(OTHERS)})
    problem = server.upload(file, 422)
    assert problem["code"] == "ambiguous_file"
    assert '"path" to one of /left, /right' in problem["detail"]
    check(server, file, path="left")
    check(server, file, OTHERS, path="/right/")
    assert "/left, /right" in refusal(server, file, path="lef")


@pytest.mark.parametrize("kind", NAMED)
def test_arrays_that_are_no_events(server, kind):
    unequal = fields(EVENTS) | {"t": EVENTS["t"][:-1]}
    assert "/t has 10000 values, but x has 10001" in refusal(server, NAMED[kind](unequal))
    assert "no polarity" in refusal(server, NAMED[kind]({name: EVENTS[name] for name in "xyt"}))
    assert "/frames" in refusal(server, NAMED[kind]({"frames": np.zeros((3, 8, 8))}))


def test_epoch_seconds_round_to_the_nearest_microsecond(server):
    events = random_events(5000, start_us=1_504_645_177_000_000)
    array = table(events, dtype="f8") / [1, 1, 1e6, 0.5] - [0, 0, 0, 1]
    assert "float" not in warnings(server, write.npy(array), events)


def test_coarse_float32_times_get_a_warning(server):
    seconds = (EVENTS["t"] / 1e6).astype("f4")
    assert "float32" not in warnings(server, write.npz(fields(EVENTS) | {"t": seconds}))
    recording = server.upload(write.npz(fields(EVENTS) | {"t": seconds + 1000}))
    assert "float32, whose steps here are up to 61 us" in " ".join(recording["warnings"])


def test_time_units(server):
    epoch = random_events(100, start_us=1_600_000_000_000_000)
    nanoseconds = epoch["t"] * 1000 - 400
    assert "time_unit" in refusal(server, write.npz(fields(epoch) | {"t": nanoseconds}))
    check(server, write.npz(fields(epoch) | {"t": nanoseconds}), epoch, time_unit="ns")
    check(server, write.npz(fields(epoch) | {"t": nanoseconds.astype("M8[ns]")}), epoch)
    check(server, write.npz({"t_ns": nanoseconds} | {name: epoch[name] for name in "xyp"}), epoch)


@pytest.mark.parametrize("kind", ["npz", "hdf5", "mat5"])
def test_unit_in_a_text_array_is_not_passed_over(server, kind):
    file = NAMED[kind](fields(EVENTS) | {"t": EVENTS["t"] * 1000, "time_unit": "ns"})
    assert "set time_unit" in refusal(server, file)
    check(server, file, time_unit="ns")


@pytest.mark.parametrize("dtype", ["u4", "i4"])
def test_32_bit_times_wrap(server, dtype):
    events = random_events(9000, start_us=np.iinfo(dtype).max - 50_000)
    assert "wrap" in warnings(server, write.npy(table(events, dtype=dtype)), events, columns="xytp")


def test_signed_32_bit_times_may_step_back_across_zero(server):
    events = EVENTS[:4].copy()
    events["t"] = [-9, 5, -5, 9]
    file = write.npy(table(events, dtype="i4"))
    assert "wrap" not in warnings(server, file, events[[0, 2, 1, 3]], columns="xytp")


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [("t", np.nan, "NaN"), ("x", np.inf, "infinite"), ("p", 2, "polarity"), ("y", 1.5, "whole")],
)
def test_bad_value_names_its_event(server, field, value, cause):
    array = records([(name, "f8") for name in "xytp"])
    array[field][5000] = value
    detail = refusal(server, write.npy(array))
    assert "event 5001" in detail
    assert cause in detail


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions_titles_and_nested_records(server, version):
    dtype = [("t", "<u8"), ("x", "<u2"), ("it's", "U2"), ("y", "<u2"), (("p", "on"), "?")]
    check(server, write.npy(records([*dtype, ("more", [("a", "i2", (2, 3))])]), version))


@pytest.mark.parametrize("array", [EVENTS, np.asfortranarray(table(EVENTS))])
def test_npy_cut_short_or_with_more(server, array):
    file = write.npy(array)
    assert "10000 of its 10001" in warnings(server, file[:-1], EVENTS[:-1])
    assert "follows the array" in warnings(server, file + file)
    assert "follows the array" not in warnings(server, file)
    assert "truncated" in refusal(server, file[:60])


def test_pickles_are_refused(server):
    pickled = np.array(fields(EVENTS), object)
    assert "pickled" in refusal(server, write.npy(pickled))
    assert "/events is a pickled" in refusal(server, write.npz({"events": pickled}))
    assert "/notes is a pickled" in warnings(server, write.npz(fields(EVENTS) | {"notes": pickled}))


@pytest.mark.parametrize("kind", ["npz", "deflated npz", "mat5 columns"])
def test_damage_is_refused(server, kind):
    file = NAMED[kind](fields(EVENTS))
    assert server.upload(file[:-100], 422)["code"] == "unreadable_file"
    changed = bytearray(file)
    changed[file.index(EVENTS["x"][:9].tobytes()) if kind == "npz" else 2000] ^= 1
    assert "damaged" in refusal(server, bytes(changed))


@pytest.mark.parametrize("compressed", [False, True])
def test_td_struct_is_preferred_to_its_look_alike(server, compressed):
    names = ("x", "y", "ts", "p")
    structs = {"EM": fields(OTHERS, names), "TD": fields(EVENTS, names), "note": "text"}
    file = write.mat5(structs | {"cell": np.array([1, "a"], object)}, do_compression=compressed)
    assert "not from /EM" in warnings(server, file)
    check(server, file, OTHERS, path="EM")
    check(server, write.mat73(fields(OTHERS, names, "EM/") | fields(EVENTS, names, "TD/")))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("rows", [0, 10_000, 10_002])
def test_mat_dimensions_must_fit_the_stored_values(server, compressed, nested, rows):
    variables = {"events": table(EVENTS)}
    file = write.mat5({"data": variables} if nested else variables)
    header, variable = file[:128], file[128:]
    variable = variable.replace(struct.pack("<2I", 10_001, 4), struct.pack("<2I", rows, 4), 1)
    if compressed:
        variable = zlib.compress(variable)
        variable = struct.pack("<2I", 15, len(variable)) + variable
    assert "dimensions do not fit" in refusal(server, header + variable)


def test_mat_struct_dimensions_must_fit_its_fields(server):
    trials = np.array([(table(EVENTS),), (table(OTHERS),)], [("events", object)])
    file = write.mat5({"trials": trials, "none": np.zeros((0, 0)), "bare": {}})
    check(server, file, OTHERS, path="trials(2)")
    file = file.replace(struct.pack("<4I", 5, 8, 1, 2), struct.pack("<4I", 5, 8, 1, 1), 1)
    assert "dimensions do not fit" in refusal(server, file)


def test_nested_structs(server):
    aedat = {"data": {"polarity": fields(EVENTS, ("x", "y", "timeStamp", "polarity"))}}
    check(server, write.mat5({"aedat": aedat}, do_compression=True))


def test_path_applies_only_to_named_arrays(server):
    assert '"path" does not apply' in refusal(server, write.npy(EVENTS), path="events")
