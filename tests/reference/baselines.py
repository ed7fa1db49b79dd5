"""The hand-crafted representations in plain NumPy, each as (window, events, shape) -> [C, H, W]."""

from fractions import Fraction

import numpy as np

from reference import pipeline


def count(_, events, shape):
    grid = np.zeros((1, *shape))
    np.add.at(grid[0], (events["y"], events["x"]), 1)
    return grid


def latest(values, events, shape):
    """Each pixel's greatest value, which for values that rise with time is its last event's."""
    grid = np.zeros((1, *shape))
    np.maximum.at(grid[0], (events["y"], events["x"]), values)
    return grid


def sae(window, events, shape):
    return latest(window.inputs(events), events, shape)


def exp(window, events, shape, tau_us=30_000):
    return latest(np.exp((events["t"] - window.t_end_us) / tau_us), events, shape)


def voxel(window, events, shape, bins=5):
    grid = np.zeros((bins, *shape))
    sign = np.where(events["p"] == 1, 1, -1)
    for b in range(bins):
        share = np.maximum(0, 1 - np.abs(b - window.inputs(events) * (bins - 1)))
        np.add.at(grid[b], (events["y"], events["x"]), sign * share)
    return grid


def snn(_, events, shape):
    grid, neurons = np.zeros((1, *shape)), {}
    for x, y, t in events[["x", "y", "t"]].tolist():
        v, before = neurons.get((x, y), (0, t))
        v = max(v - Fraction(2, 100) * Fraction(t - before, 1000), 0) + 1
        neurons[x, y] = v, t
        if v > Fraction(12, 10):
            grid[0, y, x] += 1
            for near in np.ndindex(5, 5):
                neurons.pop((x + near[0] - 2, y + near[1] - 2), None)
    return grid


REPRESENTATIONS = {function.__name__: function for function in (count, sae, exp, voxel, snn)}


def encode(windows, shape, representation, polarity="merge", **options):
    """[N, C, H, W] for pipeline.Window objects."""
    function = REPRESENTATIONS[representation]
    return np.array(
        [
            np.concatenate(
                [
                    function(w, part, shape, **options)
                    for part in pipeline.planes(w.events, polarity)
                ]
            )
            for w in windows
        ]
    )
