"""A TensorFlow script that trains with Keras under each strategy that it is told to use.

keras_under_strategy.py WAY,... FOLDER [EPOCH_OF_DEATH]
"""

import contextlib
import json
import os
import signal
import sys

import numpy as np
import tensorflow as tf
from strategy_programs import all_results

import keras  # isort: skip

ways, root, *death = sys.argv[1:]
if ways != "peers":
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
STRATEGIES = {
    "one": lambda: tf.distribute.OneDeviceStrategy("CPU:0"),
    "workers": tf.distribute.MirroredStrategy,
    "peers": tf.distribute.MultiWorkerMirroredStrategy,
} | dict.fromkeys(
    ["cpus", "tensorflow"], lambda: tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
)

x = np.random.default_rng(0).normal(size=(25, 4)).astype("float32")
y = x[:, :3].argmax(1)


def build():
    layers = keras.layers
    model = keras.Sequential([keras.Input([4]), layers.Dense(5, "tanh"), layers.Dense(3)])
    model.set_weights([rng.normal(size=w.shape) for w in model.weights])
    return model


class Death(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.is_due = [str(epoch)] == death and strategy.cluster_resolver.task_id == 1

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


for way in ways.split(","):
    with tf.LocalCluster(2) if way == "workers" else contextlib.nullcontext():
        strategy, folder, rng = STRATEGIES[way](), f"{root}/{way}", np.random.default_rng(1)
        found = (fit() | custom_loop()).items()
        results = {key: np.concatenate(list(map(np.ravel, x))).tolist() for key, x in found}
        if way in ("workers", "tensorflow"):
            results["programs"] = all_results(tf, strategy)
    print("results", json.dumps(results))
