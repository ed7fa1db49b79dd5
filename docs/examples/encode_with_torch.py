"""Computes LSTM-TS grids with PyTorch, from a model.h5 and a recording's events.

    python encode_with_torch.py model.h5 events.npy grids.npy --width 346 --height 260

events.npy comes from GET /v1/recordings/{id}/events, or `event-lstm convert FILE -o events.npy`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from numpy.typing import NDArray

Events = NDArray[Any]


class Encoder(torch.nn.Module):
    """Maps sequences of u, [steps, pixels, 1], to grid values, [pixels, channels]."""

    def __init__(self, model: Path) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList()
        with h5py.File(model) as file:
            if np.asarray(file.attrs.get("inputs", ["u"])).astype(str).tolist() != ["u"]:
                raise SystemExit(f"{model} has inputs other than u, which this example lacks")
            for k in range(len(file["encoder"])):
                saved = {name: torch.tensor(v[()]) for name, v in file[f"encoder/{k}"].items()}
                layer = torch.nn.LSTM(saved["weight_ih"].shape[1], saved["weight_hh"].shape[1])
                layer.load_state_dict(
                    {
                        "weight_ih_l0": saved["weight_ih"],
                        "weight_hh_l0": saved["weight_hh"],
                        "bias_ih_l0": saved["bias"],  # the sum of PyTorch's two
                        "bias_hh_l0": torch.zeros_like(saved["bias"]),
                    }
                )
                self.layers.append(layer)
            self.scale = torch.tensor(file["output/scale"][()])
            self.offset = torch.tensor(file["output/offset"][()])

    def forward(self, signal: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            signal, _ = layer(signal)
        return (self.scale * signal[-1] + self.offset).clamp(1 / 255, 1)


def windows(events: Events, count: int, duration_us: int) -> Iterator[tuple[Events, int, int]]:
    """Each window's events, t_start_us and t_end_us; by time unless duration_us is 0."""
    t = events["t"]
    if duration_us:
        for start_us in range(t[0], t[-1] + 1, duration_us):
            first, end = np.searchsorted(t, [start_us, start_us + duration_us])
            yield events[first:end], start_us, start_us + duration_us
    else:
        for first in range(0, len(events), count):
            run = events[first : first + count]
            yield run, run["t"][0], run["t"][-1]


@torch.inference_mode()
def grid(
    encoder: Encoder, events: Events, start_us: int, end_us: int, width: int, height: int
) -> torch.Tensor:
    """One window's grid, [channels, height, width]."""
    span_us = end_us - start_us
    u = (events["t"] - start_us) / span_us if span_us else np.ones(len(events))
    pixel = events["y"].astype(np.int64) * width + events["x"]
    order = np.argsort(pixel, kind="stable")
    pixels, firsts, lengths = np.unique(pixel[order], return_index=True, return_counts=True)

    values = torch.zeros(height * width, len(encoder.scale))
    for length in np.unique(lengths):  # sequences of one length make a batch with no padding
        chosen = lengths == length
        batch = u[order[firsts[chosen] + np.arange(length)[:, None]]]
        values[pixels[chosen]] = encoder(torch.tensor(batch, dtype=torch.float32)[:, :, None])
    return values.T.reshape(-1, height, width)


def main() -> None:
    parser = argparse.ArgumentParser(description="Computes LSTM-TS grids with PyTorch.")
    for name in ("model", "events", "grids"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--width", type=int, required=True)
    parser.add_argument("--height", type=int, required=True)
    window = parser.add_mutually_exclusive_group()
    window.add_argument("--window-events", type=int, default=10000)
    window.add_argument("--window-duration-us", type=int, default=0)
    args = parser.parse_args()

    encoder = Encoder(args.model)
    cuts = windows(np.load(args.events), args.window_events, args.window_duration_us)
    grids = [grid(encoder, *cut, args.width, args.height) for cut in cuts]
    np.save(args.grids, torch.stack(grids).numpy())


if __name__ == "__main__":
    main()
