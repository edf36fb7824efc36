"""The workloads in hand-written JAX."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from workloads import data


class Workloads:
    """Each method sets one up, and returns what does the work once."""

    read = staticmethod(np.asarray)

    def eager_add(self):
        x = jnp.asarray(data.FOUR_FLOATS)
        return lambda: x + x

    def call(self):
        x, traced = jnp.asarray(data.FOUR_FLOATS), jax.jit(lambda x: x * 2.0 + 1)
        return lambda: traced(x)

    def call_with_dict(self):
        tensors = jax.tree.map(jnp.asarray, data.FIFTY_TENSORS)
        traced = jax.jit(lambda named: sum(named.values()))
        return lambda: traced(tensors)

    def trace(self):
        x = jnp.asarray(data.FOUR_FLOATS)
        return lambda: jax.make_jaxpr(lambda x: data.thousand_ops(x))(x).out_avals[0].shape

    def loop(self):
        start = jnp.asarray(data.SIXTEEN_FLOATS)

        def step(state):
            return state[0] + 1, jnp.tanh(state[1] * 0.99 + 0.1)

        @jax.jit
        def iterate(x):
            return jax.lax.while_loop(lambda state: state[0] < data.LOOP_STEPS, step, (0, x))[1]

        return lambda: iterate(start)

    def mlp(self, weights, x):
        for kernel, bias in data.pairs(weights):
            x = jax.nn.relu(x @ kernel + bias)
        return x @ weights[-2] + weights[-1]

    def cnn(self, weights, x):
        layout = ("NHWC", "HWIO", "NHWC")
        for kernel, bias in data.pairs(weights):
            x = jax.lax.conv_general_dilated(x, kernel, (2, 2), "SAME", dimension_numbers=layout)
            x = jax.nn.relu(x + bias)
        return x.reshape(len(x), -1) @ weights[-2] + weights[-1]

    def transformer(self, weights, tokens):
        normalized = functools.partial(jax.nn.standardize, epsilon=1e-5, algorithm="stable")

        def heads(x):
            return x.reshape(*tokens.shape, data.HEADS, -1).transpose(0, 2, 1, 3)

        x = weights[0][tokens]
        for mix, merge, widen, narrow in data.blocks(weights):
            query, key, value = map(heads, jnp.split(normalized(x) @ mix, 3, axis=-1))
            scores = query @ key.mT * key.shape[-1] ** -0.5
            mixed = (jax.nn.softmax(scores) @ value).transpose(0, 2, 1, 3)
            x += mixed.reshape(x.shape) @ merge
            x += jax.nn.relu(normalized(x) @ widen) @ narrow
        return normalized(x) @ weights[-1]

    def loss(self, model, weights, x, labels):
        log_odds = jax.nn.log_softmax(getattr(self, model)(weights, x))
        return -jnp.take_along_axis(log_odds, labels[..., None], axis=-1).mean()

    def train(self, name):
        model, make = data.TRAINING[name]
        start, batch = make()
        state = [list(map(jnp.array, start)), list(map(jnp.zeros_like, start))]
        x, labels = map(jnp.asarray, batch)

        @functools.partial(jax.jit, donate_argnums=(0, 1))
        def step(weights, velocities, x, labels):
            loss, gradients = jax.value_and_grad(self.loss, 1)(model, weights, x, labels)
            velocities = jax.tree.map(lambda v, g: data.MOMENTUM * v + g, velocities, gradients)
            weights = jax.tree.map(lambda w, v: w - data.RATE * v, weights, velocities)
            return weights, velocities, loss

        def work():
            state[0], state[1], loss = step(*state, x, labels)
            return loss

        return work

    def _mlp_on(self, sizes, *batch):
        return jax.tree.map(jnp.asarray, (data.mlp_weights(sizes), *data.batch(*batch, sizes[0])))

    def jacobian(self):
        weights, x, _ = self._mlp_on([256, 512, 512, 256], 1)
        jacobian = jax.jit(jax.jacrev(self.mlp, 1))
        return lambda: jacobian(weights, x)

    def vectorized_map(self):
        weights, x, _ = self._mlp_on([256, 512, 512, 10], 256)
        mapped = jax.jit(jax.vmap(self.mlp, (None, 0)))
        return lambda: mapped(weights, x)

    def recurrence(self, tape=None):
        weights, x = map(jnp.asarray, data.recurrence())

        def loss(weights, x):
            def step(state, _):
                return jnp.tanh(state @ weights + x), None

            return jax.lax.scan(step, x, length=data.RECURRENCE_STEPS)[0].sum()

        gradient = jax.jit(jax.grad(loss))
        return lambda: gradient(weights, x)

    # JAX has no gradient for a loop whose count is not fixed.
    recurrence_of_any_length = recurrence

    def gradient_norms(self):
        weights, x, labels = self._mlp_on([64, 128, 128, 10], 128)

        def norm(weights, x, label):
            gradients = jax.grad(self.loss, 1)("mlp", weights, x[None], label[None])
            return jnp.sqrt(sum(jnp.sum(g * g) for g in gradients))

        norms = jax.jit(jax.vmap(norm, (None, 0, 0)))
        return lambda: norms(weights, x, labels)
