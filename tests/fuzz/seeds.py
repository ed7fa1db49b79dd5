"""Small valid inputs for each fuzz target. `python -m fuzz.seeds FOLDER` writes them all."""

import gzip
import io
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import scipy.io

from support import writers
from support import writers_arrays as arrays
from support import writers_cameras as cameras

EVENTS = writers.random_events(24)
SIZE = 64, 48
LATE = EVENTS[[0, 2, 1, *range(3, 12), *range(18, 24), *range(12, 18)]]
LAST = writers.random_events(24, start_us=2**61 - 100_000)  # just within the limit on time
PADDED_EVENT = np.dtype([("x", "u2"), ("y", "u2"), ("ts", "u8"), ("on", "?")], align=True)


def asking(query, data):
    return f"?{query}\n".encode() + data


def with_options(write):
    """Files of any format that bring import's options into play."""
    yield write(EVENTS)
    yield asking("peek=7", write(EVENTS))
    yield asking("width=64&height=48&time_order=sort", write(LATE))
    yield asking("time_order=continue&flip_x=true&flip_y=true&invert_polarity=true", write(LATE))


def prophesee_raw(write, version):
    yield from with_options(write)
    yield write(EVENTS, *SIZE)
    for lines in (
        "% geometry 64x48\n% t0 1000\n% end\n",
        "% plugin_name hal_plugin_gen41_evk3\n% sensor_generation 4.2\n% sensor_name IMX636\n",
        "% Date 1970-12-25 07:51:03\n% integrator_name Prophesee\n% system_ID 40\n",
    ):
        yield write(EVENTS, header=f"% evt {version}\n{lines}".encode())


def evt2():
    yield from prophesee_raw(writers.evt2, "2.0")


def evt3():
    yield from prophesee_raw(writers.evt3, "3.0")
    yield writers.evt3(EVENTS, *SIZE) + struct.pack("<4H", 0x3808, 0x4A5A, 0x5081, 0xA001)


def evt21():
    yield from with_options(lambda events: cameras.evt21(events, *SIZE))
    yield cameras.evt21(EVENTS, *SIZE, "legacy")


def dat():
    yield from with_options(writers.dat)
    yield writers.dat(EVENTS, *SIZE)
    yield writers.dat(EVENTS, version=1, kind=0)


def aedat1():
    yield from with_options(lambda events: cameras.aedat2_dvs128(events, version=1))


def aedat2():
    yield from with_options(cameras.aedat2_dvs128)
    yield cameras.aedat2_davis(EVENTS)
    yield cameras.aedat2_davis(EVENTS, 640, 480)


def aedat3():
    yield from with_options(lambda events: cameras.aedat3(events, packet_events=10))
    header = cameras.aedat3_header([(1, "DAVIS346B"), (2, "DAVIS240C")])
    packets = (cameras.aedat3_packet(EVENTS[:4], source, spare=1) for source in (1, 2))
    yield asking("stream=2", header + cameras.aedat3_packet(EVENTS[:2], kind=0) + b"".join(packets))


def es():
    events = writers.random_events(24, duration_us=3000)
    for atis in False, True:
        yield cameras.event_stream(events, *SIZE, atis)
        yield asking("peek=7", cameras.event_stream(events, *SIZE, atis))


def rosbag():
    yield from with_options(lambda events: cameras.rosbag(events, *SIZE))
    for compression in cameras.BAG_COMPRESSIONS:
        for closed in True, False:
            yield cameras.rosbag(EVENTS, *SIZE, compression, 6, closed)
    packet = cameras.event_packet(writers.evt3(EVENTS, header=b""), *SIZE)
    messages = [
        ("/left", cameras.EVENT_PACKET, packet),
        ("/right", cameras.EVENT_ARRAY, cameras.event_array(EVENTS[:2], *SIZE)),
        ("/imu", "sensor_msgs/Imu", bytes(8)),
    ]
    yield asking("stream=/left", cameras.bag_file(messages))
    words = b"".join(struct.pack("<IHH", t, x, p << 15 | y) for x, y, t, p in EVENTS.tolist())
    mono = cameras.event_packet(words, *SIZE, "mono", 10**18)
    yield asking("peek=7", cameras.bag_file([("/events", cameras.EVENT_PACKET, mono)], "lz4"))


