"""Memory does not follow a recording's length."""

import pytest

from support.long_run import long_run

LIMIT_BYTES = 256 * 10**6


@pytest.mark.slow
def test_400_million_events_stream_in_flat_memory(own_server, tmp_path):
    steps = long_run(own_server, tmp_path, 400_000_000)
    print(steps)
    assert steps["import"].child_bytes > 0
    assert steps["encode"].child_bytes > 0
    for name, step in steps.items():
        assert step.server_bytes + step.child_bytes < LIMIT_BYTES, name
