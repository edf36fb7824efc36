"""What tutorials do with Keras."""

import keras
import tensorflow as tf
from cases import case, floats, ints, with_gradients
from keras import layers, losses
from training import fitted


@case
def a_traced_loss_finds_the_logits_behind_an_op():
    def entropies(logits):
        return [
            losses.sparse_categorical_crossentropy(tf.constant([2]), tf.nn.softmax(logits)),
            losses.categorical_crossentropy([[0.0, 0.0, 1.0]], tf.nn.softmax(logits, axis=-1)),
            losses.binary_crossentropy([[0.0, 1.0, 1.0]], tf.sigmoid(logits)),
        ]

    return tf.function(lambda x: with_gradients(entropies, [x]))(tf.constant([[30.0, 0, -30]]))


@case
def a_layer_may_keep_its_last_tensors():
    traces = []

    class Keeper(layers.Layer):
        def call(self, x):
            traces.append(1)
            self.last = x * 2
            self.both = [self.last, x + 1]
            return self.last + self.both[1]

    holder = tf.Module()
    holder.layer = Keeper()
    holder.layer(tf.ones([1]))
    holder.run = tf.function(lambda x: holder.layer(x), input_signature=[tf.TensorSpec([None])])
    results = [holder.run(tf.ones([size])) for size in (1, 2, 3, 2)]
    count = len(traces)
    tf.saved_model.save(holder, "keeper")
    return results, count, tf.saved_model.load("keeper").run(tf.ones([4]))


@case
def mixed_precision():
    keras.config.set_dtype_policy("mixed_float16")
    stack = [keras.Input([4]), layers.Dense(5, "relu"), layers.Dense(3, "softmax", dtype="float32")]
    model = keras.Sequential(stack)
    model.compile("sgd", "sparse_categorical_crossentropy")
    history, _ = fitted(model, floats(8, 4), ints(8), shuffle=False)
    return tf.cast(history["loss"], tf.float16), type(model.optimizer).__name__


@case
def the_older_backend_functions():
    backend = tf.keras.backend
    image, kernel = tf.constant(floats(2, 4, 4, 2)), tf.constant(floats(2, 2, 2, 2))
    frames, lengths = tf.nn.softmax(floats(2, 5, 3) * 4), tf.constant([[5], [4]])
    labels, rows = tf.constant([[0, 1], [1, 0]]), frames[0]

    def cost(frames):
        return backend.ctc_batch_cost(labels, frames, lengths, tf.constant([[2], [1]]))

    def step(x, states):
        return x + states[0], [x + states[0]]

    return [
        tf.function(lambda x: with_gradients(cost, [x]))(frames),
        backend.ctc_decode(frames, [5, 4], greedy=False, top_paths=2),
        backend.conv2d(image, kernel, (2, 1), "same"),
        backend.conv2d_transpose(image, kernel, (2, 8, 8, 2), (2, 2)),
        [backend.pool2d(image, (2, 2), pool_mode=mode) for mode in ("max", "avg")],
        backend.spatial_2d_padding(image),
        backend.switch(tf.constant(False), rows, -rows),
        backend.gather(rows, [3, 1]),
        backend.in_top_k(rows, [0, 1, 2, 0, 1], 1),
        [fold(tf.subtract, rows) for fold in (backend.foldl, backend.foldr)],
        backend.map_fn(tf.square, rows),
        backend.rnn(step, frames, [tf.zeros([2, 3])]),
        tf.function(lambda x: backend.gradients(x * x, [x]))(rows),
    ]
