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
