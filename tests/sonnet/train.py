"""Trains a small Sonnet model, on whatever `tensorflow` is.

`train.py RESULTS [FOLDER [OTHER]]` pickles its numbers. It saves a checkpoint and a SavedModel in
FOLDER, and predicts with those that another run left in OTHER.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import sonnet as snt
import tensorflow as tf

TOKENS = np.random.default_rng(0).integers(5, size=(3, 4))  # By time, and then by example.


class Tagger(snt.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm = snt.Embed(5, 2), snt.LSTM(2)
        self.norm, self.head = snt.BatchNorm(True, True), snt.nets.MLP([3, 1], activation=tf.tanh)

    def __call__(self, tokens, is_training=False):
        first = self.lstm.initial_state(tokens.shape[1])
        states, _ = snt.dynamic_unroll(self.lstm, self.embed(tokens), first)
        return self.head(self.norm(states[-1], is_training))

    @tf.function(input_signature=[tf.TensorSpec(TOKENS.shape, tf.int64)])
    def serve(self, tokens):
        return self(tokens)


def train(folder=None, other=None):
    tf.random.set_seed(1)
    model, optimizer = Tagger(), snt.optimizers.Momentum(0.01, 0.9)
    model(tf.constant(TOKENS), is_training=True)

    @tf.function
    def step(tokens):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(tokens, is_training=True) - [[0], [1], [1], [0]]) ** 2)
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply(gradients, model.trainable_variables)
        return loss

    losses = [step(tf.constant(TOKENS)).numpy() for _ in range(5)]
    if folder is not None:
        tf.train.Checkpoint(model=model).write(str(folder / "checkpoint"))
        tf.saved_model.save(model, str(folder / "export"))
    return {
        "traces": step.experimental_get_tracing_count(),
        "names": [variable.name for variable in model.variables + optimizer.variables],
        "numbers": [losses, [variable.numpy() for variable in model.variables]],
        "prediction": model(tf.constant(TOKENS)).numpy(),
        "restored": other and predictions(other),
    }


def predictions(folder):
    model = Tagger()
    tf.train.Checkpoint(model=model).read(str(folder / "checkpoint"))
    exported = tf.saved_model.load(str(folder / "export"))
    return [predict(tf.constant(TOKENS)).numpy() for predict in (model, exported.serve)]


if __name__ == "__main__":
    results, *folders = map(Path, sys.argv[1:])
    results.write_bytes(pickle.dumps(train(*folders)))
