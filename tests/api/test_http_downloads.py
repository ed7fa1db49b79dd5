"""Ranges, validators and file names."""

import hashlib
from urllib.parse import unquote

import pytest

from support.wire import curl, problem, small_recording

CLIP = small_recording()
SIZE = len(CLIP)
ETAG = f'"{hashlib.sha256(CLIP).hexdigest()}"'


def content_path(server, name):
    return f"/v1/recordings/{server.upload(CLIP, name=name)['id']}/content"


@pytest.fixture(scope="module")
def path(server):
    return content_path(server, "clip.dat")


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_the_whole_file_is_an_attachment(server, path, method):
    answer = server.request(method, path, 200)
    assert answer.content == (CLIP if method == "GET" else b"")
    expected = {
        "Content-Length": str(SIZE),
        "Content-Type": "application/octet-stream",
        "Content-Disposition": 'attachment; filename="clip.dat"',
        "X-Content-Type-Options": "nosniff",
        "Accept-Ranges": "bytes",
        "ETag": ETAG,
    }
    assert {name: answer.headers[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("wanted", "first", "last"),
    [
        ("0-0", 0, 0),
        ("10-99", 10, 99),
        ("100-", 100, SIZE - 1),
        ("-8", SIZE - 8, SIZE - 1),
        (f"-{SIZE + 1}", 0, SIZE - 1),
        (f"{SIZE - 1}-{SIZE}", SIZE - 1, SIZE - 1),
        (f"5-{10**30}", 5, SIZE - 1),
    ],
)
def test_a_range_gives_those_bytes(server, path, wanted, first, last):
    answer = server.get(path, 206, headers={"Range": f"bytes={wanted}"})
    assert answer.content == CLIP[first : last + 1]
    assert answer.headers["Content-Range"] == f"bytes {first}-{last}/{SIZE}"


@pytest.mark.parametrize("wanted", [f"{SIZE}-", f"{SIZE}-{SIZE + 5}", "-0", f"{10**30}-"])
def test_a_range_past_the_end_is_416(server, path, wanted):
    answer = server.get(path, None, headers={"Range": f"bytes={wanted}"})
    assert str(SIZE) in problem(answer, 416, "range_not_satisfiable")
    assert answer.headers["Content-Range"] == f"bytes */{SIZE}"


@pytest.mark.parametrize(
    "wanted", ["bytes=0-1,5-6", "bytes=9-2", "bytes=-", "bytes=", "bytes=5", "bytes=a-b", "x=0-1"]
)
def test_other_ranges_give_the_whole_file(server, path, wanted):
    assert server.get(path, 200, headers={"Range": wanted}).content == CLIP


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("If-Range", ETAG, 206),
        ("If-Range", f"W/{ETAG}", 200),
        ("If-Range", '"other"', 200),
        ("If-None-Match", ETAG, 304),
        ("If-None-Match", f'"other", W/{ETAG}', 304),
        ("If-None-Match", "*", 304),
        ("If-None-Match", '"other"', 206),
    ],
)
def test_validators_decide_what_is_sent(server, path, header, value, status):
    answer = server.get(path, status, headers={"Range": "bytes=0-9", header: value})
    assert answer.content == {200: CLIP, 206: CLIP[:10], 304: b""}[status]
    assert answer.headers["ETag"] == ETAG


def test_curl_saves_under_the_name_and_resumes(server, path, tmp_path):
    curl(server, path, "-OJ", cwd=tmp_path)
    saved = tmp_path / "clip.dat"
    assert saved.read_bytes() == CLIP
    saved.write_bytes(CLIP[:1000])
    curl(server, path, "-C", "-", "-o", saved)
    assert saved.read_bytes() == CLIP


@pytest.mark.parametrize(
    ("name", "plain", "full"),
    [
        ("my clip (1).dat", "my clip (1).dat", None),
        ("../a\\b.dat", ".._a_b.dat", None),
        ("a\r\nSet-Cookie: b", "a??Set-Cookie: b", None),
        ('a"; b="100%', "a__ b=_100_", 'a"; b="100%'),
        ("größe.dat", "gr____e.dat", "größe.dat"),
        ("事" * 85, "_" * 255, "事" * 85),
    ],
    ids=range(6),
)
def test_names_stay_text(server, name, plain, full):
    header = server.get(content_path(server, name)).headers["Content-Disposition"]
    start, _, encoded = header.partition("; filename*=UTF-8''")
    assert start == f'attachment; filename="{plain}"'
    assert (unquote(encoded) or None) == full
    assert not set(encoded) & set("\"; '")
