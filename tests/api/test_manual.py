"""Follows the README and each page of docs/ from top to bottom, and runs their code blocks.

A phrase that it alone holds on its page names each block: in a `@block` function, which runs it and
checks the outcome, or in ELSEWHERE. A block with neither fails.
"""

import gzip
import hashlib
import json
import re
import runpy
import shutil
from collections import defaultdict

import h5py
import numpy as np
import pytest
from PIL import Image

from support import markdown, writers
from support.desk import Desk, documents
from support.edge import log_line
from support.product import ROOT, Server, run
from support.serving import listed

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# Their commands need root or a cluster, so tests/system/ and tests/cluster/ run them.
EXEMPT = {"install.md", "cluster.md"}

# (page, phrase): why it cannot run here, and the file that covers it.
ELSEWHERE = {
    ("accuracy.md", "classify.py"): ("needs PyTorch", "tests/api/test_manual.py"),
    ("development.md", "-m pytest"): ("runs these very tests", "scripts/test.mk"),
    ("operations.md", "proxy_pass"): ("configures nginx", "tests/api/test_proxy.py"),
}
STEPS = defaultdict(dict)


def block(page, phrase):
    """Names a function of the desk and the block's text as the one that follows it."""

    def register(step):
        STEPS[page][phrase] = step
        return step

    return register


def block_with(page, phrase):
    found = [each for each in markdown.blocks(PAGES[page]) if phrase in each.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} hold {phrase!r}"
    return found[0]


@pytest.mark.parametrize("page", [page for page in PAGES if page not in EXEMPT])
def test_every_block_is_accounted_for(page):
    phrases = [*STEPS.get(page, ()), *(phrase for name, phrase in ELSEWHERE if name == page)]
    named = [block_with(page, phrase) for phrase in phrases]
    unnamed = [each.text for each in markdown.blocks(PAGES[page]) if each not in named]
    assert unnamed == [], "give each a @block function, or a row in ELSEWHERE"


def test_what_runs_elsewhere_has_its_test():
    assert {page for page, _ in ELSEWHERE} <= set(PAGES)
    assert [file for _, file in ELSEWHERE.values() if not (ROOT / file).is_file()] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in markdown.local_links(PAGES[page])
        if not file.exists() or (anchor and anchor not in markdown.anchors(file))
    ]
    assert broken == []


@pytest.mark.parametrize("page", PAGES)
def test_the_sources_that_are_named_exist(page):
    folders = "api|common|docker|docs|migrations|scripts|service|storage|tests"
    paths = re.findall(rf"`((?:{folders})/[a-z0-9_./-]*)`", markdown.prose(PAGES[page]))
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_make_targets_that_are_named_exist(page):
    for command in re.findall(r"`(make [^`]*)`", markdown.prose(PAGES[page])):
        check_make(command)


# Blocks of make commands: each builds for minutes, installs packages, or runs these very tests.

MAKEFILES = "".join(file.read_text() for file in [ROOT / "Makefile", *ROOT.glob("scripts/*.mk")])


def check_make(line):
    """Its targets exist, and something reads its variables."""
    words = re.sub(r"'.*?'|\".*?\"|#.*", "", line).split()
    for word in words[words.index("make") + 1 :]:
        name, assigned, _ = word.partition("=")
        pattern = rf"\$\({name}\b" if assigned else rf"^([\w-]+ )*{re.escape(name)}( [\w-]+)*:"
        assert word.startswith("-") or re.search(pattern, MAKEFILES, re.MULTILINE), line


@block("README.md", "make demo")
@block("accuracy.md", "make study")
@block("development.md", "make fuzz")
@block("performance.md", "make bench")
def make_targets(_, text):
    # What `make fuzz` has built is the one thing that such a block may run itself.
    for line in text.splitlines():
        if not line.startswith("build/fuzz/"):
            check_make(line)


def sign_in(desk, text=None):
    """Starts a server, and runs the block on which the manual's other calls build."""
    desk.serve()
    return desk.sh(text or block_with("api.md", "AUTH=").text)


def labelled_archive(desk, name):
    """A folder of two splits and two classes, and NAME.tar.xz of it."""
    clips = [(split, label) for split in ("train", "test") for label in ("cars", "background")]
    for seed, (split, label) in enumerate(clips):
        desk.simulate(f"{name}/{split}/{label}/a.dat", "--seed", seed, "--events", 300)
    shutil.make_archive(desk / name, "xztar", desk.folder, name)


def labels_of(path):
    with h5py.File(path) as file:
        return [file["class_names"].asstr()[label] for label in file["label"]]


# README.md


@block("README.md", "curl")
def the_main_job(desk, text):
    (data,) = re.findall(
        r"`build/event-lstm serve(?: --data (\S+))?`", PAGES["README.md"].read_text()
    )
    server = desk.serve(data) if data else desk.serve()
    desk.sh(text)
    model = server.get(f"/v1/models/{desk.variables['MODEL']}").json()
    with h5py.File(desk / "grids.h5") as file:
        assert file.attrs["model_sha256"] == model["sha256"]
        assert file["events"][0] == 10000
        assert file["grids"].shape[:2] == (len(file["events"]), 1)
        assert 0 < file["grids"][0].max() <= 1


