"""Holds the NumPy reference to cases small enough to work out on paper."""

import math

import h5py
import numpy as np
import pytest

from reference.pipeline import cut_windows, encode

LATE_US = 2**60  # where float64 cannot tell one microsecond from the next
EVENTS = np.array(
    [(x, 0, LATE_US + t, p) for x, t, p in [(0, 0, 1), (1, 2, 0), (0, 4, 0), (1, 25, 1)]],
    dtype=[("x", "u2"), ("y", "u2"), ("t", "i8"), ("p", "u1")],
)


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ({"events": 3}, [(0, 4, 3), (25, 25, 1)]),
        ({"events": 3, "tail": "drop"}, [(0, 4, 3)]),
        ({"events": 2, "tail": "drop"}, [(0, 2, 2), (4, 25, 2)]),
        ({"whole": True}, [(0, 25, 4)]),
        ({"duration_us": 10}, [(0, 10, 3), (10, 20, 0), (20, 30, 1)]),
        ({"duration_us": 10, "tail": "drop"}, [(0, 10, 3), (10, 20, 0)]),
        ({"duration_us": 20, "origin_us": LATE_US - 16}, [(-16, 4, 2), (4, 24, 1), (24, 44, 1)]),
    ],
)
def test_windows(window, expected):
    cuts = cut_windows(EVENTS, window)
    assert [(w.t_start_us - LATE_US, w.t_end_us - LATE_US, len(w.events)) for w in cuts] == expected


def test_grids_of_one_unit_with_half_open_gates(tmp_path):
    model = tmp_path / "model.h5"
    with h5py.File(model, "w") as file:
        file["encoder/0/weight_ih"] = [[0.0], [0.0], [1.0], [0.0]]
        file["encoder/0/weight_hh"] = np.zeros((4, 1))
        file["encoder/0/bias"] = np.zeros(4)
        file["output/scale"], file["output/offset"] = [100.0], [0.0]

    def row(**spec):
        return encode(EVENTS, model, 3, 1, {"events": 3}, **spec)["grids"][0, :, 0]

    at_half, at_end = (math.tanh(math.tanh(u) / 2) / 2 for u in (0.5, 1))
    np.testing.assert_allclose(row(values="raw"), [[at_end, at_half, 0]])
    np.testing.assert_allclose(row(polarity="split"), [[1, 1, 0], [1 / 255, 0, 0]])
