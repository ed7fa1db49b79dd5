"""The reference's and the kernels' gradients, and Adam, against PyTorch's autograd."""

import os
import subprocess
from itertools import pairwise

import numpy as np
import pytest

from support.product import BINARY

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

DRIVER = BINARY.with_name("lstm-driver")
MAX_LAYERS = 8
ADAM_STEPS = 5


class Autoencoder:
    def __init__(self, inputs, targets, widths):
        self.depth = len(widths)
        self.layers = [torch.nn.LSTM(*pair) for pair in pairwise([inputs, *widths, *widths[::-1]])]
        self.head = torch.nn.Linear(widths[0], targets)
        self.parameters = []
        for layer in self.layers:
            layer.bias_hh_l0.requires_grad_(False).zero_()
            self.parameters += [layer.weight_ih_l0, layer.weight_hh_l0, layer.bias_ih_l0]
        self.parameters += self.head.parameters()
        with torch.no_grad():  # larger weights carry a signal through every layer
            for parameter in self.parameters:
                parameter *= 2

    def loss(self, inputs, targets):
        outputs = []
        for values in inputs:
            for k, layer in enumerate(self.layers):
                values, _ = layer(values[-1].expand_as(values) if k == self.depth else values)
            outputs.append(self.head(values))
        return torch.nn.functional.l1_loss(torch.cat(outputs), torch.cat(targets))


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).numpy()


@pytest.mark.parametrize("variant", ["avx512", "avx2", "baseline"])
@pytest.mark.parametrize("shape", [(1, 1, [16, 16, 1]), (3, 2, [33, 5]), (2, 3, [7])], ids=str)
def test_gradients_and_adam_match_pytorch(variant, shape):
    input_count, target_count, widths = shape
    torch.manual_seed(0)
    model = Autoencoder(*shape)
    lengths = [3, 1, 64, 2, 1, 17, 5, 1, 40, 2, 9]
    inputs = [torch.rand(length, input_count) for length in lengths]
    targets = [torch.rand(length, target_count) for length in lengths]

    header = [input_count, target_count, len(widths), *widths, *[0] * (MAX_LAYERS - len(widths))]
    words = np.array([*header, len(lengths), sum(lengths), 0, *np.cumsum(lengths)], np.uint32)
    done = subprocess.run(
        [DRIVER],
        input=words.tobytes() + flat([*inputs, *targets, *model.parameters]).tobytes(),
        env={**os.environ, "EVENT_LSTM_KERNELS": variant},
        capture_output=True,
        check=False,
    )
    if b"this processor lacks" in done.stderr:
        pytest.skip(f"this processor lacks {variant}")
    assert done.returncode == 0, done.stderr
    reference, kernels, trained = np.frombuffer(done.stdout, np.float32).reshape(3, -1)

    loss = model.loss(inputs, targets)
    expected = flat([loss, *torch.autograd.grad(loss, model.parameters)])
    np.testing.assert_allclose(reference, expected, rtol=1e-4, atol=1e-7)
    np.testing.assert_allclose(kernels, expected, rtol=1e-4, atol=1e-7)

    adam = torch.optim.Adam(model.parameters, lr=0.001)
    for _ in range(ADAM_STEPS):
        adam.zero_grad()
        model.loss(inputs, targets).backward()
        adam.step()
    assert trained[0] == ADAM_STEPS
    np.testing.assert_allclose(trained[1:], flat(model.parameters), rtol=0, atol=2e-5)
