"""The workloads in eager PyTorch."""

import torch
from torch.nn import functional
from workloads import data


def in_own_layout(array, is_table):
    """Filters are output channels first, and linear layers hold their matrices transposed."""
    tensor = torch.from_numpy(array)
    if array.ndim == 4:
        return tensor.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return tensor.T.contiguous() if array.ndim == 2 and not is_table else tensor


class Workloads:
    """Each method sets one up, and returns what does the work once."""

    def read(self, result):
        return result.detach().numpy()

    def eager_chain(self):
        x = torch.from_numpy(data.SIXTEEN_FLOATS.reshape(4, 4))
        return lambda: (x * 2.0)[0].mean()

    def loop(self):
        start = torch.from_numpy(data.SIXTEEN_FLOATS)

        @torch.inference_mode()
        def iterate():
            x = start.clone()
            for _ in range(data.LOOP_STEPS):
                x.mul_(0.99).add_(0.1).tanh_()
            return x

        return iterate

    def mlp(self, weights, x):
        for kernel, bias in data.pairs(weights):
            x = functional.linear(x, kernel, bias).relu_()
        return functional.linear(x, *weights[-2:])

    def cnn(self, weights, x):
        x = x.permute(0, 3, 1, 2)
        for kernel, bias in data.pairs(weights):
            x = functional.conv2d(functional.pad(x, (0, 1, 0, 1)), kernel, bias, 2).relu_()
        return functional.linear(x.permute(0, 2, 3, 1).flatten(1), *weights[-2:])

    def transformer(self, weights, tokens):
        def project(x, matrix):
            return functional.linear(functional.layer_norm(x, x.shape[-1:]), matrix)

        x = functional.embedding(tokens, weights[0])
        for mix, merge, widen, narrow in data.blocks(weights):
            heads = project(x, mix).unflatten(-1, (3, data.HEADS, -1)).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(*heads).transpose(1, 2)
            x = x + functional.linear(mixed.flatten(2), merge)
            x = x + functional.linear(project(x, widen).relu_(), narrow)
        return project(x, weights[-1])

    def train(self, name):
        model, make = data.TRAINING[name]
        start, (x, labels) = make()
        weights = [
            in_own_layout(array, model == "transformer" and not index).requires_grad_()
            for index, array in enumerate(start)
        ]
        optimizer = torch.optim.SGD(weights, data.RATE, data.MOMENTUM, fused=True)
        x, labels = torch.from_numpy(x), torch.from_numpy(labels).long().flatten()

        def step():
            optimizer.zero_grad()
            loss = functional.cross_entropy(getattr(self, model)(weights, x).flatten(0, -2), labels)
            loss.backward()
            optimizer.step()
            return loss

        return step
