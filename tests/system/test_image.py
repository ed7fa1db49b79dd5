"""The image, built by buildah and run as docker/compose.yaml asks, with no Docker engine."""

import json
import re
import shlex
import socket
import subprocess
from types import SimpleNamespace

import pytest
import requests
import yaml

from support.debian import NAMESPACES, Chroot, bootstrap, deleted_after, output_of
from support.installed import JOBS, assert_does_the_main_job, manual_block, serving
from support.product import ROOT

pytestmark = pytest.mark.system

SERVICE = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]["event-lstm"]
EXEC = "docker compose exec event-lstm "


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """Its settings, and the files of a container of it. The base is the smallest Debian 13."""
    with deleted_after(tmp_path_factory.mktemp("image")) as folder:

        def buildah(*arguments):
            storage = (f"--root={folder}/root", f"--runroot={folder}/run", "--storage-driver=vfs")
            command = [*NAMESPACES, "--mount-proc", "buildah", *storage, *map(str, arguments)]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stdout[-10000:] + done.stderr[-10000:]
            return done.stdout.strip()

        bootstrap("trixie", folder / "base.tar")
        base = buildah("from", "scratch")
        buildah("add", base, folder / "base.tar", "/")
        buildah("commit", "--rm", base, "base")
        context = ROOT / "docker" / SERVICE["build"]["context"]
        buildah(
            *("bud", "--isolation=chroot", "--pull-never", "--format=docker", "--tag=event-lstm"),
            *("--build-arg=BASE=localhost/base", f"--build-arg=JOBS={JOBS}"),
            *("--file", context / SERVICE["build"]["dockerfile"], context),
        )
        config = json.loads(buildah("inspect", "--type=image", "event-lstm"))["Docker"]["config"]
        root = buildah("mount", buildah("from", "--pull-never", "event-lstm"))
        yield SimpleNamespace(config=config, files=Chroot(root))


def in_container(image, command, **variables):
    """A script that becomes the command, confined as the compose file has it."""
    assert SERVICE["read_only"]
    (volume,) = image.config["Volumes"]
    assert SERVICE["volumes"] == [f"data:{volume}"]
    user, group = image.config["User"].split(":")
    settings = [f"{name}={value}" for name, value in (SERVICE["environment"] | variables).items()]
    return f"""
        mount --bind {volume} {volume}
        mount -t tmpfs tmpfs /tmp
        mount -o remount,bind,ro /
        cd /
        exec setpriv --reuid {user} --regid {group} --clear-groups --no-new-privs \\
            --bounding-set -all env -i {shlex.join([*image.config["Env"], *settings, *command])}"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return f"127.0.0.1:{taken.getsockname()[1]}"


def test_the_first_start_gives_a_protected_server_and_says_how_to_get_in(image, tmp_path):
    # The container has this machine's network, so it keeps to loopback.
    listen = {"EVENT_LSTM_LISTEN": free_address()}
    start = in_container(image, image.config["Entrypoint"] + image.config["Cmd"], **listen)
    health = in_container(image, image.config["Healthcheck"]["Test"][1:], **listen)
    session = requests.Session()
    session.trust_env = False
    log = tmp_path / "log"

    def token_from(line):
        command = shlex.split(line.removeprefix(EXEC))
        return image.files.run(in_container(image, command)).strip()

    def user_of(url, token):
        return session.get(f"{url}/v1/me", headers={"Authorization": f"Bearer {token}"}).json()

    with serving(image.files, start, log) as url:
        image.files.run(health)
        assert session.get(f"{url}/v1/recordings").status_code == 401
        advice = re.findall(f"{EXEC}.*", log.read_text().replace("NAME", "ada"))
        assert advice == manual_block(EXEC).splitlines()
        admin, ada = map(token_from, advice)
        assert user_of(url, admin)["user"] == "admin"
        (tmp_path / "token").write_text(ada)
        assert_does_the_main_job(url, tmp_path / "token", tmp_path)
    image.files.run(health, expect=1)
    assert admin not in log.read_text()
    assert ada not in log.read_text()

    with serving(image.files, start, log) as url:
        assert user_of(url, ada)["user"] == "ada"


def test_the_health_check_follows_tls(image, tmp_path):
    key, certificate = image.files.path("/srv/key.pem"), image.files.path("/srv/cert.pem")
    output_of(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=lab.example"),
        *("-keyout", key, "-out", certificate),
    )
    key.chmod(0o644)
    variables = {
        "EVENT_LSTM_DATA": "/tmp/data",
        "EVENT_LSTM_LISTEN": free_address(),
        "EVENT_LSTM_TLS_CERT": "/srv/cert.pem",
        "EVENT_LSTM_TLS_KEY": "/srv/key.pem",
    }
    start = in_container(image, image.config["Entrypoint"] + image.config["Cmd"], **variables)
    with serving(image.files, start, tmp_path / "log") as url:
        assert url.startswith("https:")
        image.files.run(in_container(image, image.config["Healthcheck"]["Test"][1:], **variables))


def test_it_has_no_root_and_no_build_tools(image):
    assert image.config["User"].split(":")[0] not in ("", "0", "root")
    installed = image.files.run("dpkg-query --show --showformat '${Package}\\n'").split()
    assert "event-lstm" in installed
    assert [name for name in installed if re.search(r"-dev$|^clang|^make$|^systemd$", name)] == []


def test_compose_publishes_its_port_on_loopback_only(image):
    (port,) = SERVICE["ports"]
    assert port.startswith("127.0.0.1:")
    inside = port.split(":")[-1]
    assert f"EVENT_LSTM_LISTEN=0.0.0.0:{inside}" in image.config["Env"]
    drain = int(SERVICE["environment"]["EVENT_LSTM_DRAIN_SECONDS"])
    assert drain < int(SERVICE["stop_grace_period"].removesuffix("s"))