# api.md


@block("api.md", "AUTH=")
def authentication(desk, text):
    (models,) = documents(sign_in(desk, text))
    assert {model["id"] for model in models["items"]} == {"paper-v1", "rich-v1"}


@block("api.md", '"shared": true')
def sharing(desk, text):
    desk.sh(text)
    assert desk.server.user("ada").get(f"/v1/recordings/{desk.variables['ID']}").json()["shared"]


@block("api.md", "/v1/tickets")
def tickets(desk, text):
    url = json.loads(desk.sh(text))["url"]
    assert desk.server.holding(None).get(url).content == (ROOT / "models/paper-v1.h5").read_bytes()


@block("api.md", "--data-binary")
def uploads(desk, text):
    content = desk.simulate("clip.raw").read_bytes()
    (desk / "clip.raw.gz").write_bytes(gzip.compress(content))
    stored = [(each["name"], each["sha256"]) for each in documents(desk.sh(text))]
    assert stored == [("clip.raw", hashlib.sha256(content).hexdigest())] * 4


@block("api.md", "TusClient")
def resumable_uploads(desk, text):
    size = desk.simulate("long.raw").stat().st_size
    desk.python(text)
    assert desk.server.get("/v1/recordings?name=long.raw").json()["items"][0]["bytes"] == size


@block("api.md", "/reread")
def reading_again(desk, text):
    recording = json.loads(desk.sh(text))
    assert recording["id"] != desk.variables["ID"]
    assert recording["options"]["flip_y"] is True


@block("api.md", '"type": "encode"')
def jobs(desk, text):
    job = json.loads(desk.sh(text))
    assert desk.server.wait(job)["spec"]["window"]["duration_us"] == 100000


@block("api.md", "curl -N")
def streams(desk, text):
    assert re.findall(r"^event: (\w+)", desk.sh(text), re.MULTILINE) == ["snapshot", "done"]


@block("api.md", "events.npy")
def events(desk, text):
    desk.sh(text)
    found = np.load(desk / "events.npy")
    assert (found.dtype.names, found.itemsize) == (("x", "y", "t", "p"), 13)
    assert 0 <= found["t"].min() < found["t"].max() < 50000


@block("api.md", "about:blank")
def errors(desk, text):
    shown = json.loads(text)
    headers = {"X-Request-Id": shown["request_id"]}
    assert (
        desk.server.post("/v1/jobs", 400, data='{"type": "train",', headers=headers).json() == shown
    )


# accuracy.md


@block("accuracy.md", "--split train")
def encoding_the_splits(desk, text):
    labelled_archive(desk, "n-cars")
    desk.sh(text)
    assert labels_of(desk / "train.h5") == labels_of(desk / "test.h5") == ["background", "cars"]


@pytest.mark.torch
def test_classifying_the_splits(tmp_path, monkeypatch, capsys):
    timm = pytest.importorskip("timm")
    _, install, *commands = block_with("accuracy.md", "classify.py").text.splitlines()
    pinned = "".join(file.read_text() for file in (ROOT / "tests" / "requirements").iterdir())
    assert set(install.split()[2:]) <= set(re.findall(r"([\w-]+)==", pinned))
    with Desk(tmp_path) as desk:
        encoding_the_splits(desk, block_with("accuracy.md", "--split train").text)
        # A tiny network with random weights, so that nothing is downloaded.
        timm.models.save_for_hf(timm.create_model("test_resnet"), desk / "tiny")
    # In this process, because each new one would spend seconds on importing PyTorch.
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "docs" / "examples")
    for command in commands:
        _, script, *arguments = command.split()
        monkeypatch.setattr("sys.argv", [script, *arguments, "--backbone", "local-dir:tiny"])
        runpy.run_path(script, run_name="__main__")
        assert re.search(r"accuracy per clip: [\d.]+ of 2\n", capsys.readouterr().out)


# cli.md


@block("cli.md", "event-lstm simulate")
def local_commands(desk, text):
    grids = documents(desk.sh(text))[-1]
    assert (grids["kind"], grids["shape"]) == ("grids", [20, 1, 260, 346])
    assert grids["model_sha256"] == hashlib.sha256((desk / "model.h5").read_bytes()).hexdigest()


@block("cli.md", "--split train")
def local_datasets(desk, text):
    labelled_archive(desk, "n-cars")
    desk.sh(text)
    assert labels_of(desk / "test.h5") == ["background", "cars"]


@block("cli.md", "event-lstm preview")
def local_previews(desk, text):
    desk.sh(text)
    assert Image.open(desk / "frame.png").size == (2 * 346, 2 * 260)
    assert sorted(file.name for file in (desk / "frames").iterdir()) == [
        f"{n:02}.png" for n in range(20)
    ]


# datasets.md


@block("datasets.md", "-T n-cars.tar.xz")
def an_archive(desk, text):
    sign_in(desk)
    labelled_archive(desk, "n-cars")
    dataset = json.loads(desk.sh(text))
    assert (dataset["name"], dataset["clips"]) == ("n-cars.tar.xz", 4)
    assert (dataset["classes"], set(dataset["splits"])) == (
        ["background", "cars"],
        {"train", "test"},
    )


