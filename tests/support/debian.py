"""Fresh Debian systems in folders, made from this machine's own mirror. It takes root.

Every mount is made in a namespace that ends with its command, and no folder of this machine is
bound into one. So deleting a system's folder can reach nothing else.
"""

import ast
import os
import platform
import shlex
import shutil
import ssl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

RELEASES = {"12": "bookworm", "13": "trixie"}
CERTIFICATES = "/etc/host-certificates.pem"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Whatever a command leaves running dies with it.
NAMESPACES = ("unshare", "--mount", "--propagation=private", "--pid", "--fork", "--kill-child")
ENTER = """
mount --bind "$1" "$1"
mount -t proc proc "$1/proc"
mount -t sysfs -o ro sysfs "$1/sys"
mount -t tmpfs tmpfs "$1/dev/shm"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$1/dev/pts"
exec chroot "$@"
"""


def output_of(*command, expect=0, **options):
    """Runs a command, checks its exit code, and returns both its streams as one text."""
    done = subprocess.run(
        list(map(str, command)),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
        **options,
    )
    assert done.returncode == expect, f"exit code {done.returncode}: {done.stdout[-30000:]}"
    return done.stdout


def host_release():
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def apt_sources(release):
    """This machine's sources of Debian's `main`, for that release."""
    targets = output_of(
        *("apt-get", "indextargets", "--no-release-info", "Identifier: Packages"),
        *("Component: main", "--format", "$(RELEASE) $(REPO_URI)"),
    )
    mirrors = dict(line.split() for line in reversed(targets.splitlines()))
    assert host_release() in mirrors, f"apt has no source for {host_release()}"
    return [
        f"deb {mirrors[host_release() + suffix]} {release}{suffix} main"
        for suffix in ("", "-updates", "-security")
        if host_release() + suffix in mirrors
    ]


def apt_proxies():
    return output_of(
        "apt-config", "dump", "--no-empty", "Acquire::http::Proxy", "Acquire::https::Proxy"
    ).splitlines()


def pip_settings():
    """This machine's settings of pip, as variables, without those that name its folders."""
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    settings = {}
    # A variable wins over a file.
    for line in sorted(listed.splitlines(), key=lambda line: line.startswith(":env:")):
        key, value = line.split("=", 1)
        settings["PIP_" + key.split(".")[-1].upper().replace("-", "_")] = ast.literal_eval(value)
    return {k: v for k, v in settings.items() if k == "PIP_CERT" or not v.startswith("/")}


def bootstrap(release, target, *packages):
    """Writes the smallest Debian with apt and those packages to a folder or a .tar."""
    assert os.geteuid() == 0, "these tests make chroots, so run them as root"
    bundle = shlex.quote(ssl.get_default_verify_paths().cafile)
    output_of(
        *NAMESPACES,
        "--mount-proc",
        *("mmdebstrap", "--mode=root", "--variant=minbase"),
        *(f"--include={package}" for package in packages),
        *(f"--aptopt={proxy}" for proxy in apt_proxies()),
        f'--setup-hook=mkdir -p "$1/etc" && cp {bundle} "$1{CERTIFICATES}"',
        f"--customize-hook=echo 'Acquire::https::CaInfo \"{CERTIFICATES}\";'"
        ' >"$1/etc/apt/apt.conf.d/host-certificates"',
        "--customize-hook=upload /etc/hosts /etc/hosts",
        *(release, target, *apt_sources(release)),
    )


class Chroot:
    def __init__(self, root):
        self.root = Path(root)
        proxies = {k: v for k, v in os.environ.items() if k.lower().endswith("_proxy")}
        self.env = {"PATH": PATH, "HOME": "/root", "LANG": "C.UTF-8", **proxies, **pip_settings()}
        if "PIP_CERT" in self.env:
            shutil.copy(self.env["PIP_CERT"], self.path(CERTIFICATES))
        self.env["PIP_CERT"] = CERTIFICATES

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def command(self, script):
        # The shell stays as process 1, and reaps orphans, unless the script ends with `exec`.
        shell = ("/bin/bash", "-euo", "pipefail", "-c", f"cd\n{script}\nexit")
        return [*NAMESPACES, "sh", "-ec", ENTER, "sh", self.root, *shell]

    def run(self, script, expect=0):
        """Runs a script of bash as root, in root's home."""
        return output_of(*self.command(script), expect=expect, env=self.env)

    def install(self, packages):
        self.run(
            "apt-get update -qq\n"
            f"DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {packages}"
        )

    @contextmanager
    def copy(self, root):
        with deleted_after(root):
            output_of("cp", "--archive", self.root, root)
            yield Chroot(root)


@contextmanager
def deleted_after(folder):
    """pytest keeps its last temporary folders, and these take gigabytes."""
    try:
        yield folder
    finally:
        output_of("rm", "-rf", "--one-file-system", folder)


@contextmanager
def fresh_chroot(release, root, *packages):
    with deleted_after(root):
        bootstrap(release, root, *packages)
        yield Chroot(root)
