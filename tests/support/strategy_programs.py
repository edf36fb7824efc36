"""Programs for either library, on two replicas."""

import json

import numpy as np


def _plain(tf, strategy, value):
    parts = strategy.experimental_local_results(value)
    return tf.nest.map_structure(lambda x: np.asarray(x).tolist(), parts)


def _rank(tf):
    return tf.distribute.get_replica_context().replica_id_in_sync_group


def collectives(tf, strategy, wrap):
    rows = strategy.experimental_distribute_values_from_function(
        lambda context: tf.fill([context.replica_id_in_sync_group + 1, 2], 3.0)
    )

    def replica(x, scale):
        context, own = tf.distribute.get_replica_context(), tf.cast(_rank(tf), tf.float32) + 1
        with tf.GradientTape() as tape:
            tape.watch(own)
            total = context.all_reduce("SUM", own * own)
        return {
            "total": total,
            "gradient": tape.gradient(total, own),
            "mean": context.all_reduce(tf.distribute.ReduceOp.MEAN, [own, own * scale]),
            "gathered": context.all_gather(tf.transpose(x * own), 1),
            "loss": tf.nn.compute_average_loss(tf.stack([own, own])),
            "penalty": tf.nn.scale_regularization_loss(own),
            "rows": x * own,
        }

    @wrap
    def step(x):
        found = strategy.run(replica, (x,), {"scale": 4.0})
        return found, [
            strategy.reduce("SUM", found["loss"], None),
            strategy.reduce("MEAN", found["rows"], 0),
            strategy.gather(found["rows"], 0),
        ]

    return [_plain(tf, strategy, x) for x in step(rows)]


def variables(tf, strategy, wrap):
    how, on_read = tf.VariableAggregation, tf.VariableSynchronization.ON_READ
    kinds = [how.SUM, how.MEAN, how.ONLY_FIRST_REPLICA]
    with strategy.scope():
        mirrored = [tf.Variable(1.0, aggregation=kind) for kind in [*kinds, how.NONE]]
        local = [tf.Variable(1.0, synchronization=on_read, aggregation=kind) for kind in kinds]

    def replica():
        for variable in mirrored + local:
            variable.assign_add(tf.cast(_rank(tf), tf.float32) + 2)
        return [tf.identity(x) for x in mirrored + local]

    @wrap
    def step():
        inside = strategy.run(replica)
        outside = [tf.identity(x) for x in mirrored + local]
        for variable in mirrored + local:
            variable.assign(8.0)
        return inside, outside

    seen = [_plain(tf, strategy, x) for _ in range(2) for x in step()]
    return seen, [[x.numpy() for x in v.values] for v in mirrored + local], mirrored[0].name


def merging(tf, strategy, wrap):
    with strategy.scope():
        weight = tf.Variable([1.0, 2.0])

    def merge(strategy, step):
        total = strategy.extended.reduce_to("SUM", step, weight)
        strategy.extended.update(weight, lambda copy, by: copy.assign_sub(by), args=(total,))
        return sum(strategy.experimental_local_results(step))

    def replica():
        step = weight * tf.cast(_rank(tf) + 1, tf.float32)
        return tf.distribute.get_replica_context().merge_call(merge, (step,)) + weight

    return _plain(tf, strategy, wrap(lambda: strategy.run(replica))())


def generator(tf, strategy, wrap):
    with strategy.scope():
        source = tf.random.Generator.from_seed(1)

    def draw():
        return source.uniform([2], maxval=1000, dtype=tf.int32)

    step = wrap(lambda: (strategy.run(draw), draw()))
    return [_plain(tf, strategy, x) for _ in range(2) for x in step()]


def batches(tf, strategy, wrap):
    numbers = tf.data.Dataset.range(11).map(lambda x: {"x": x, "pair": (x, [x, -x])})
    datasets = [
        strategy.experimental_distribute_dataset(x)
        for x in (
            numbers.batch(4),
            numbers.batch(5),
            numbers.batch(4, drop_remainder=True),
            numbers.batch(3, drop_remainder=True),
            numbers.batch(3).repeat(2),
        )
    ]
    datasets.append(
        strategy.distribute_datasets_from_function(
            lambda context: numbers.batch(context.get_per_replica_batch_size(10))
        )
    )

    def sum_of(batch):
        return strategy.reduce("SUM", strategy.run(lambda x: x["x"], (batch,)), 0)

    @wrap
    def total(dataset):
        found = tf.constant(0, tf.int64)
        for batch in dataset:
            found += sum_of(batch)
        return found

    step, iterator = wrap(lambda iterator: sum_of(next(iterator))), iter(datasets[0])
    sums = [int(x) for x in (step(iterator), step(iterator), total(datasets[1]))]
    return sums, [[_plain(tf, strategy, batch) for batch in x] for x in datasets]


def training(tf, strategy, wrap):
    """The last batch has one example. An embedding has sparse gradients."""
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(9, 3)).astype("f"), rng.integers(5, size=9), np.arange(9, dtype="f")
    dataset = strategy.experimental_distribute_dataset(
        tf.data.Dataset.from_tensor_slices(columns).batch(4)
    )
    with strategy.scope():
        weights = [tf.Variable(rng.normal(size=size).astype("f")) for size in (3, 5)]

    def replica(x, ids, y):
        with tf.GradientTape() as tape:
            guess = tf.reduce_sum(x * weights[0], 1) + tf.gather(weights[1], ids)
            loss = tf.nn.compute_average_loss((guess - y) ** 2, global_batch_size=4)
        context = tf.distribute.get_replica_context()
        dense, sparse = context.all_reduce("SUM", tape.gradient(loss, weights))
        weights[0].assign_sub(0.1 * dense)
        weights[1].scatter_sub(tf.IndexedSlices(0.1 * sparse.values, sparse.indices))
        return loss

    step = wrap(lambda batch: strategy.reduce("SUM", strategy.run(replica, batch), None))
    losses = [float(step(batch)) for _ in range(2) for batch in dataset]
    return [*losses, *weights[0].numpy().tolist(), *weights[1].numpy().tolist()]


EXACT = [collectives, variables, merging, generator, batches]


def results_of(tf, strategy, program):
    """Eagerly and traced, in a form that JSON keeps."""
    found = [program(tf, strategy, wrap) for wrap in (lambda f: f, tf.function)]
    return json.loads(json.dumps(found, default=float))


def all_results(tf, strategy):
    return {x.__name__: results_of(tf, strategy, x) for x in [*EXACT, training]}


if __name__ == "__main__":
    # TensorFlow's logical CPUs must be set up before it has made a tensor.
    import tensorflow as tf

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    print(json.dumps(all_results(tf, mirrored)))