def npy():
    yield from with_options(arrays.npy)
    yield arrays.npy(arrays.table(EVENTS, "txyp", ">i4"), (2, 0))
    yield arrays.npy(np.asfortranarray(arrays.table(EVENTS, dtype="f8")), (3, 0))
    yield asking("columns=xytp&time_unit=ms", arrays.npy(arrays.table(EVENTS, dtype="f4").T))
    yield arrays.npy(EVENTS.astype(PADDED_EVENT))
    yield asking("time_unit=us&time_order=continue", arrays.npy(LAST))


def npz():
    yield from with_options(lambda events: arrays.npz(arrays.fields(events)))
    facts = {"width": 64, "height": 48, "t_offset": 1e6, "sensor_size": [64, 48, 2]}
    yield arrays.npz(arrays.fields(EVENTS) | facts)
    yield asking("path=events", arrays.npz({"events": EVENTS, "frames": np.zeros(2)}, True))


def ecf():
    for packing in arrays.ECF_PACKINGS:
        yield arrays.ecf_chunk(EVENTS, packing)
        yield arrays.ecf_chunk(np.repeat(EVENTS[:2], 130), packing)


def mat():
    fields = {name: EVENTS[name] for name in "xytp"}
    for variables in (fields, {"TD": fields, "notes": np.array(["a", 1], object)}):
        for compressed in (False, True):
            file = io.BytesIO()
            scipy.io.savemat(file, variables, do_compression=compressed)
            yield file.getvalue()


def aedat4():
    yield from with_options(lambda events: writers.aedat4(events, compression="none"))
    for compression in writers.AEDAT4_COMPRESSIONS:
        yield writers.aedat4(EVENTS, *SIZE, compression, 10, closed="high" in compression)
    yield asking("time_order=continue", writers.aedat4(LAST, *SIZE, "none"))
    streams = [(0, "EVTS", "left", *SIZE), (1, "EVTS", "right", *SIZE), (2, "IMUS", "left", 0, 0)]
    packets = [(number, writers.aedat4_packet(EVENTS[:4])) for number in range(3)]
    yield asking("stream=right", writers.aedat4_file(streams, packets, "none"))


def nmnist():
    yield from with_options(writers.nmnist)
    yield asking("name=digit.bin", writers.nmnist(EVENTS[:2]))
    one_stray = writers.random_events(1100)
    one_stray["x"][500] = SIZE[0]
    yield asking("width=64&height=48", writers.nmnist(one_stray))


def table(row, header="", events=EVENTS):
    rows = (
        row.format(x=x, y=y, t=t, p=p, s=t / 1e6, sign=2 * p - 1, word=bool(p))
        for x, y, t, p in events.tolist()
    )
    return header + "".join(rows)


def text():
    yield from with_options(lambda events: table("{t},{x},{y},{p}\n", "t,x,y,p\n", events).encode())
    yield table("{s:.6f} {x} {y} {p}\n", "64 48\n").encode()
    yield table("{s:.18e} {x:.3e} {y:.3e} {sign:.1e}\n", "# t x y p\n").encode()
    yield table("{x}\t{y}\t{word}\t{t}\r\n", "x\ty\tpolarity\ttimestamp [us]\r\n").encode("utf-16")
    yield table('"{x}","{y}","{t}","{p}"\r', '"x","y","t","p"\r').encode("utf-8-sig")
    yield table("{s:.6f};{x};{y};{p}\r\n", "sep=;\r\nt;x;y;p\r\n").replace(".", ",").encode()
    yield table("{x},{y},{p},{t}\n", "% geometry:64,48\n").encode()
    yield asking("time_unit=us", table("{t} {x} {y} {p}\n", events=LAST).encode())
    yield asking("columns=xytp&time_unit=ns", table("{x} {y} {t}000 {sign}\n").encode())


FORMATS = evt2, evt21, evt3, dat, aedat1, aedat2, aedat3, aedat4, es, rosbag, npy, npz, nmnist, text


def detect():
    for seeds in FORMATS:
        yield from seeds()
    yield gzip.compress(writers.evt3(EVENTS), mtime=0)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr(zipfile.ZipInfo("README.txt"), "One recording.")
        files.writestr(zipfile.ZipInfo("day/clip.dat"), writers.dat(EVENTS))
    yield archive.getvalue()


TARGETS = {seeds.__name__: seeds for seeds in (*FORMATS, detect, ecf, mat)}


def write_seeds(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, data in enumerate(TARGETS[target]()):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(data)
    return paths


if __name__ == "__main__":
    for target in TARGETS:
        write_seeds(target, Path(sys.argv[1]) / target)
