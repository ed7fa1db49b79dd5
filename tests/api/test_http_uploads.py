"""Every way to send a file, and what a refused or cut-off one leaves behind."""

import hashlib
import json

import pytest

from support.product import Server
from support.serving import until
from support.wire import curl, problem, read_answer, send, small_recording, start_request

CLIP = small_recording(40000)  # several of the server's buffers
FORM = {"Content-Type": "multipart/form-data; boundary=edge"}


def part(disposition, content):
    head = b"--edge\r\nContent-Disposition: form-data; " + disposition
    return head + b"\r\n\r\n" + content + b"\r\n"


FILE = part(b'name="file"; filename="clip.dat"', CLIP)
END = b"--edge--\r\n"


def stored_files(server):
    return sorted(path for path in server.data.glob("*/**/*") if path.is_file())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my clip.dat").write_bytes(CLIP)
    return tmp_path


@pytest.mark.parametrize(
    ("path", "args", "name"),
    [
        ("", ["-F", "file=@my clip.dat"], "my clip.dat"),
        ("?name=other.dat", ["-F", "file=@my clip.dat"], "other.dat"),
        ("", ["-F", "file=@my clip.dat", "-F", "name=größe.dat"], "größe.dat"),
        ("", ["-F", "file=@-;filename=piped.dat"], "piped.dat"),
        ("", ["-T", "my clip.dat"], "recording"),
        ("/", ["-T", "my clip.dat"], "my clip.dat"),
        ("/a+b%C3%A9.dat", ["-T", "my clip.dat"], "a+bé.dat"),
        ("/ignored?name=a+b.dat", ["-T", "my clip.dat"], "a b.dat"),
        ("?name=a.dat", ["-X", "POST", "-T", "my clip.dat"], "a.dat"),
        ("/", ["-X", "POST", "-T", "my clip.dat"], "my clip.dat"),
        ("?name=chunked.dat", ["-T", "-"], "chunked.dat"),
        ("?name=a%26b.dat", ["--data-binary", "@my clip.dat"], "a&b.dat"),
    ],
)
def test_every_curl_style_stores_the_same_bytes(server, folder, path, args, name):
    printed = curl(server, "/v1/recordings" + path, "--fail", *args, cwd=folder, input=CLIP)
    recording = json.loads(printed)
    assert (recording["name"], recording["events"]) == (name, 40000)
    assert recording["sha256"] == hashlib.sha256(CLIP).hexdigest()
    assert server.get(f"/v1/recordings/{recording['id']}/content").content == CLIP


@pytest.mark.parametrize("collection", ["recordings", "models"])
def test_location_leads_to_the_new_object(server, collection):
    file = CLIP if collection == "recordings" else server.get("/v1/models/paper-v1/content").content
    answer = server.post(f"/v1/{collection}", 201, files={"file": ("mine", file)})
    assert answer.headers["Location"] == f"/v1/{collection}/{answer.json()['id']}"
    assert server.get(answer.headers["Location"]).json() == answer.json()
    assert answer.json()["name"] == "mine"
    server.delete(answer.headers["Location"])
    problem(server.get(answer.headers["Location"], None), 404, "not_found")


@pytest.mark.parametrize(
    ("sent", "name"),
    [
        (b"../../up.dat", "up.dat"),
        (b"C:\\Users\\me\\clip.dat", "clip.dat"),
        (b"caf\xe9.dat", "caf?.dat"),
        (b"folder/", "recording"),
    ],
)
def test_a_forms_file_name_is_reduced_to_its_base(server, sent, name):
    body = part(b'name="file"; filename="' + sent + b'"', CLIP) + END
    assert server.post("/v1/recordings", 201, data=body, headers=FORM).json()["name"] == name


def test_options_come_from_the_query_and_from_either_side_of_the_file(server):
    body = part(b'name="width"', b"100") + FILE + part(b'name="height"', b"90") + END
    recording = server.post("/v1/recordings?name=q", 201, data=body, headers=FORM).json()
    assert (recording["width"], recording["height"], recording["name"]) == (100, 90, "q")


def test_a_form_may_arrive_in_pieces_of_any_size(server):
    clip = small_recording(20) + b"\r\n--\x01\x00\x00\x00"  # an event that starts like a boundary
    body = part(b'name="width"', b"100") + part(b'name="file"', clip) + END
    for size in (1, 2, 3, 7, 64):
        pieces = (body[at : at + size] for at in range(0, len(body), size))
        recording = server.post("/v1/recordings", 201, data=pieces, headers=FORM).json()
        assert (recording["width"], recording["sha256"]) == (100, hashlib.sha256(clip).hexdigest())