@block("datasets.md", '"split": "test"')
def a_job_on_a_dataset(desk, text):
    job = desk.server.wait(json.loads(desk.sh(text)))
    assert labels_of(desk.server.download(job, desk / "grids.h5")) == ["background", "cars"]


@block("datasets.md", '"items"')
def time_ranges(desk, text):
    dataset = json.loads(desk.sh(text))
    (clip,) = desk.server.get(f"/v1/datasets/{dataset['id']}/clips").json()["items"]
    assert (clip["class"], clip["split"]) == ("wave", "train")
    assert clip["name"].endswith("[100000:900000]")


@block("datasets.md", "dvs_gesture.py")
def dvs_gesture(desk, text):
    folder = desk / "DvsGesture"
    folder.mkdir()
    for split in ("train", "test"):
        (folder / f"trials_to_{split}.txt").write_text(f"{split}.aedat\n")
        (folder / f"{split}.aedat").write_bytes(writers.aedat4(writers.random_events(99), 64, 48))
        (folder / f"{split}_labels.csv").write_text(
            "class,startTime_usec,endTime_usec\n1,0,90000\n"
        )
    assert "--url $API" in text, "its default is not the test's server"
    dataset = json.loads(desk.sh(text))
    assert (dataset["clips"], dataset["classes"]) == (2, ["01"])

    for rows, cause in (("", "labels nothing"), ("1,0,9\n2,n/a,9\n", "line 3")):
        (folder / "test_labels.csv").write_text("class,startTime_usec,endTime_usec\n" + rows)
        assert re.search(f"test_labels.csv.*{cause}", desk.sh(f"! {text.strip()} 2>&1"))


# denoise.md


@block("denoise.md", "--denoise")
def filtering(desk, text):
    scene, desk.counts = documents(desk.sh(text))
    with h5py.File(desk / "grids.h5") as file:
        assert sum(file["events"]) == scene["events"] - sum(desk.counts["removed"].values())


@block("denoise.md", '"removed"')
def what_was_removed(desk, text):
    # An evidence at the threshold may fall on either side, and the scene depends on libm.
    shown, result = json.loads(text), desk.counts
    assert result.keys() == shown.keys()
    assert result["events"] == pytest.approx(shown["events"], rel=0.01)
    assert result["removed"] == pytest.approx(shown["removed"], rel=0.01, abs=5)


# files.md


@block("files.md", "import h5py")
def reading_grids(desk, text):
    run("encode", desk.simulate("scene.raw"), "-o", desk / "grids.h5")
    assert desk.python(f"{text}print(first.dtype, first.shape)") == "float32 (1, 48, 64)\n"


# formats.md


@block("formats.md", "# t x y p")
def three_text_files(desk, text):
    files = zip(*(re.split(r" {3,}", line) for line in text.splitlines()), strict=True)
    found = []
    for lines in files:
        (desk / "events.txt").write_text("\n".join(lines) + "\n")
        run("convert", desk / "events.txt", "-o", desk / "events.npy")
        found += np.load(desk / "events.npy").tolist()
    assert found == [(96, 133, 3811, 0), (215, 302, 3, 0), (96, 133, 3812, 0)]


# operations.md


@block("operations.md", "token create ada")
def tokens(desk, text):
    server = desk.serve("DIR")
    token, rest = desk.sh(text).split("\n", 1)
    assert "ada" in [each["user"] for each in documents(rest)[0]]
    server.holding(token).get("/v1/me", 401)


@block("operations.md", "event-lstm backup")
def backup(desk, text):
    recording = desk.server.upload(desk.simulate("scene.raw"))
    (desk / "backups").mkdir()
    copy, restore = text.replace(" /backups/", " backups/").splitlines()
    desk.sh(copy)
    # It would serve for ever, so the tests' own launcher takes its arguments.
    command, data = restore.partition("#")[0].split(" --data ")
    assert command == "event-lstm serve"
    with Server(desk / data.strip()) as restored:
        assert listed(restored, "recordings") == [recording["id"]]


@block("operations.md", '"message":"request"')
def the_log(desk, text):
    shown = json.loads(text)
    line = log_line(desk.server, desk.server.user(shown["user"]).get(shown["path"]))
    assert list(line) == list(shown)
    assert line == shown | {name: line[name] for name in ("time", "request_id", "duration_ms")}


# previews.md


@block("previews.md", "frame.png")
def a_frame(desk, text):
    sign_in(desk)
    desk.sh(text)
    recording = desk.server.get(f"/v1/recordings/{desk.variables['ID']}").json()
    assert Image.open(desk / "frame.png").size == (2 * recording["width"], 2 * recording["height"])


@pytest.mark.parametrize("page", sorted(STEPS))
@pytest.mark.heavy
def test_following_the_page(page, tmp_path):
    steps = {block_with(page, phrase): step for phrase, step in STEPS[page].items()}
    with Desk(tmp_path) as desk:
        for each in markdown.blocks(PAGES[page]):
            if each in steps:
                steps[each](desk, each.text)
