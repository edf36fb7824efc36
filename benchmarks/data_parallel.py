"""A two-process data-parallel step, beside jax.distributed's and TensorFlow's."""

import contextlib
import functools
import json
import os
import socket
import statistics
import subprocess
import sys
import time

import jax
import numpy as np
from isolation import bring_up_loopback, can_isolate, is_isolated, rerun_isolated
from jaxlib import _jax
from timing import report, seconds_per_call
from workloads import data, with_jax, with_tf_api

import funcgraph as fg
from funcgraph.executor.remote.client import stream

SIZES, BATCH_PER_REPLICA, RATE = [784, 512, 512, 10], 128, 1e-3
ROUNDS, STEPS_PER_ROUND = 11, 10


@fg.function
def our_step(weights, x, labels):
    with fg.GradientTape() as tape:
        loss = with_tf_api.Workloads(fg).loss("mlp", weights, x, labels)
    loss, gradients = fg.all_reduce((loss, tape.gradient(loss, weights)), "mean")
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.assign_sub(RATE * gradient)
    return loss


def strategy_peer(tf, rank, addresses):
    config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": rank}}
    os.environ["TF_CONFIG"] = json.dumps(config)
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    with strategy.scope():
        weights = list(map(tf.Variable, data.mlp_weights(SIZES)))
    batch = list(map(tf.constant, data.batch(BATCH_PER_REPLICA, SIZES[0], seed=rank)))

    def replica(x, labels):
        with tf.GradientTape() as tape:
            loss = with_tf_api.Workloads(tf).loss("mlp", weights, x, labels)
        context = tf.distribute.get_replica_context()
        loss, *gradients = context.all_reduce("MEAN", [loss, *tape.gradient(loss, weights)])
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.assign_sub(RATE * gradient)
        return loss

    step = tf.function(lambda x, labels: strategy.run(replica, (x, labels)))
    return lambda: float(step(*batch))


def our_peer(rank, addresses):
    return strategy_peer(fg, rank, addresses)


def tf_peer(rank, addresses):
    if not is_isolated():
        raise SystemExit("TensorFlow's server may only run in a private network namespace.")
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    import tensorflow as tf

    return strategy_peer(tf, rank, addresses)


def jax_peer(rank, addresses):
    # Left alone, JAX has Gloo listen on the machine's own address instead of on loopback.
    make_gloo = _jax.make_gloo_tcp_collectives
    _jax.make_gloo_tcp_collectives = functools.partial(make_gloo, hostname="127.0.0.1")
    jax.distributed.initialize(
        addresses[0],
        2,
        rank,
        cluster_detection_method="deactivate",
        coordinator_bind_address=addresses[0],
    )
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("replica",))
    whole, split = jax.P(), jax.P("replica")

    loss_and_gradients = jax.value_and_grad(functools.partial(with_jax.Workloads().loss, "mlp"))

    @functools.partial(jax.jit, donate_argnums=0)
    @jax.shard_map(mesh=mesh, in_specs=(whole, split, split), out_specs=whole, check_vma=False)
    def step(weights, x, labels):
        loss, gradients = jax.lax.pmean(loss_and_gradients(weights, x, labels), "replica")
        return [w - RATE * g for w, g in zip(weights, gradients, strict=True)], loss

    def place(array, spec):
        return jax.make_array_from_process_local_data(jax.NamedSharding(mesh, spec), array)

    weights = [place(w, whole) for w in data.mlp_weights(SIZES)]
    batch = [place(x, split) for x in data.batch(BATCH_PER_REPLICA, SIZES[0], seed=rank)]

    def run():
        weights[:], loss = step(weights, *batch)
        return float(loss)

    return run


def serve(role, rank, *addresses):
    """Run a round of steps for each line of input."""
    step = globals()[role](int(rank), list(addresses))
    for _ in sys.stdin:
        seconds = seconds_per_call(step, STEPS_PER_ROUND)
        print(f"\n= {seconds} {step()}", flush=True)


@contextlib.contextmanager
def pair_of(role):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    addresses = [f"127.0.0.1:{reserved.getsockname()[1]}" for reserved in sockets]
    for reserved in sockets:
        reserved.close()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, __file__, role]
    pair = [subprocess.Popen([*command, str(rank), *addresses], **pipes) for rank in (0, 1)]

    def one_round():
        for process in pair:
            print(file=process.stdin, flush=True)
        answers = [next(line for line in p.stdout if line[0] == "=").split()[1:] for p in pair]
        return tuple(map(float, answers[0]))

    try:
        yield one_round
    finally:
        for process in pair:
            process.kill()


def client_step(parallel, sizes):
    with parallel:
        weights = list(map(fg.Variable, data.mlp_weights(sizes)))
    shards = [data.batch(BATCH_PER_REPLICA, SIZES[0], seed=rank) for rank in (0, 1)]
    batch = [parallel.pack(parts) for parts in zip(*shards, strict=True)]
    return lambda: float(parallel.unpack(our_step(weights, *batch))[0])


def bytes_per_step(step):
    """All that the client sends and receives."""
    total, pack, deliver = 0, stream.Stream._pack, stream.Stream._deliver

    def counted(message):
        nonlocal total
        total += message.ByteSize()
        return message

    step()
    stream.Stream._pack = lambda self, items: map(counted, pack(self, items))
    stream.Stream._deliver = lambda self, reply, rest: deliver(self, counted(reply), rest)
    seconds_per_call(step, 3)
    stream.Stream._pack, stream.Stream._deliver = pack, deliver
    return total // 3


def main():
    with contextlib.ExitStack() as stack:
        roles = ["our_peer", "jax_peer", *["tf_peer"] * is_isolated()]
        pairs = [stack.enter_context(pair_of(role)) for role in roles]
        stack.enter_context(fg.LocalCluster(2))
        parallel = fg.ParallelDevice(["/job:worker/task:0", "/job:worker/task:1"])
        step, rounds, client_seconds = client_step(parallel, SIZES), [], []

        def driven():
            start = time.process_time()
            seconds = seconds_per_call(step, STEPS_PER_ROUND)
            client_seconds.append((time.process_time() - start) / STEPS_PER_ROUND / 2)
            return seconds, step()

        for _ in range(1 + ROUNDS):
            seconds, losses = zip(*(one_round() for one_round in (driven, *pairs)), strict=True)
            np.testing.assert_allclose(losses, losses[0], rtol=1e-3)
            rounds.append(seconds)
        client, peers, in_jax, *in_tensorflow = zip(*rounds[1:], strict=True)

        def row(way, ours, theirs, peer, limit):
            times = list(zip(ours, theirs, strict=True))
            report(f"Data-parallel step, 2 processes, {way}", times, peer, limit)

        row("peers", peers, in_jax, "jax.distributed", 1.15)
        if in_tensorflow:
            row("peers", peers, *in_tensorflow, "TensorFlow", 1.0)
        else:
            print("TensorFlow's step is left out: it needs Linux's `unshare --net`.")
        row("one client", client, in_jax, "jax.distributed", None)
        each = statistics.median(client_seconds)
        print(f"  Client CPU time per step and worker: {each * 1e6:.0f} us")
        for width in (32, 512, 2048):
            sizes = [784, width, width, 10]
            count = sum(weight.size for weight in data.mlp_weights(sizes))
            traffic = bytes_per_step(client_step(parallel, sizes))
            print(f"  Bytes through the client per step, {count:>9,} weights: {traffic}")


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(*sys.argv[1:])
    elif is_isolated():
        bring_up_loopback()
        main()
    else:
        sys.exit(rerun_isolated(__file__) if can_isolate() else main())
