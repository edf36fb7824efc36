"""What the programs share. They run in a child process, where `tensorflow` is either library."""

import functools

import keras
import numpy as np
import tensorflow as tf

CASES = {}


def case(function, name=None, *args):
    """Register a function that returns arrays, numbers and text, in any structure."""
    CASES[f"{function.__module__}/{name or function.__name__}"] = functools.partial(function, *args)
    return function


def start_afresh():
    keras.utils.clear_session(free_memory=False)
    keras.config.set_dtype_policy("float32")
    keras.utils.set_random_seed(1)


def floats(*shape, low=0.1, high=0.9):
    return np.random.uniform(low, high, shape).astype(np.float32)


def ints(*shape, high=3):
    return np.random.randint(0, high, shape).astype(np.int32)


def tensors(structure):
    def convert(x):
        return tf.constant(x) if isinstance(x, np.ndarray) else x

    return keras.tree.map_structure(convert, structure)


def _is_float(x):
    return isinstance(x, tf.Tensor) and x.dtype.is_floating


def with_gradients(function, inputs, weights=lambda: ()):
    """The results, and the gradients of an uneven sum of them for the inputs and the weights."""
    sources = list(filter(_is_float, keras.tree.flatten(inputs)))
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = function(*inputs)
        parts = [tf.reshape(x, [-1]) for x in filter(_is_float, keras.tree.flatten(results))]
        sums = [tf.reduce_sum(x * tf.cos(tf.cast(tf.range(tf.size(x)), x.dtype))) for x in parts]
    sources += weights()
    if not (sums and sources):
        return results, []
    return results, tape.gradient(sums, sources, unconnected_gradients="zero")


def eagerly_and_traced(function, *inputs):
    """`function()` for each way. The traced one is called twice, since the first call differs."""
    traced = tf.function(function)
    return function(*inputs), traced(*inputs), traced(*inputs)


def plain(value):
    """Arrays in lists and dicts, which any process can unpickle."""
    if isinstance(value, dict):
        return {key: plain(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [plain(x) for x in value]
    if isinstance(value, tf.RaggedTensor):
        return {"ragged": plain([value.flat_values, value.nested_row_splits])}
    if isinstance(value, tf.SparseTensor):
        return {"sparse": plain([value.indices, value.values, value.dense_shape])}
    if isinstance(value, tf.IndexedSlices):
        return plain(tf.convert_to_tensor(value))
    return np.asarray(value.numpy() if hasattr(value, "numpy") else value)
