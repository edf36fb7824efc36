"""Models of deployed size with random weights, as Keras on TensorFlow exports them.

Run as a script, it writes a case for each into the folder that it is given.
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

WORDS, TOKENS = 30_000, 128


def classifier(application):
    """Its batch norms have random scales and offsets, and the statistics of some random images."""
    model = application(weights=None, classifier_activation=None)
    rng = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(rng.uniform(0.25, 0.75, layer.gamma.shape))
            layer.beta.assign(rng.normal(0.5, 0.2, layer.beta.shape))
    images = rng.uniform(0, 255, (4, 224, 224, 3)).astype(np.float32)
    model(images, training=True)
    return model, images[:1]


def on_tokens(hidden):
    tokens = keras.Input([TOKENS], dtype="int32")
    model = keras.Model(tokens, layers.Dense(10)(hidden(tokens)))
    return model, np.random.default_rng(0).integers(0, WORDS, (1, TOKENS), np.int32)


def encoder(tokens, width=384, heads=12):
    x = layers.Embedding(WORDS, width)(tokens)
    for _ in range(6):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(heads, width // heads)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(4 * width, "gelu")(x)))
    return layers.GlobalAveragePooling1D()(x)


def bilstm(tokens, width=128):
    x = layers.Embedding(WORDS, width)(tokens)
    x = layers.Bidirectional(layers.LSTM(width, return_sequences=True))(x)
    return layers.Bidirectional(layers.LSTM(width))(x)


MODELS = {
    "ResNet-50": lambda: classifier(keras.applications.ResNet50),
    "MobileNetV2": lambda: classifier(keras.applications.MobileNetV2),
    "EfficientNet-B0": lambda: classifier(keras.applications.EfficientNetB0),
    "text encoder": lambda: on_tokens(encoder),
    "BiLSTM": lambda: on_tokens(bilstm),
}


def export(name, case):
    keras.utils.set_random_seed(0)
    model, x = MODELS[name]()
    model(x)
    spec = keras.InputSpec(dtype=x.dtype.name, shape=(None, *x.shape[1:]), name="x")
    model.export(case / "model", input_signature=[spec], verbose=False)
    np.savez(case / "inputs.npz", x=x)
    (case / "case.json").write_text(json.dumps({"tags": ["serve"], "signature": "serving_default"}))


if __name__ == "__main__":
    for name in MODELS:
        export(name, Path(sys.argv[1], name))