BAD_FORMS = {
    "unknown field": (FILE + part(b'name="colour"', b"red") + END, 422, "colour"),
    "empty field": (part(b'name="width"', b"") + FILE + END, 422, "width"),
    "empty last field": (FILE + part(b'name="width"', b"") + END, 422, "width"),
    "out of range": (FILE + part(b'name="width"', b"0") + END, 422, "width"),
    "long field": (part(b'name="name"', b"x" * 5000) + FILE + END, 422, "name"),
    "repeated field": (2 * part(b'name="width"', b"64") + FILE + END, 400, "width"),
    "two files": (2 * FILE + END, 422, "more than one"),
    "two files, one empty": (FILE + part(b'name="file"', b"") + END, 422, "more than one"),
    "no file": (part(b'name="width"', b"64") + END, 422, '"file"'),
    "file elsewhere": (part(b'name="data"; filename="a"', CLIP) + END, 422, '"file", not "data"'),
    "nameless part": (part(b'filename="a"', CLIP) + END, 400, "name="),
    "another boundary": ((FILE + END).replace(b"--edge", b"--side"), 400, "boundary"),
    "no closing boundary": (FILE[:-100], 400, "closing boundary"),
    "long name": (part(b'name="file"; filename="' + b"n" * 256 + b'"', CLIP) + END, 422, "255"),
}


def test_bad_uploads_name_their_cause_and_leave_nothing(own_server):
    before = stored_files(own_server)
    for case, (body, status, cause) in BAD_FORMS.items():
        answer = own_server.post("/v1/recordings", status, data=body, headers=FORM)
        assert cause in answer.json()["detail"], case
    no_boundary = {"Content-Type": "multipart/form-data"}
    answer = own_server.post("/v1/recordings", data=FILE + END, headers=no_boundary)
    assert "boundary" in problem(answer, 400, "malformed_request")
    assert "empty" in own_server.upload(b"", 422)["detail"]
    problem(own_server.post("/v1/models", data=CLIP), 422, "unreadable_file")
    assert own_server.get("/v1/recordings").json()["items"] == []
    assert stored_files(own_server) == before


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({"Content-Length": len(CLIP) + 8}, CLIP),
        ({"Content-Length": len(FILE + END), **FORM}, FILE),
        ({"Transfer-Encoding": "chunked"}, b"%x\r\n%s\r\n" % (len(CLIP), CLIP)),
    ],
    ids=["raw", "form", "chunked"],
)
def test_a_cut_off_upload_leaves_nothing(own_server, headers, body):
    before = stored_files(own_server)
    with start_request(own_server, "POST /v1/recordings", headers, body):
        until(lambda: stored_files(own_server) != before)
    until(lambda: stored_files(own_server) == before)
    assert own_server.get("/v1/recordings").json()["items"] == []


@pytest.mark.parametrize(
    ("query", "headers", "status", "cause"),
    [
        ("", {"Authorization": None}, 401, "Bearer"),
        ("", {"Content-Length": 1 << 50}, 413, "--max-upload-bytes"),
        ("?widht=3", {}, 422, "widht"),
        ("?width=9000", {}, 422, "8192"),
        ("?format=jpeg", {}, 422, "jpeg"),
        ("?name=", {}, 422, "name"),
        ("?name=%FF", {}, 422, "UTF-8"),
        ("?name=a&name=b", {}, 400, "name"),
    ],
)
def test_refusals_come_in_place_of_100_continue(server, query, headers, status, cause):
    headers = {"Content-Length": 1000, "Expect": "100-continue", **headers}
    with start_request(server, "POST /v1/recordings" + query, headers) as connection:
        answer = connection.makefile("rb").read().decode()
    assert answer.startswith(f"HTTP/1.1 {status} ")
    assert cause in answer


def test_an_acceptable_upload_gets_100_continue(server):
    headers = {"Content-Length": len(CLIP), "Expect": "100-continue"}
    with start_request(server, "POST /v1/recordings", headers) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 100 ")
        connection.sendall(CLIP)
        assert read_answer(connection).status_code == 201


def test_a_client_that_sends_all_before_it_reads_still_gets_its_refusal(server):
    body = bytes(32 << 20)
    answer = send(server, "POST /v1/recordings?widht=3", {"Content-Length": len(body)}, body)
    assert "widht" in problem(answer, 422, "invalid_value")


def test_more_than_the_free_disk_is_refused_at_once(tmp_path):
    with Server(tmp_path / "data", "--max-upload-bytes", 1 << 53) as server:
        problem(send(server, "POST /v1/recordings", {"Content-Length": 1 << 52}), 507, "no_space")


def test_the_limit_counts_the_files_bytes_in_every_style(tmp_path):
    styles = [
        lambda file: {"data": file},
        lambda file: {"data": iter([file])},
        lambda file: {"files": {"file": file}},
    ]
    with Server(tmp_path / "data", "--max-upload-bytes", len(CLIP)) as server:
        for style in styles:
            before = stored_files(server)
            problem(server.post("/v1/recordings", **style(CLIP + b"x")), 413, "too_large")
            assert stored_files(server) == before
            server.post("/v1/recordings", 201, **style(CLIP))
