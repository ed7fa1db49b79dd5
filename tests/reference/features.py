"""A model's per-event features from their definitions, on dense images in float64."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

OFFSETS = np.arange(-2, 3)
SMOOTH = np.exp(-(OFFSETS**2) / 2)
SMOOTH /= SMOOTH.sum()
DERIVE = OFFSETS * SMOOTH
DERIVE /= DERIVE[OFFSETS > 0].sum()


def filtered(image, kernel):
    return np.einsum("yxij,ij->yx", sliding_window_view(np.pad(image, 2), (5, 5)), kernel)


def pixel_images(window, events):
    """The features that describe a pixel over the whole window, by name."""
    counts = np.zeros((2, int(events["y"].max()) + 1, int(events["x"].max()) + 1))
    cells = events["p"].astype(int), events["y"], events["x"]
    np.add.at(counts, cells, 1)
    images = {}
    for centre, part in (0, "early"), (0.5, "middle"), (1, "late"):
        sums = np.zeros_like(counts)
        np.add.at(sums, cells, np.maximum(0, 1 - 2 * abs(window.inputs(events) - centre)))
        images[f"off_{part}"], images[f"on_{part}"] = np.tanh(sums / 2)
    off, on = np.tanh(counts / 2)
    active = counts.any(axis=0)
    gx = active * filtered(on - off, np.outer(SMOOTH, DERIVE))
    gy = active * filtered(on - off, np.outer(DERIVE, SMOOTH))
    xx, yy, xy = (filtered(product, np.ones((5, 5))) for product in (gx * gx, gy * gy, gx * gy))
    energy = xx + yy + 0.25
    return images | {
        "edge_0": np.maximum(xx - yy, 0) / energy,
        "edge_45": np.maximum(2 * xy, 0) / energy,
        "edge_90": np.maximum(yy - xx, 0) / energy,
        "edge_135": np.maximum(-2 * xy, 0) / energy,
    }


def rows(names, window, events, kept):
    """[events, names] for some of the `kept` events, those of the window that a grid is made of."""
    columns = {"u": window.inputs(events), "polarity": np.where(events["p"], 1.0, -1.0)}
    if set(names) - set(columns):
        for name, image in pixel_images(window, kept).items():
            columns[name] = image[events["y"], events["x"]]
    return np.stack([columns[name] for name in names], axis=1)
