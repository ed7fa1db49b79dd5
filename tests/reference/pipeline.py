"""Events to LSTM-TS grids in plain NumPy, written from the method's definition.

It shares no code with the product, works in float64, and prefers clarity to speed. Events are a
structured array with fields x, y, t and p; `window`, `polarity` and `values` are as in a job.
"""

from dataclasses import dataclass

import h5py
import numpy as np

from reference import features


@dataclass
class Window:
    events: np.ndarray
    t_start_us: int
    t_end_us: int

    def inputs(self, events):
        """Each event's u. The times are subtracted as integers, before any rounding."""
        span_us = self.t_end_us - self.t_start_us
        if span_us == 0:
            return np.ones(len(events))
        return (events["t"].astype(np.int64) - self.t_start_us) / span_us


def spanning(events):
    return Window(events, int(events["t"][0]), int(events["t"][-1]))


def windows_by_count(events, count, keep_tail):
    runs = [events[first : first + count] for first in range(0, len(events), count)]
    return [spanning(run) for run in runs if keep_tail or len(run) == count]


def windows_by_duration(events, duration_us, origin_us, keep_tail):
    """Events before the origin are in no window."""
    t = events["t"].astype(np.int64)
    last_us = int(t[-1])
    starts = range(int(t[0]) if origin_us is None else origin_us, last_us + 1, duration_us)
    return [
        Window(events[(t >= start) & (t < start + duration_us)], start, start + duration_us)
        for start in starts
        # The last window is partial unless the events reach its last microsecond.
        if keep_tail or start + duration_us - 1 <= last_us
    ]


def cut_windows(events, window=None):
    window = window or {}
    if len(events) == 0:
        return []
    events = events[np.argsort(events["t"], kind="stable")]
    keep_tail = {"keep": True, "drop": False}[window.get("tail", "keep")]
    if window.get("whole"):
        return [spanning(events)]
    if "duration_us" in window:
        origin_us = window.get("origin_us")
        return windows_by_duration(events, window["duration_us"], origin_us, keep_tail)
    return windows_by_count(events, window.get("events", 10000), keep_tail)


def planes(events, polarity):
    """The events of each group of channels, in the channels' order."""
    off, on = events[events["p"] == 0], events[events["p"] != 0]
    return {"merge": [events], "split": [off, on], "on": [on], "off": [off]}[polarity]


def sequences(window, events, rows=None):
    """{(y, x): [row, ...]} for some of a window's events. An event's row is by default its u."""
    rows = window.inputs(events) if rows is None else rows
    by_pixel = {}
    pixels = zip(events["y"].tolist(), events["x"].tolist(), strict=True)
    for pixel, row in zip(pixels, rows.tolist(), strict=True):
        by_pixel.setdefault(pixel, []).append(row)
    return by_pixel


def sigmoid(z):
    return 0.5 + 0.5 * np.tanh(0.5 * z)


def lstm_layer(inputs, weight_ih, weight_hh, bias):
    """[steps, batch, I] to [steps, batch, H], from a zero state."""
    h = c = np.zeros((inputs.shape[1], weight_hh.shape[1]))
    outputs = []
    for x in inputs:
        i, f, g, o = np.split(x @ weight_ih.T + h @ weight_hh.T + bias, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs)


class Encoder:
    """The encoder of a model.h5, given as a path or a binary file object."""

    def __init__(self, model):
        with h5py.File(model, "r") as file:

            def read(name):
                return file[name][()].astype(np.float64)

            self.layers = [
                [read(f"encoder/{k}/{name}") for name in ("weight_ih", "weight_hh", "bias")]
                for k in range(len(file["encoder"]))
            ]
            self.scale, self.offset = read("output/scale"), read("output/offset")
            self.inputs = np.asarray(file.attrs.get("inputs", ["u"])).astype(str).tolist()
        self.units = self.layers[-1][1].shape[1]

    def latents(self, sequences):
        """[len(sequences), units]: the last layer's h after each sequence's last event."""
        lengths = np.array([len(sequence) for sequence in sequences])
        latents = np.zeros((len(sequences), self.units))
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            signal = np.array([sequences[row] for row in rows]).swapaxes(0, 1)
            for layer in self.layers:
                signal = lstm_layer(signal, *layer)
            latents[rows] = signal[-1]
        return latents

    def plane(self, window, events, kept, width, height, values):
        """[units, height, width] from `events`, one polarity's or all of those `kept`."""
        plane = np.zeros((self.units, height, width))
        if len(events):
            by_pixel = sequences(window, events, features.rows(self.inputs, window, events, kept))
            h = self.latents(list(by_pixel.values()))
            scaled = np.clip(self.scale * h + self.offset, 1 / 255, 1)
            y, x = np.array(list(by_pixel)).T
            plane[:, y, x] = {"raw": h, "scaled": scaled}[values].T
        return plane


def encode(events, model, width, height, window=None, polarity="merge", values="scaled"):
    """What grids.h5 should hold for one clip, by dataset name.

    "events" counts those that a grid is made from, so only one polarity's for `on` and `off`.
    """
    encoder = Encoder(model)
    windows = cut_windows(events, window)
    channels = encoder.units * len(planes(events, polarity))
    grids = np.zeros((len(windows), channels, height, width))
    counts = np.zeros(len(windows), np.int64)
    for n, cut in enumerate(windows):
        parts = planes(cut.events, polarity)
        grids[n] = np.concatenate(
            [
                encoder.plane(cut, part, np.concatenate(parts), width, height, values)
                for part in parts
            ]
        )
        counts[n] = sum(map(len, parts))
    return {
        "grids": grids,
        "t_start_us": np.array([cut.t_start_us for cut in windows], np.int64),
        "t_end_us": np.array([cut.t_end_us for cut in windows], np.int64),
        "events": counts,
    }


def assert_matches(grids_file, expected, tolerance=1e-4):
    """Checks a grids.h5, a path or a binary file object, against what encode() returned."""
    with h5py.File(grids_file, "r") as file:
        for name in ("t_start_us", "t_end_us", "events"):
            np.testing.assert_array_equal(file[name][()], expected[name], err_msg=name)
        grids = file["grids"][()]
    assert grids.dtype == np.float32
    assert grids.shape == expected["grids"].shape
    np.testing.assert_allclose(grids, expected["grids"], rtol=0, atol=tolerance)
