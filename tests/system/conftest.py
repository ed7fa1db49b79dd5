import pytest

from support.debian import fresh_chroot, host_release, output_of
from support.installed import JOBS, built_package, copy_checkout, make


@pytest.fixture(scope="session")
def with_package(tmp_path_factory):
    """The smallest Debian of this machine's release, with the package and what it depends on."""
    with fresh_chroot(host_release(), tmp_path_factory.mktemp("package") / "root") as chroot:
        chroot.path("/root/build").mkdir()
        output_of("cp", built_package(), chroot.path("/root/build"))
        chroot.install("./build/event-lstm_*.deb")
        yield chroot


@pytest.fixture(scope="session")
def bootable(with_package, tmp_path_factory):
    """A Debian with systemd, an admin's tools, Slurm and the libraries, but no event-lstm."""
    root = tmp_path_factory.mktemp("bootable") / "root"
    with with_package.copy(root) as chroot:
        chroot.install("systemd dbus sudo make curl jq openssl iproute2 slurmctld slurmd munge")
        chroot.run("dpkg --purge event-lstm; userdel event-lstm")
        yield chroot


@pytest.fixture(scope="session")
def built_checkout(tmp_path_factory):
    """A copy of the checkout in which `make` has run, as a user would run it."""
    checkout = copy_checkout(tmp_path_factory.mktemp("checkout"))
    make(checkout, f"-j{JOBS}")
    return checkout
