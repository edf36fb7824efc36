"""Each public layer, in training, with the gradients for its inputs and weights."""

import inspect
import re

import keras
import numpy as np
from cases import case, eagerly_and_traced, floats, ints, tensors, with_gradients
from keras import layers
from training import TEXT

# Bases, wrappers of other frameworks, and those that other cases cover.
LEFT_OUT = {"Layer", "InputLayer", "InputSpec", "Wrapper", "TFSMLayer", "StackedRNNCells"}
LEFT_OUT |= {"FlaxLayer", "JaxLayer", "TorchModuleWrapper", "MaxNumBoundingBoxes"}
# These only chain other layers, and unroll a histogram into tens of thousands of ops.
LEFT_OUT |= {"AugMix", "RandAugment"}
ARGUMENTS = {
    **dict.fromkeys(["filters", "kernel_size", "pool_size", "output_size", "units", "n"], 2),
    **dict.fromkeys(["head_dim", "num_heads", "key_dim", "num_query_heads", "axes"], 2),
    **dict.fromkeys(["height", "width", "input_dim", "output_dim", "num_bins"], 3),
    **dict.fromkeys(["rate", "stddev", "factor", "height_factor", "width_factor", "scale"], 0.3),
    "activation": "gelu",
    "dims": (2, 1),
    "target_shape": (-1,),
    "num_key_value_heads": 1,
    "equation": "abc,cd->abd",
    "output_shape": (None, 2),
    "function": keras.ops.sin,
}
OPTIONS = {
    "Bidirectional": lambda: {"layer": layers.SimpleRNN(2)},
    "CategoryEncoding": lambda: {"num_tokens": 3, "output_mode": "count"},
    "ContrastLimitedAdaptiveHistogramEqualization": lambda: {"tile_grid_size": (2, 2)},
    "Discretization": lambda: {"num_bins": 3},
    "Equalization": lambda: {"bins": 4},
    "GroupNormalization": lambda: {"groups": 2},
    "MelSpectrogram": lambda: {"fft_length": 8, "sequence_stride": 4, "num_mel_bins": 3},
    "Pipeline": lambda: {"layers": [layers.Rescaling(2.0), layers.Dense(2)]},
    "RandomPosterization": lambda: {"factor": 4},
    "RNN": lambda: {"cell": [layers.LSTMCell(2), layers.GRUCell(2)]},
    "SpectralNormalization": lambda: {"layer": layers.Dense(2)},
    "STFTSpectrogram": lambda: {"frame_length": 4, "fft_length": 4},
    "TextVectorization": lambda: {"output_mode": "tf_idf", "ngrams": 2},
    "TimeDistributed": lambda: {"layer": layers.Dense(2)},
}
MERGES = {"Add", "Average", "Concatenate", "Dot", "Maximum", "Minimum", "Multiply", "Subtract"}
MERGES |= {"Attention", "AdditiveAttention"}
OF_INTEGERS = {"CategoryEncoding", "Embedding", "Hashing", "IntegerLookup", "ReversibleEmbedding"}


def inputs_for(name, layer):
    if name in MERGES:
        return [[floats(2, 3, 4), floats(2, 3, 4)]]
    if name.endswith("Attention"):
        return [floats(2, 3, 4), floats(2, 5, 4)]
    if name.endswith("Cell"):
        return [floats(2, 4), layer.get_initial_state(2)]
    if name == "RepeatVector":
        return [floats(2, 4)]
    if name in OF_INTEGERS:
        return [ints(2, 4)]
    if name == "HashedCrossing":
        return [(ints(4), ints(4))]
    if name in ("StringLookup", "TextVectorization"):
        return [np.array(TEXT)]
    if name.endswith("Spectrogram"):
        return [floats(2, 16) if name.startswith("Mel") else floats(2, 16, 1)]
    if rank := re.search(r"(\d)D", name):
        return [floats(2, *[4] * (int(rank[1]) + ("LSTM" in name)), 2)]
    if "image_preprocessing" in type(layer).__module__:
        return [floats(4, 6, 6, 3, high=255)]
    return [floats(2, 3, 4, low=-1)]


def check(name, kind):
    parameters = inspect.signature(kind.__init__).parameters
    required = [key for key, x in parameters.items() if x.default is x.empty and key in ARGUMENTS]
    layer = kind(**{key: ARGUMENTS[key] for key in required} | OPTIONS.get(name, dict)())
    inputs = tensors(inputs_for(name, layer))
    if hasattr(layer, "adapt"):
        layer.adapt(*inputs)

    def call(*inputs):
        return layer(*inputs, training=True)

    def step(*inputs):
        return with_gradients(call, inputs, lambda: layer.trainable_weights)

    return eagerly_and_traced(step, *inputs), layer.get_weights()


for _name, _kind in inspect.getmembers(layers, inspect.isclass):
    if _kind.__name__ == _name and _name not in LEFT_OUT:
        case(check, _name, _name, _kind)
