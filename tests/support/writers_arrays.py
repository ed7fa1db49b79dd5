"""Array files as bytes. NumPy, h5py and SciPy do the writing; only ECF's chunks are our own."""

import io
import itertools
import struct

import h5py
import numpy as np
import scipy.io

PROPHESEE_EVENT = np.dtype([("x", "<u2"), ("y", "<u2"), ("p", "<i2"), ("t", "<i8")], align=True)
ECF_FILTER = 0x8ECF
ECF_PACKINGS = {"runs": 0, "xp": 1, "yxp": 2}


def _written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def fields(events, names=("x", "y", "t", "p"), prefix=""):
    return {prefix + name: events[field] for name, field in zip(names, "xytp", strict=True)}


def table(events, order="xytp", dtype="i8"):
    return np.stack([events[field] for field in order], axis=1).astype(dtype)


def npy(array, version=None):
    return _written(lambda file: np.lib.format.write_array(file, array, version))


def npz(arrays, compressed=False):
    save = np.savez_compressed if compressed else np.savez
    return _written(lambda file: save(file, **arrays))


def mat5(variables, **options):
    return _written(lambda file: scipy.io.savemat(file, variables, **options))


def hdf5(datasets=None, attrs=None, edit=None, userblock_size=None, **options):
    """`options` go to every dataset that is no scalar. `edit` gets the open file last."""

    def write(buffer):
        with h5py.File(buffer, "w", userblock_size=userblock_size) as file:
            for name, data in (datasets or {}).items():
                file.create_dataset(name, data=data, **(options if np.ndim(data) else {}))
            file.attrs.update(attrs or {})
            if edit:
                edit(file)

    return _written(write)


def as_mat73(data):
    """Puts MATLAB's header into an HDF5 file's user block."""
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + data[128:]


def mat73(variables):
    def write(file):
        for name, value in variables.items():
            file[name] = np.atleast_2d(value).T
            file[name].attrs["MATLAB_class"] = np.bytes_(value.dtype.name)

    return as_mat73(hdf5(edit=write, userblock_size=512))


def _runs(values):
    return [(value, len(list(run))) for value, run in itertools.groupby(values)]


def _run(code, value, length, bits):
    """A value above a length of `bits` bits. A long run's length follows in two bytes."""
    all_ones = (1 << bits) - 1
    head = struct.pack(f"<{code}", value << bits | min(length, all_ones))
    return head + (struct.pack("<H", length) if length >= all_ones else b"")


def _ecf_times(times):
    data, previous = struct.pack("<q", times[0]), times[0]
    for time, length in _runs(times):
        step, previous = time - previous, time
        if step >= 15:
            data += bytes(0xF0 | int(digit, 16) for digit in reversed(f"{step:x}"))
        data += _run("B", step if step < 15 else 0, length, 4)
    return data


def _ecf_masks(xs):
    words, previous = [], None
    for x in xs:
        if words and previous < x <= (words[-1] >> 5) + 5:
            words[-1] |= 32 >> (x - (words[-1] >> 5))
        else:
            words.append(x << 5)
        previous = x
    return struct.pack(f"<{len(words)}H", *words)


def _ecf_packed(values, dtype):
    quarter = 2 * np.dtype(dtype).itemsize
    fours = np.pad(values, (0, -len(values) % 4)).reshape(-1, 4)
    words = [
        fours[:, i] >> (i * quarter) << (low := (i + 1) * quarter) | fours[:, i + 1] % (1 << low)
        for i in range(3)
    ]
    return np.stack(words, axis=1).astype(dtype).tobytes()


def ecf_chunk(events, packing="yxp"):
    x, y, t, p = (events[field].astype(np.int64) for field in "xytp")
    data = struct.pack("<I", len(events) << 2 | ECF_PACKINGS[packing]) + _ecf_times(t.tolist())
    if packing == "yxp":
        return data + _ecf_packed(y << 12 | x << 1 | p, "<u4")
    data += b"".join(_run("H", *run, 5) for run in _runs(y.tolist()))
    if packing == "xp":
        return data + _ecf_packed(x << 1 | p, "<u2")
    return data + _ecf_masks(x.tolist()) + b"".join(_run("B", *run, 7) for run in _runs(p.tolist()))


def prophesee_hdf5(chunks, count, geometry="1280x720", chunk_events=16384):
    """From chunks that are already encoded."""

    def write(file):
        events = file.create_dataset(
            "CD/events",
            (count,),
            PROPHESEE_EVENT,
            maxshape=(None,),
            chunks=(chunk_events,),
            compression=ECF_FILTER,
            allow_unknown_filter=True,
        )
        for number, chunk in enumerate(chunks):
            events.id.write_direct_chunk((number * chunk_events,), chunk)
        file["CD/indexes"] = np.zeros(3, [("id", "u8"), ("ts", "i8")])
        file["EXT_TRIGGER/events"] = np.zeros(2, [("p", "i2"), ("t", "i8"), ("id", "i2")])

    return hdf5(attrs={"geometry": geometry}, edit=write)
