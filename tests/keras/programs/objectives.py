"""Each public loss, metric, optimizer and schedule."""

import inspect

import keras
import numpy as np
import tensorflow as tf
from cases import case, eagerly_and_traced, floats, ints, tensors, with_gradients
from keras import optimizers

BASES = {"Loss", "Metric", "Optimizer", "OptimizerMap", "LearningRateSchedule"}
ARGUMENTS = {
    **dict.fromkeys(["recall", "precision", "specificity", "sensitivity", "decay_rate"], 0.5),
    **dict.fromkeys(["num_classes", "decay_steps", "first_decay_steps"], 3),
    "target_class_ids": [0, 1],
    "fn": keras.losses.mean_absolute_error,
    "initial_learning_rate": 0.1,
    "boundaries": [1, 3],
    "values": [0.3, 0.2, 0.1],
    "inner_optimizer": lambda: optimizers.SGD(0.1),
    "optimizer_map": lambda: optimizers.OptimizerMap(optimizers.SGD(0.1), {"b": optimizers.Adam()}),
}


def made(kind):
    parameters = inspect.signature(kind.__init__).parameters.items()
    given = {
        key: ARGUMENTS[key] for key, x in parameters if x.default is x.empty and key in ARGUMENTS
    }
    return kind(**{key: x() if "optimizer" in key else x for key, x in given.items()})


def truth_and_guess(name):
    labels, guess = ints(6), floats(6, 3)
    if name == "CTC":
        return ints(6, 2, high=2) + 1, floats(6, 5, 3)
    if name in ("IoU", "MeanIoU", "Accuracy"):
        return labels, ints(6)
    if name.startswith("Sparse") or name in ("Circle", "CategoricalGeneralizedCrossEntropy"):
        return labels, guess
    return np.eye(3, dtype=np.float32)[labels], guess


def loss(kind):
    function, (truth, guess) = made(kind), tensors(truth_and_guess(kind.__name__))
    return eagerly_and_traced(lambda x: with_gradients(lambda x: function(truth, x), [x]), guess)


def metric(kind):
    tracker, data = made(kind), tensors(truth_and_guess(kind.__name__))
    data = data[1:] if kind.__name__ in ("Mean", "Sum") else data
    return eagerly_and_traced(tracker, *data), tracker.variables


def descend(optimizer):
    """Steps with a dense gradient and a sparse one."""
    dense, table = keras.Variable(floats(3, 2), name="a"), keras.Variable(floats(4, 2), name="b")

    def step(rows):
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(tf.sin(dense * tf.gather(table, rows)))
        optimizer.apply(tape.gradient(total, [dense, table]), [dense, table])
        return tf.identity(dense), tf.identity(table)

    return eagerly_and_traced(step, tf.constant([0, 3, 1]))


def optimizer(kind):
    return descend(made(kind))


def schedule(kind):
    return descend(optimizers.SGD(made(kind)))


@case
def optimizer_options():
    averaged = {"use_ema": True, "ema_overwrite_frequency": 2, "weight_decay": 0.1}
    return [
        descend(optimizers.Adam(0.1, amsgrad=True, global_clipnorm=0.1, **averaged)),
        descend(optimizers.RMSprop(0.1, momentum=0.5, centered=True, clipvalue=0.3)),
        descend(optimizers.SGD(0.1, 0.9, nesterov=True, gradient_accumulation_steps=2)),
    ]


_MODULES = {loss: keras.losses, metric: keras.metrics, optimizer: optimizers}
for _check, _module in {**_MODULES, schedule: optimizers.schedules}.items():
    for _name, _kind in inspect.getmembers(_module, inspect.isclass):
        if _kind.__name__ == _name and _name not in BASES:
            case(_check, f"{_check.__name__}/{_name}", _kind)
