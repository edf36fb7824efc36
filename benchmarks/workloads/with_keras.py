"""An epoch of `fit`, on whichever backend Keras has been given."""

import keras
import numpy as np
from keras import layers
from workloads import data

BATCH = 32


def _convolutions():
    blocks = [
        [layers.Conv2D(filters, 3, activation="relu"), layers.MaxPooling2D()]
        for filters in (32, 64)
    ]
    return [*blocks[0], layers.BatchNormalization(), *blocks[1], layers.Flatten()]


# For each model: the shape of an example, the steps in an epoch, and what makes its hidden layers.
MODELS = {
    "mlp": ((784,), 300, lambda: [layers.Dense(128, "relu")]),
    "convolutions": ((28, 28, 1), 50, _convolutions),
    "lstm": ((50, 16), 50, lambda: [layers.LSTM(64)]),
}


class Workloads:
    def read(self, result):
        return result

    def fit(self, name):
        shape, steps, hidden = MODELS[name]
        model = keras.Sequential([keras.Input(shape), *hidden(), layers.Dense(10, "softmax")])
        # Each backend has its own random numbers.
        rng = np.random.default_rng(0)
        for kernel in (x for x in model.weights if x.ndim > 1):
            kernel.assign(rng.normal(size=tuple(kernel.shape)).astype(np.float32) * 0.03)
        optimizer = keras.optimizers.Adam(data.RATE)
        model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
        x, y = data.batch(BATCH * steps, *shape)
        return lambda: model.fit(x, y, BATCH, shuffle=False, verbose=0).history["loss"]
