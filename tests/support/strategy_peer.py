"""A peer under MultiWorkerMirroredStrategy. It prints what one of these functions returns."""

import json
import os
import signal
import sys
import time

import funcgraph as fg


def everything(strategy, folder):
    """Training, shards of a dataset, random numbers, and what only the chief writes."""
    from strategy_programs import results_of, training

    data, policies = fg.data.Dataset, fg.data.experimental.AutoShardPolicy
    rank = int(strategy.run(lambda: fg.distribute.get_replica_context().replica_id_in_sync_group))

    def read(dataset, policy=policies.AUTO):
        options = fg.data.Options()
        options.experimental_distribute.auto_shard_policy = policy
        steps = strategy.experimental_distribute_dataset(dataset.with_options(options))
        return [batch.numpy().tolist() for batch in steps]

    def numbers(lines):
        return lines.map(lambda line: fg.strings.to_number(line, fg.int32)).batch(4)

    @fg.function
    def total(steps):
        found = fg.constant(0, fg.int64)
        for batch in steps:
            found += strategy.reduce("SUM", batch, 0)
        return found

    @fg.function
    def logged(x):
        def replica():
            x_sum = fg.distribute.get_replica_context().all_reduce("SUM", x)
            fg.summary.scalar("sum", x_sum, 0)
            return x_sum

        return strategy.reduce("SUM", strategy.run(replica), None)

    def in_own_order():
        return [*range(8), *range(8, 17)[:: -1 if rank else 1]]  # Only later batches differ.

    pattern = f"{folder}/*.txt"
    with strategy.scope():
        weight = fg.Variable(float(os.getpid()))
    fg.train.Checkpoint(weight=weight).save(f"{folder}/{rank}/checkpoint")
    with fg.summary.create_file_writer(f"{folder}/log").as_default():
        sums = [float(logged(fg.constant(1.0))) for _ in range(2)]
    uneven = strategy.distribute_datasets_from_function(
        lambda context: data.range(3 + 4 * context.input_pipeline_id).batch(2)
    )
    found = {
        "rank": rank,
        "training": results_of(fg, strategy, training),
        "by_element": read(data.range(9).shuffle(9).batch(4)),
        "permuted": read(data.range(9).batch(9).map(fg.random.shuffle).rebatch(4)),
        "disordered": read(data.from_generator(in_own_order, fg.int32, []).batch(4)),
        "by_file": read(numbers(fg.data.TextLineDataset(data.list_files(pattern))), policies.FILE),
        "interleaved": read(numbers(data.list_files(pattern).interleave(fg.data.TextLineDataset))),
        "total": int(total(uneven)),
        "sums": sums,
        "weight": float(weight),
        "draw": float(strategy.run(lambda: fg.random.uniform([]))),
    }
    try:
        read(fg.data.TextLineDataset([f"{folder}/{x}.txt" for x in ("ab", "ba")[rank]]).batch(2))
    except fg.errors.InvalidArgumentError as error:
        found["files"] = error.message
    found["resumed"] = resumable(strategy, f"{folder}/broken")
    weight.assign(float(rank))
    try:
        iter(uneven)
    except fg.errors.FailedPreconditionError as error:
        found["divergence"] = error.message
    return found


def resumable(strategy, folder, fault=None):
    """Train to the 12th step. The worker sends itself the signal `fault` at its own 5th."""
    rows = fg.data.Dataset.range(16).shuffle(16, seed=1).repeat().batch(4)
    iterator = iter(strategy.experimental_distribute_dataset(rows))
    with strategy.scope():
        weight, steps = fg.Variable(0.0), fg.Variable(0)
    checkpoint = fg.train.Checkpoint(weight=weight, steps=steps, iterator=iterator)
    manager = fg.train.CheckpointManager(checkpoint, folder, max_to_keep=1)
    manager.restore_or_initialize()

    def replica(x):
        pull = fg.reduce_sum(fg.sin(weight + fg.cast(x, fg.float32)))
        weight.assign_add(0.1 * fg.distribute.get_replica_context().all_reduce("SUM", pull))

    step, first = fg.function(lambda: strategy.run(replica, [next(iterator)])), int(steps)
    print("first", first, flush=True)
    while steps < 12:
        if fault and steps == first + 4 and strategy.cluster_resolver.task_type == "worker":
            os.kill(os.getpid(), signal.Signals[fault])
        step()
        if steps.assign_add(1) % 3 == 0:
            manager.save()
    return {"first": first, "weight": float(weight)}


class SlowExit:
    """While Python shuts down, it asks for the frozen peer to be killed, and waits."""

    def __del__(self, write=os.write, sleep=time.sleep):
        write(1, b"exiting\n")
        sleep(1)


def secure(strategy):
    from strategy_programs import training

    return training(fg, strategy, fg.function)


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    if "SIGSTOP" in arguments:
        sys.slow_exit = SlowExit()
    if name == "secure":
        fg.join_cluster(credentials=fg.Credentials(insecure_collectives=True), timeout=120)
    result = globals()[name](fg.distribute.MultiWorkerMirroredStrategy(), *arguments)
    print("results", json.dumps(result), flush=True)
