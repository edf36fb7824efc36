"""A TensorFlow script that trains with Keras under the strategy that it is told to use.

keras_under_strategy.py WAY FOLDER [EPOCH_OF_DEATH]
"""

import json
import os
import signal
import sys

import numpy as np
import tensorflow as tf

import keras  # isort: skip

way, folder, *death = sys.argv[1:]
if way == "cpus":
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
elif way == "workers":
    cluster = tf.LocalCluster(2)
    strategy = tf.distribute.MirroredStrategy()
elif way == "peers":
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
else:
    strategy = tf.distribute.OneDeviceStrategy("CPU:0")
task = strategy.cluster_resolver.task_id if way == "peers" else 0

rng = np.random.default_rng(0)
x = rng.normal(size=(25, 4)).astype("float32")
y = x[:, :3].argmax(1)


def build():
    layers = keras.layers
    model = keras.Sequential([keras.Input([4]), layers.Dense(5, "tanh"), layers.Dense(3)])
    model.set_weights([rng.normal(size=w.shape) for w in model.weights])
    return model


class Death(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.is_due = task == 1 and [str(epoch)] == death

    def on_train_batch_end(self, batch, logs=None):
        if self.is_due:
            os.kill(os.getpid(), signal.SIGKILL)


def fit():
    with strategy.scope():
        model = build()
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(keras.optimizers.Adam(0.05), loss, metrics=["accuracy"])
    callbacks = [keras.callbacks.BackupAndRestore(f"{folder}/backup"), Death()]
    history = model.fit(x[:24], y[:24], 8, 3, verbose=0, callbacks=callbacks, shuffle=False)
    model.save(f"{folder}/model.keras")
    model.export(f"{folder}/export", verbose=False)
    return {
        "epochs": history.epoch,
        "fit": model.get_weights(),
        "accuracy": [model.evaluate(x, y, batch_size=8, verbose=0)[1]],
        "predictions": [model.predict(x, batch_size=8, verbose=0)],
    }


def custom_loop():
    """The last batch has one example, so some replica has none."""
    with strategy.scope():
        model, optimizer, seen = build(), keras.optimizers.SGD(0.1, 0.9), keras.metrics.Sum()

    def replica(features, labels):
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(features))
            loss = tf.nn.compute_average_loss(losses, global_batch_size=8)
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
        seen.update_state(tf.ones_like(losses))
        return loss

    @tf.function
    def step(batch):
        return strategy.reduce("SUM", strategy.run(replica, batch), None)

    data = strategy.experimental_distribute_dataset(
        tf.data.Dataset.from_tensor_slices((x, y)).batch(8)
    )
    losses = [step(batch).numpy() for _ in range(2) for batch in data]
    tf.train.Checkpoint(kernel=model.weights[0], seen=seen.total).save(f"{folder}/checkpoint")
    return {"loop": model.get_weights(), "losses": losses, "seen": [seen.result().numpy()]}


results = fit() | custom_loop()
flat = {key: np.concatenate(list(map(np.ravel, found))).tolist() for key, found in results.items()}
print("results", json.dumps(flat))
