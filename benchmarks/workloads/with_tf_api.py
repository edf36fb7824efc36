"""The workloads in TensorFlow's API, for TensorFlow and for funcgraph alike."""

import collections
import functools
import itertools
import json
import warnings
from pathlib import Path

import numpy as np
from workloads import data

SCALE = 2.0


class Workloads:
    """Each method sets one up, and returns what does the work once."""

    def __init__(self, tf, jit_compile=None):
        self.tf = tf
        self.function = functools.partial(tf.function, jit_compile=jit_compile)

    def read(self, result):
        return result.numpy() if hasattr(result, "numpy") else result

    def eager_add(self):
        x = self.tf.constant(data.FOUR_FLOATS)
        return lambda: x + x

    def eager_chain(self):
        x = self.tf.constant(data.SIXTEEN_FLOATS.reshape(4, 4))
        return lambda: self.tf.reduce_mean((x * 2.0)[0])

    def eager_step(self):
        weights, x, labels = self._mlp_on([16, 32, 32, 10], 32)
        return functools.partial(self._descend, weights, x, labels, data.RATE)

    def _descend(self, weights, x, labels, rate):
        with self.tf.GradientTape() as tape:
            loss = self.loss("mlp", weights, x, labels)
        for w, g in zip(weights, tape.gradient(loss, weights), strict=True):
            w.assign_sub(rate * g)
        return loss

    def _score(self):
        tf = self.tf
        weights = tf.constant(data.mlp_weights([16, 16])[0])
        return lambda x: tf.reduce_mean(tf.nn.softmax(tf.tanh(tf.matmul(x, weights))), axis=0)

    def _on_unseen_rows(self, score):
        unseen = list(map(self.tf.constant, data.unseen_rows(400)))
        return lambda: score(unseen.pop())

    def eager_unseen(self):
        return self._on_unseen_rows(self._score())

    def traced_unseen(self):
        signature = [self.tf.TensorSpec([None, 16])]
        return self._on_unseen_rows(self.function(self._score(), input_signature=signature))

    def call(self):
        x = self.tf.constant(data.FOUR_FLOATS)
        traced = self.function(lambda x: x * SCALE + 1)  # Reading a global gives it a guard.
        return lambda: traced(x)

    def call_with_dict(self):
        tensors = {name: self.tf.constant(array) for name, array in data.FIFTY_TENSORS.items()}
        traced = self.function(lambda named: sum(named.values()))
        return lambda: traced(tensors)

    def changing_float(self):
        """A training step whose learning rate is an argument."""
        weights, x, labels = self._mlp_on([16, 32, 32, 10], 32)
        warnings.filterwarnings("ignore", ".*was traced again")
        rates = (0.1 * 0.999**count for count in itertools.count())
        step = self.function(lambda x, labels, rate: self._descend(weights, x, labels, rate))
        return lambda: step(x, labels, next(rates))

    def unrolled_stencil(self):
        tf = self.tf
        start = tf.constant(np.random.default_rng(0).random((64, 64), np.float32))

        def diffuse(x):
            for _ in range(24):
                around = sum(tf.roll(x, shift, axis) for shift in (1, -1) for axis in (0, 1))
                x = x + 0.1 * (around - 4 * x)
            return x

        return lambda: self.function(lambda x: diffuse(x))(start)

    def trace(self):
        x = self.tf.constant(data.FOUR_FLOATS)

        def trace_anew():
            traced = self.function(lambda x: data.thousand_ops(x)).get_concrete_function(x)
            return np.array(traced.output_shapes)

        return trace_anew

    def loop(self):
        tf = self.tf
        start = tf.constant(data.SIXTEEN_FLOATS)

        def step(count, x):
            return count + 1, tf.tanh(x * 0.99 + 0.1)

        @self.function
        def iterate(x):
            return tf.while_loop(lambda count, x: count < data.LOOP_STEPS, step, (0, x))[1]

        return lambda: iterate(start)

    def mlp(self, weights, x):
        for kernel, bias in data.pairs(weights):
            x = self.tf.nn.relu(x @ kernel + bias)
        return x @ weights[-2] + weights[-1]

    def cnn(self, weights, x):
        tf = self.tf
        for kernel, bias in data.pairs(weights):
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 2, "SAME"), bias))
        return tf.reshape(x, [x.shape[0], -1]) @ weights[-2] + weights[-1]

    def transformer(self, weights, tokens):
        tf = self.tf

        def normalized(x):
            mean, variance = tf.nn.moments(x, [-1], keepdims=True)
            return (x - mean) * tf.math.rsqrt(variance + 1e-5)

        def heads(x):
            return tf.transpose(tf.reshape(x, [*tokens.shape, data.HEADS, -1]), [0, 2, 1, 3])

        x = tf.gather(weights[0], tokens)
        for mix, merge, widen, narrow in data.blocks(weights):
            query, key, value = map(heads, tf.split(normalized(x) @ mix, 3, axis=-1))
            scores = tf.matmul(query, key, transpose_b=True) * key.shape[-1] ** -0.5
            mixed = tf.transpose(tf.nn.softmax(scores) @ value, [0, 2, 1, 3])
            x += tf.reshape(mixed, x.shape) @ merge
            x += tf.nn.relu(normalized(x) @ widen) @ narrow
        return normalized(x) @ weights[-1]

    def loss(self, model, weights, x, labels):
        logits = getattr(self, model)(weights, x)
        losses = self.tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        return self.tf.reduce_mean(losses)

    def train(self, name):
        tf = self.tf
        model, make = data.TRAINING[name]
        start, batch = make()
        weights = list(map(tf.Variable, start))
        velocities = [tf.Variable(np.zeros_like(array)) for array in start]

        @self.function
        def step(x, labels):
            with tf.GradientTape() as tape:
                loss = self.loss(model, weights, x, labels)
            for w, v, g in zip(weights, velocities, tape.gradient(loss, weights), strict=True):
                v.assign(data.MOMENTUM * v + tf.convert_to_tensor(g))
                w.assign_sub(data.RATE * v)
            return loss

        x, labels = map(tf.constant, batch)
        return lambda: step(x, labels)

    def _mlp_on(self, sizes, *batch):
        """The variables of an MLP, and constants for a batch."""
        weights = list(map(self.tf.Variable, data.mlp_weights(sizes)))
        return weights, *map(self.tf.constant, data.batch(*batch, sizes[0]))

    def jacobian(self):
        weights, x, _ = self._mlp_on([256, 512, 512, 256], 1)

        @self.function
        def jacobian(x):
            with self.tf.GradientTape() as tape:
                tape.watch(x)
                y = self.mlp(weights, x)
            return tape.jacobian(y, x)

        return lambda: jacobian(x)

    def vectorized_map(self):
        weights, x, _ = self._mlp_on([256, 512, 512, 10], 256)

        @self.function
        def mapped(x):
            return self.tf.vectorized_map(lambda row: self.mlp(weights, row[None])[0], x)

        return lambda: mapped(x)

    def _recurrence(self, tape_is):
        tf, (weights, x) = self.tf, data.recurrence()
        weights = tf.Variable(weights)

        def loss(x, steps):
            state = x
            for _ in tf.range(steps):
                state = tf.tanh(state @ weights + x)
            return tf.reduce_sum(state)

        def gradient(loss, x, steps):
            with tf.GradientTape() as tape:
                y = loss(x, steps)
            return tape.gradient(y, weights)

        if tape_is == "eager_tape":
            return functools.partial(gradient, self.function(loss), tf.constant(x))
        traced = self.function(lambda x, steps: gradient(loss, x, steps))
        return functools.partial(traced, tf.constant(x))

    def recurrence(self, tape="traced_tape"):
        return functools.partial(self._recurrence(tape), data.RECURRENCE_STEPS)

    def recurrence_of_any_length(self, tape="traced_tape"):
        gradient = self._recurrence(tape)
        counts = itertools.cycle(map(self.tf.constant, data.CHANGING_STEPS))
        return lambda: gradient(next(counts))

    def gradient_norms(self):
        tf = self.tf
        weights, x, labels = self._mlp_on([64, 128, 128, 10], 128)

        def norm(example):
            with tf.GradientTape() as tape:
                loss = self.loss("mlp", weights, example[0][None], example[1][None])
            return tf.sqrt(sum(tf.reduce_sum(g * g) for g in tape.gradient(loss, weights)))

        norms = self.function(lambda x, labels: tf.vectorized_map(norm, (x, labels)))
        return lambda: norms(x, labels)

    def pipeline(self):
        """One pass. The seed makes both libraries end on the same batch."""
        tf, images = self.tf, np.random.default_rng(0).integers(0, 256, (60_000, 28, 28), np.uint8)
        shuffled = tf.data.Dataset.from_tensor_slices(images).shuffle(10_000, seed=1)
        batches = shuffled.map(lambda image: tf.cast(image, tf.float32) / 255).batch(100)
        return lambda: collections.deque(batches, maxlen=1)[0]

    def infer(self, folder):
        """`folder` holds `model`, `inputs.npz`, and a `case.json` with tags and a signature."""
        case = json.loads(Path(folder, "case.json").read_text())
        path, given = str(Path(folder, "model")), np.load(Path(folder, "inputs.npz")).items()
        arrays = {name: x.astype(object) if x.dtype.kind == "S" else x for name, x in given}
        try:
            self._model = self.tf.saved_model.load(path, tags=case["tags"])
        except (AttributeError, ValueError, self.tf.errors.OpError):
            if not hasattr(self.tf, "compat"):
                raise
            return self._in_a_session(path, case, arrays)
        signature = self._model.signatures[case["signature"]]
        inputs = {name: self.tf.constant(x) for name, x in arrays.items()}
        return lambda: [x.numpy() for _, x in sorted(signature(**inputs).items())]

    def _in_a_session(self, path, case, arrays):
        """For the models that TensorFlow 2's own loader refuses."""
        v1 = self.tf.compat.v1
        with self.tf.Graph().as_default():
            session = v1.Session()
            loaded = v1.saved_model.load(session, case["tags"], path)
        signature = loaded.signature_def[case["signature"]]
        fetches = [x.name for _, x in sorted(signature.outputs.items())]
        feeds = {signature.inputs[name].name: x for name, x in arrays.items()}
        return lambda: session.run(fetches, feeds)
