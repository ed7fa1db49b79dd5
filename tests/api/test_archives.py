"""One recording that comes compressed or in an archive."""

import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest

from support import writers, writers_arrays
from support.archives import ARCHIVERS, COMPRESSORS, flip_byte, seven_zip, tar, zip_
from support.event_file import upload_and_read

EVENTS = writers.random_events(40_000)  # more than one read of the source
DAT = writers.dat(EVENTS, 64, 48)
LITTER = {
    "__MACOSX/take/._a.dat": b"\0\5\x16\7",
    "take/.DS_Store": b"\0\0\0\1Bud1",
    "take/Thumbs.db": b"\xd0\xcf",
    "take/README.txt": b"1 2 3 1\n",
    "take/a_labels.csv": b"class,startTime_usec,endTime_usec\n1,0,10\n",
    "take/a_bbox.npy": b"\x93NUMPY",
}
PACKERS = {
    **COMPRESSORS,
    **{
        suffix: lambda data, pack=pack: pack({**LITTER, "take/a": data})
        for suffix, pack in ARCHIVERS.items()
    },
}


def read(server, data, **query):
    return upload_and_read(server, data, **query)[1].tolist()


def refusal(server, data, code="unreadable_file", **query):
    problem = server.upload(data, 422, **query)
    assert problem["code"] == code, problem
    return problem["detail"]


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


@pytest.mark.parametrize("suffix", PACKERS)
def test_reads_as_the_recording_itself(server, suffix):
    recording, events = upload_and_read(server, PACKERS[suffix](DAT))
    assert (recording["format"], recording["warnings"]) == ("dat", [])
    assert events.tolist() == EVENTS.tolist()


@pytest.mark.parametrize("suffix", ["gz", "zip", "tar.zst"])
def test_formats_that_seek(server, suffix):
    columns = {name: EVENTS[name] for name in "xytp"}
    for data in (writers_arrays.hdf5(columns), saved(np.savez, **columns)):
        assert read(server, PACKERS[suffix](data)) == EVENTS.tolist()


def test_zip_of_one_npy(server):
    files = {"a.npy": saved(np.save, EVENTS), "README": b"hello"}
    assert read(server, zip_(files), name="a.zip") == EVENTS.tolist()


def test_the_inner_name_helps(server):
    data = writers.nmnist(writers.events_of((1, 2, 3, 1)))
    assert len(read(server, gzip.compress(data), name="a.bin.gz")) == 1
    assert len(read(server, zip_({"a.bin": data}))) == 1


def test_headerless_stream(server):
    data = zip_({"capture": writers.evt3(EVENTS, header=b""), "about.txt": b"A street."})
    assert "capture" in refusal(server, data)
    recording, events = upload_and_read(server, data, format="evt3")
    assert events.tolist() == EVENTS.tolist()
    assert "about.txt" in recording["warnings"][-1]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_joined_streams(server, suffix):
    compress = COMPRESSORS[suffix]
    assert read(server, compress(DAT[:1001]) + compress(DAT[1001:])) == EVENTS.tolist()


def test_several_recordings(server):
    data = zip_({"left/a.dat": DAT[:100], "right/a.dat": DAT})
    detail = refusal(server, data, "ambiguous_file")
    assert all(word in detail for word in ("/v1/datasets", '"include"', "left/a.dat"))
    for pattern in ("right/a.dat", "r*"):
        assert read(server, data, include=pattern) == EVENTS.tolist()
    assert "include" in refusal(server, data, "no_events", include="*.raw")


@pytest.mark.parametrize("files", [{}, LITTER])
def test_no_recording(server, files):
    assert "no recording" in refusal(server, zip_(files), "no_events")


@pytest.mark.parametrize("suffix", PACKERS)
def test_cut_off(server, suffix):
    data = PACKERS[suffix](DAT)
    end = len(data.rstrip(b"\0"))
    for size in (end // 2, end - 5):
        assert "cut off" in refusal(server, data[:size])


def test_tar_cut_between_entries(server):
    data = tar({"a.dat": DAT, "b.dat": DAT})
    assert "cut off" in refusal(server, data[: data.index(b"b.dat")])


@pytest.mark.parametrize("suffix", sorted(set(PACKERS) - {"tar"}))
def test_corrupt(server, suffix):
    data = PACKERS[suffix](DAT)
    assert "damaged" in refusal(server, flip_byte(data, len(data) // 2))


def test_damage_that_only_a_checksum_shows(server):
    for data in (
        gzip.compress(DAT, 0),
        gzip.compress(tar({"a.dat": DAT}), 0),
        zip_({"a.dat": DAT}, zipfile.ZIP_STORED),
    ):
        assert "damaged" in refusal(server, flip_byte(data, data.rindex(DAT[-8:]) + 4))


def test_encrypted(server):
    flagged = bytearray(zip_({"a.dat": DAT}))
    flagged[6] |= 1
    flagged[flagged.rindex(b"PK\1\2") + 8] |= 1
    for data in (
        bytes(flagged),
        seven_zip({"a.dat": DAT}, password="secret"),
        seven_zip({"a.dat": DAT}, password="secret", header_encryption=True),
    ):
        assert "password" in refusal(server, data)


def test_nesting_is_bounded(server):
    data = DAT
    for _ in range(4):
        data = gzip.compress(zip_({"a": data}), 1)
    assert read(server, data) == EVENTS.tolist()
    assert "8 layers" in refusal(server, gzip.compress(data), "limit_exceeded")


def test_declared_size_is_bounded(server):
    header = tarfile.TarInfo("a.dat")
    header.size = 2**40 + 1
    assert "1 TiB" in refusal(server, header.tobuf(tarfile.GNU_FORMAT) + DAT, "limit_exceeded")
