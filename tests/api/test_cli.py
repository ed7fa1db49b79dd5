"""The command line, as people and scripts use it."""

import hashlib
import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import h5py
import numpy as np
import pytest

from support.product import BINARY, ROOT, Server, run

COMMANDS = [
    "serve",
    "train",
    "encode",
    "convert",
    "inspect",
    "preview",
    "simulate",
    "token",
    "backup",
    "check",
]
QUICK = ["--epochs", "2", "--max-sequences", "500"]
ENDLESS = ["--epochs", "10000", "--patience", "0"]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.raw"
    run("simulate", "-o", path, "--width", 64, "--height", 48, "--events", 25000)
    return path


@pytest.fixture(autouse=True)
def folder(tmp_path, scene, monkeypatch):
    """Each test runs in a folder that holds only scene.raw, and is its temporary folder too."""
    shutil.copy(scene, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path


def files():
    return sorted(os.listdir())


def result(*args, **options):
    done = run(*args, **options)
    assert done.stderr == ""
    return json.loads(done.stdout)


def encode(*args, **options):
    run("encode", "-o", "grids.h5", *args, **options)
    with h5py.File("grids.h5") as file:
        return file["grids"][:]


def test_version():
    done = run("--version", env={"EVENT_LSTM_KERNELS": "baseline"})
    assert re.fullmatch(r"event-lstm \d+\.\d+\.\d+ \(kernels: baseline\)\n", done.stdout)


def test_help_lists_the_commands():
    overview = run("--help").stdout
    assert re.findall(r"^  (\w+) ", overview, re.MULTILINE) == COMMANDS
    assert overview == run("help").stdout == run(expect=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_each_flag_has_one_meaning_and_is_in_the_manual(command):
    text = run(command, "--help").stdout
    assert text == run("help", command).stdout
    assert max(map(len, text.splitlines())) <= 100
    flags = re.findall(r"^  (?:-o, )?(--[\w-]+)", text, re.MULTILINE)
    assert 0 < len(flags) == len(set(flags))
    manual = set(re.findall(r"--[\w-]+", (ROOT / "docs" / "cli.md").read_text()))
    assert set(flags) - manual == set()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit", 'unknown command "fit"'),
        ("serve extra", 'unexpected argument "extra"'),
        ("serve --workers 0", "--workers must be a whole number"),
        ("train -o m.h5", "no file is named"),
        ("train scene.raw", "-o model.h5"),
        ("train scene.raw -o", "--output needs a value"),
        ("train scene.raw -o --epochs 1", "--output needs a value"),
        ("train scene.raw -o m.h5 --epoch 1", "unknown flag --epoch"),
        ("train scene.raw -o m.h5 --type encode", "unknown flag --type"),
        ("train scene.raw -o m.h5 --batch-size 0", "--batch-size must be a whole number"),
        ("train scene.raw -o m.h5 --layers 8,x", "--layers must be a list"),
        ("train scene.raw -o m.h5 --seed 1 --seed 2", "--seed is given twice"),
        ("encode scene.raw -o g.h5 --model=", "--model needs a value"),
        ("encode scene.raw -o g.h5 --window-events ten", "--window-events must be a whole"),
        ("encode scene.raw -o g.h5 --window-events 0", "--window-events must be a whole"),
        ("encode scene.raw -o g.h5 --window-events 5 --window-whole", "--window"),
        ("encode scene.raw -o g.h5 --grid-width 10", "--grid-width"),
        ("encode scene.raw -o g.h5 --time-order up", "--time-order must be one of"),
        ("encode scene.raw -o -", "standard output"),
        ("encode scene.raw -o .", "ordinary file"),
        ("encode scene.raw -o ./scene.raw", "overwrite the input"),
    ],
)
def test_usage_errors_speak_of_flags(line, cause):
    done = run(*line.split(), expect=2)
    assert cause in done.stderr
    assert done.stdout == ""
    assert files() == ["scene.raw"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("encode scene.raw missing.raw -o g.h5", "missing.raw: No such file"),
        ("encode . scene.raw -o g.h5", "is a folder"),
        ("encode missing.raw -o missing/g.h5", "folder missing: No such file"),
        ("encode scene.raw -o g.h5 --model paper-v0", "paper-v0"),
        ("encode scene.raw -o g.h5 --model scene.raw", "scene.raw: "),
        ("inspect missing.raw", "missing.raw: No such file"),
    ],
)
def test_failures_name_the_file(line, cause):
    assert cause in run(*line.split(), expect=1).stderr
    assert files() == ["scene.raw"]


