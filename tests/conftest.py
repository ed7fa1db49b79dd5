"""Fixtures for the black-box tests. They drive the built binary, and import none of its code."""

import pytest

from support.product import Server, shared_folder
from support.slurm import StandIn


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for the tests that do not mind others' objects."""
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running


@pytest.fixture
def own_server(tmp_path):
    """An empty server that the test may stop, kill and start again."""
    with Server(tmp_path / "data") as running:
        yield running


@pytest.fixture
def single(tmp_path):
    """A server with one worker, so that jobs queue."""
    with Server(tmp_path / "data", "--workers", 1, "--threads", 1) as running:
        yield running


@pytest.fixture
def slurm(tmp_path):
    """Stand-ins for Slurm's commands."""
    stand_in = StandIn(tmp_path / "slurm")
    yield stand_in
    stand_in.close()


@pytest.fixture(scope="session")
def shared():
    """The folder of public recordings and datasets, which is not part of the project."""
    folder = shared_folder()
    if folder is None:
        pytest.skip("EVENT_LSTM_SHARED does not name a folder of public recordings")
    return folder
