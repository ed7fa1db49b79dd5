"""Fixtures for the tests against a real Slurm, which are marked `cluster`."""

import pytest

from support.cluster import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("slurm")) as running:
        yield running


@pytest.fixture(autouse=True)
def idle_cluster(request):
    """A test finds the cluster whole and idle, whatever the one before it did."""
    if "cluster" in request.fixturenames:
        request.getfixturevalue("cluster").reset()