def test_the_command_line_and_the_server_agree(server, folder):
    trained = result("train", "scene.raw", "-o", "model.h5", *QUICK, "--layers=8,2", "--seed", 5)
    assert trained["sha256"] == hashlib.sha256((folder / "model.h5").read_bytes()).hexdigest()
    grids = encode("scene.raw", "--model", "model.h5")
    assert files() == ["grids.h5", "model.h5", "scene.raw"]
    assert grids.shape == (3, 2, 48, 64)

    ids = [server.upload("scene.raw")["id"]]
    spec = {"epochs": 2, "max_sequences": 500, "layers": [8, 2], "seed": 5}
    remote = server.run_job(type="train", recordings=ids, **spec)["result"]
    assert trained["validation_loss"] == pytest.approx(remote["validation_loss"])
    job = server.run_job(type="encode", recordings=ids, model=remote["model"])
    with h5py.File(server.download(job, "remote.h5")) as file:
        assert np.array_equal(file["grids"][:], grids)


def test_fine_tuning_starts_from_a_built_in_model():
    tuned = result("train", "scene.raw", "-o", "model.h5", "--init-model", "paper-v1", *QUICK)
    fresh = result("train", "scene.raw", "-o", "model.h5", *QUICK)
    assert tuned["validation_loss"] < fresh["validation_loss"]


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        ("--window-events 5000", (5, 1, 48, 64)),
        ("--window_events=5e3", (5, 1, 48, 64)),
        ('--window {"events":6000,"tail":"drop"}', (4, 1, 48, 64)),
        ("--window-whole", (1, 1, 48, 64)),
        ("--window-whole true", (1, 1, 48, 64)),
        ("--window-duration-us 1000000000", (1, 1, 48, 64)),
        ("--width 70 --grid-height 50 --threads 1 --", (3, 1, 50, 70)),
    ],
)
def test_flag_spellings(flags, shape):
    assert encode(*flags.split(), "scene.raw").shape == shape


def test_inspect_describes_each_kind_of_file(folder):
    result("train", "scene.raw", "-o", "model.h5", *QUICK)
    encode("scene.raw", "--model", "model.h5")
    recording, model, grids = described = result("inspect", "scene.raw", "model.h5", "grids.h5")
    for description in described:
        data = (folder / description["name"]).read_bytes()
        assert description["bytes"] == len(data)
        assert description["sha256"] == hashlib.sha256(data).hexdigest()
    assert [description["kind"] for description in described] == ["recording", "model", "grids"]
    assert recording == result("inspect", "scene.raw")
    assert (recording["width"], recording["height"], recording["events"]) == (64, 48, 25000)
    assert model["layers"] == [16, 16, 1]
    assert (grids["shape"], grids["model_sha256"]) == ([3, 1, 48, 64], model["sha256"])
    assert grids["spec"]["recordings"] == ["scene.raw"]
    assert files() == ["grids.h5", "model.h5", "scene.raw"]


def test_inspect_goes_on_past_a_bad_file(folder):
    (folder / "empty.raw").touch()
    done = run("inspect", "empty.raw", "scene.raw", expect=1)
    bad, good = json.loads(done.stdout)
    assert "empty" in bad["error"]["detail"]
    assert good["events"] == 25000
    assert "empty.raw: " in done.stderr


def test_import_messages_go_to_stderr_and_name_flags(folder):
    (folder / "reset.csv").write_text("t,x,y,p\n9000000,1,1,1\n10,2,2,0\n20,3,3,1\n")
    assert "--time-order=sort" in run("encode", "reset.csv", "-o", "g.h5", expect=1).stderr
    done = run("encode", "reset.csv", "-o", "g.h5", "--time-order", "sort")
    assert "warning: reset.csv: " in done.stderr
    assert json.loads(done.stdout)["events"] == 3


def test_a_failure_keeps_the_old_output(folder):
    (folder / "grids.h5").write_bytes(b"old")
    (folder / "empty.raw").touch()
    run("encode", "scene.raw", "empty.raw", "-o", "grids.h5", expect=1)
    assert (folder / "grids.h5").read_bytes() == b"old"
    assert files() == ["empty.raw", "grids.h5", "scene.raw"]


