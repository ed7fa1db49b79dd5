"""The noise filters of docs/denoise.md in NumPy, and the usual k-of-8-neighbours filter."""

import itertools

import numpy as np

DEFAULTS = {
    "threshold": 0.3,
    "tau_us": 20_000,
    "radius": 2,
    "hot_pixel_ratio": 8,
    "refractory_us": 20,
}
BLOCK_EVENTS = 2**18


def offsets(radius):
    return [step for step in itertools.product(range(-radius, radius + 1), repeat=2) if any(step)]


class ByPixel:
    """The events in the order of their pixels, and within a pixel in their own."""

    ROW = 10_000

    def __init__(self, events):
        pixel = events["y"].astype("i8") * self.ROW + events["x"]
        self.order = np.argsort(pixel, kind="stable")
        self.pixel, self.t = pixel[self.order], events["t"][self.order].astype("i8")
        self.key = self.pixel * len(events) + self.order

    def latest(self, dx, dy):
        """For each event, the last earlier one at that offset, and its age: infinite for none."""
        step = dy * self.ROW + dx
        found = np.searchsorted(self.key, self.key + step * len(self.key)) - 1
        exists = (found >= 0) & (self.pixel[found] == self.pixel + step)
        return found, np.where(exists, self.t - self.t[found], np.inf)

    def unsorted(self, values):
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def hot(events, ratio):
    found = []
    for block in np.split(
        events, range(BLOCK_EVENTS, len(events) - BLOCK_EVENTS + 1, BLOCK_EVENTS)
    ):
        x, y = block["x"].astype("i8") + 1, block["y"].astype("i8") + 1
        counts = np.zeros((y.max() + 2, x.max() + 2))
        np.add.at(counts, (y, x), 1)
        around = np.sort([np.roll(counts, step, (0, 1)) for step in offsets(1)], axis=0)
        found.append((counts >= ratio * (around[-2] + 2))[y, x] & (ratio > 0))
    return np.concatenate(found)


def too_soon(events, period_us):
    view = ByPixel(events)
    removed = np.zeros(len(events), bool)
    passed_us = view.t.copy()  # of the pixel's last event that passed
    for i in np.flatnonzero(view.latest(0, 0)[1] < period_us):
        if view.t[i] - passed_us[i - 1] < period_us:
            removed[i], passed_us[i] = True, passed_us[i - 1]
    return view.unsorted(removed)


def evidence(events, tau_us, radius):
    view = ByPixel(events)
    own, reach = np.ones(len(events)), 1  # sums over the pixel's last `reach` events
    while (later := np.flatnonzero(view.pixel[reach:] == view.pixel[:-reach]) + reach).size:
        own[later] += own[later - reach] * np.exp((view.t[later - reach] - view.t[later]) / tau_us)
        reach *= 2
    total = np.zeros(len(events))
    for dx, dy in offsets(radius):
        found, age_us = view.latest(dx, dy)
        total += own[found] * np.exp(-age_us / tau_us) / np.hypot(dx, dy)
    return view.unsorted(total)


def denoise(events, rounding=1e-5, **options):
    """Returns the events that are sure to stay, those that rounding decides, and what the first
    two filters remove."""
    spec = DEFAULTS | options
    cool = events[~hot(events, spec["hot_pixel_ratio"])]
    rested = cool[~too_soon(cool, spec["refractory_us"])]
    removed = {"hot_pixel": len(events) - len(cool), "refractory": len(cool) - len(rested)}
    margin = np.full(len(rested), -float(spec["threshold"]))
    for alike in (rested["p"] == 0, rested["p"] == 1):
        margin[alike] += evidence(rested[alike], spec["tau_us"], spec["radius"])
    unsure = np.abs(margin) < rounding * spec["threshold"]
    return rested[(margin >= 0) & ~unsure], rested[unsure], removed


def neighbour_ages(events):
    """[8, events]. The k-of-8 filter keeps an event if row k - 1 is within its time window."""
    view = ByPixel(events)
    return np.sort([view.unsorted(view.latest(*step)[1]) for step in offsets(1)], axis=0)
