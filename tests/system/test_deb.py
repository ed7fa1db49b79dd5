"""The package that `make deb` has built."""

import re

import pytest

from support.debian import output_of
from support.installed import assert_does_the_main_job, built_package, serving

pytestmark = pytest.mark.system


def test_its_dependencies_alone_run_the_service(with_package, tmp_path):
    installed = with_package.run("dpkg-query --show --showformat '${Package}\\n'").split()
    assert [name for name in installed if name.endswith("-dev")] == []

    script = """
        install -d -o event-lstm /srv/data
        exec setpriv --reuid event-lstm --regid event-lstm --init-groups \\
            event-lstm serve --listen 127.0.0.1:0 --data /srv/data"""
    with serving(with_package, script, tmp_path / "log") as url:
        assert_does_the_main_job(url, with_package.path("/srv/data/admin.token"), tmp_path)


def test_the_program_names_the_packages_release(with_package):
    release = output_of("dpkg-deb", "--field", built_package(), "Version").split("+")[0]
    said = with_package.run("event-lstm --version")
    assert re.fullmatch(rf"event-lstm {re.escape(release)} \(kernels: \w+\)\n", said)


def test_the_program_is_hardened(with_package):
    binary = with_package.path("/usr/bin/event-lstm")
    described = output_of("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", binary)
    for sign in ("GNU_RELRO", "NOW PIE", "__stack_chk_fail", "printf_chk"):
        assert sign in described
    assert re.search(r"GNU_STACK .* RW +0x", described)
    assert not re.search(r"RPATH|RUNPATH", described)


def test_lintian_has_no_complaint():
    # The maintainer's address is a stand-in, unless DEB_MAINTAINER gives one.
    options = ("--fail-on=error,warning", "--suppress-tags=bogus-mail-host", "--allow-root")
    assert not re.search(r"(?m)^[EW]:", output_of("lintian", *options, built_package()))