def test_a_failed_write_leaves_nothing():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))

    assert (
        "too large" in run("encode", "scene.raw", "-o", "g.h5", expect=1, preexec_fn=limit).stderr
    )
    assert files() == ["scene.raw"]


def test_an_input_is_not_overwritten_under_another_name(folder):
    shutil.copy(ROOT / "models" / "paper-v1.h5", "model.h5")
    (folder / "link.h5").symlink_to("scene.raw")
    run("encode", "scene.raw", "-o", "link.h5", expect=2)
    run("encode", "scene.raw", "--model", "model.h5", "-o", "model.h5", expect=2)
    with open("scene.raw", "rb") as stdin:
        run("encode", "-", "-o", "scene.raw", expect=2, stdin=stdin)


def test_a_forgotten_output_name_costs_no_recording(folder, scene):
    shutil.copy("scene.raw", "other.dat")
    done = run("encode", "-o", *files(), expect=2)
    assert "may be one of the recordings" in done.stderr
    assert (folder / "other.dat").read_bytes() == scene.read_bytes()


def test_output_is_written_through_a_link_and_keeps_its_mode(folder):
    (folder / "target.h5").touch(0o600)
    (folder / "grids.h5").symlink_to("target.h5")
    encode("scene.raw")
    assert (folder / "grids.h5").is_symlink()
    assert (folder / "target.h5").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_pipes(name):
    def piped(action):
        with subprocess.Popen(["cat", "scene.raw"], stdout=subprocess.PIPE) as cat:
            return action(cat.stdout)

    described = piped(lambda pipe: result("inspect", name, stdin=pipe))
    assert described == {**result("inspect", "scene.raw"), "name": name}
    assert np.array_equal(piped(lambda pipe: encode(name, stdin=pipe)), encode("scene.raw"))


def test_odd_file_names_work_and_stay_text():
    os.mkdir(odd := os.fsdecode(b"caf\xe9\x1b[2J\n"))
    first, second, model = (f"{odd}/{os.fsdecode(name)}" for name in (b"\xfe", b"\xff", b"%s"))
    shutil.copy("scene.raw", first)
    run("simulate", "-o", second + ".raw", "--events", 100)
    os.rename(second + ".raw", second)
    assert result("train", first, "-o", model, *QUICK)["file"] == "caf??[2J?/%s"
    assert result("encode", first, second, "--model", model, "-o", "grids.h5")["events"] == 25100
    with h5py.File("grids.h5") as file:
        assert list(file["clip_names"].asstr()) == ["caf??[2J?/?", "caf??[2J?/? (2)"]
    assert run("inspect", odd, expect=1).stderr.startswith("event-lstm: caf??[2J? is a folder")


@pytest.mark.parametrize("line", ["--help", "inspect scene.raw", "encode scene.raw -o g.h5"])
def test_a_failed_write_to_stdout_is_a_failure(line):
    with open("/dev/full", "w") as full:
        done = subprocess.run([BINARY, *line.split()], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert b"standard output" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_command_and_leaves_nothing(folder, number):
    command = [BINARY, "train", "scene.raw", "-o", "model.h5", *ENDLESS]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as job:
        while not list(folder.glob(".event-lstm-*/*/*")):
            assert job.poll() is None
            time.sleep(0.005)
        job.send_signal(number)
    assert job.returncode == -number
    assert files() == ["scene.raw"]


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    command = [BINARY, "train", "scene.raw", "-o", "model.h5", *ENDLESS]
    bar = rb"training \[[#.]+\] +\d+%  ETA \d+:\d\d  epoch \d+  loss 0\.\d+"
    shown = b""
    with subprocess.Popen(command, stderr=terminal) as job:
        os.close(terminal)
        while not re.search(bar, shown):
            shown += os.read(screen, 4096)
        job.terminate()
        with suppress(OSError):  # reading fails once the command has closed the terminal
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert shown.endswith(b"\r\x1b[K")


def test_serve_says_once_where_the_token_is(folder):
    with Server(folder / "data") as server:
        assert f"{folder}/data/admin.token" in server.log.read_text()
        assert server.token not in server.log.read_text()
        taken = server.url.removeprefix("http://")
        assert "in use" in run("serve", "--data", "other", "--listen", taken, expect=1).stderr
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait() == 0
        server.start()
        assert "admin.token" not in server.log.read_text()
