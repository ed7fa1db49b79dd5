"""The README's first commands, on a Debian that has nothing but git and make."""

import pytest

from support.debian import RELEASES, fresh_chroot, output_of
from support.installed import JOBS, assert_demo_results
from support.product import ROOT

pytestmark = pytest.mark.system


@pytest.mark.parametrize("release", RELEASES)
def test_a_fresh_clone_works(release, tmp_path):
    with fresh_chroot(RELEASES[release], tmp_path / "root", "git", "make") as chroot:
        output_of("git", "bundle", "create", chroot.path("/root/source"), "HEAD", cwd=ROOT)
        chroot.run("git clone source event-lstm")

        said = chroot.run("make -C event-lstm", expect=2)
        assert "lacks a compiler (GCC 16 or Clang 22). Run `make setup`" in said

        chroot.run(f"cd event-lstm; make demo JOBS={JOBS}")
        assert_demo_results(chroot.path("/root/event-lstm/build/demo"))
        print(chroot.run(f"cd event-lstm; make test JOBS={JOBS}")[-3000:])
