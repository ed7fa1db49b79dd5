"""The exact encoder on one core, beside the core's FMA peak, PyTorch and ONNX Runtime."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray

from bench.grid_files import TOLERANCE
from bench.harness import Bench, Seconds
from bench.report import EVENT_RATE, Row, fastest
from encode_with_torch import Encoder

SHORT, LONG = 2, 32
BATCH_SIZES = (256, 4096)
TARGETS = (10, 3)  # for the narrow model and the wide one
PEAK_TARGET = 0.6

Floats = NDArray[np.float32]
Network = Callable[[Floats], Floats]  # from [steps, batch, 1] to [batch, latent]


def read_layers(model: Path) -> list[dict[str, Floats]]:
    with h5py.File(model) as file:
        layers = (file[f"encoder/{k}"] for k in range(len(file["encoder"])))
        return [{name: values[()] for name, values in layer.items()} for layer in layers]


def operations(model: Path, length: int) -> int:
    """Of one sequence's matrix products. Its first step has no recurrent terms or forget gate."""
    total = 0
    for layer in read_layers(model):
        total += layer["weight_ih"].size * 3 // 4
        total += (length - 1) * (layer["weight_ih"].size + layer["weight_hh"].size)
    return 2 * total


def torch_network(model: Path, onednn: bool) -> Network:
    layers = Encoder(model).layers

    @torch.inference_mode()
    def network(u: Floats) -> Floats:
        signal = torch.from_numpy(u)
        with torch.backends.mkldnn.flags(onednn, allow_tf32=None):
            for layer in layers:
                signal, _ = layer(signal)
        return signal[-1].numpy()

    return network


def onnx_network(model: Path) -> Network:
    make = onnx.helper
    nodes, constants = [], {"axis": np.array([1])}
    layers = read_layers(model)
    for k, layer in enumerate(layers):
        units = layer["weight_hh"].shape[1]
        rows = np.arange(4 * units).reshape(4, units)[[0, 3, 1, 2]].ravel()  # i, o, f, g
        weights = {
            f"w{k}": layer["weight_ih"][rows],
            f"r{k}": layer["weight_hh"][rows],
            f"b{k}": np.pad(layer["bias"][rows], (0, 4 * units)),
        }
        constants |= {name: values[None] for name, values in weights.items()}
        outputs = [f"y{k}"] if k + 1 < len(layers) else ["", "latent"]
        nodes.append(make.make_node("LSTM", [f"x{k}", *weights], outputs, hidden_size=units))
        nodes.append(make.make_node("Squeeze", [f"y{k}", "axis"], [f"x{k + 1}"]))
    ends = (
        [make.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None)] for n in ("x0", "latent")
    )
    tensors = [onnx.numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = make.make_graph(nodes[:-1], "encoder", *ends, tensors)
    built = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(built.SerializeToString(), options)
    return lambda u: session.run(None, {"x0": u})[0][0]


def run_batches(network: Network, batches: list[Floats]) -> list[Floats]:
    return [network(batch) for batch in batches]


def rows(bench: Bench, layers: str, length: int, target: int) -> Iterator[Row]:
    model = bench.inputs.model(layers)
    events = 2**13 if bench.quick else 2**18
    u = np.sort(np.random.default_rng(0).random((events // length, length), np.float32))
    inputs, outputs = bench.folder / "u.f32", bench.folder / "latents.f32"
    u.tofile(inputs)

    def ours() -> Seconds:
        return Seconds(bench.drive("kernel", model, length, inputs, outputs))

    ours()
    latents = np.fromfile(outputs, np.float32).reshape(len(u), -1)
    networks = [("PyTorch", torch_network(model, onednn)) for onednn in (True, False)]
    peers = []
    for name, network in [*networks, ("ONNX Runtime", onnx_network(model))]:
        for size in BATCH_SIZES:
            batches = [u[n : n + size].T[:, :, None].copy() for n in range(0, len(u), size)]
            error = np.abs(network(batches[0]) - latents[:size]).max()  # a warm-up too
            assert error <= TOLERANCE, f"the latents differ from {name}'s by {error}"
            peers.append((name, partial(run_batches, network, batches)))

    def one_operation() -> Seconds:
        return Seconds(1 / bench.drive("peak"))

    runs = [peer for _, peer in peers]
    ours_s, operation_s, *peer_s = bench.median_seconds(ours, one_operation, *runs, budget_s=0.4)
    rates = (events / 1e6 / taken_s for taken_s in peer_s)
    peer, peer_rate, note = fastest((name for name, _ in peers), rates)
    what, case = "kernel, one core", f"{layers}, length {length}"
    yield Row(what, case, EVENT_RATE, events / 1e6 / ours_s, peer, peer_rate, target, note)
    if length == LONG:
        gflops = len(u) * operations(model, length) / 1e9 / ours_s
        yield Row(what, case, "GFLOP/s", gflops, "FMA peak", 1e-9 / operation_s, PEAK_TARGET)


def run(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(1)
    for layers, target in zip(bench.inputs.layers, TARGETS, strict=True):
        for length in (SHORT, LONG):
            yield from rows(bench, layers, length, target)
