"""Remote execution beside TensorFlow's.

TensorFlow's server listens on every interface whatever it is told, so all of this runs in a
network namespace of its own, which has loopback and nothing else.
"""

import os
import subprocess
import sys

import numpy as np
from isolation import bring_up_loopback, can_isolate, is_isolated, rerun_isolated
from timing import compare

import funcgraph as fg

WORKER = "/job:worker/replica:0/task:0/device:CPU:0"
TF_CLUSTER = {"worker": ["127.0.0.1:2222"]}
TF_SERVER = f"import tensorflow as tf; tf.distribute.Server({TF_CLUSTER}, 'worker', 0).join()"


def workloads(tf):
    """The same three programs, for either library."""
    affine = tf.function(lambda x: x * 2 + 1)
    big = np.ones(16 << 20, np.float32)
    # Each upload is of a tensor never sent before, since both libraries remember those.
    unsent = [tf.constant(big) for _ in range(12)]
    with tf.device(WORKER):
        x = tf.identity(np.arange(4, dtype=np.float32))

    def call_and_fetch():
        with tf.device(WORKER):
            result = affine(x)
        assert result.numpy()[3] == 7

    def chain():
        with tf.device(WORKER):
            total = x
            for _ in range(1000):
                total = total + x
        assert total.numpy()[1] == 1001

    def upload():
        with tf.device(WORKER):
            last = tf.identity(unsent.pop())[-1]
        assert last.numpy() == 1

    return call_and_fetch, chain, upload


def main():
    bring_up_loopback()
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
    server = subprocess.Popen([sys.executable, "-c", TF_SERVER], stderr=subprocess.DEVNULL)
    try:
        import tensorflow as tf

        tf.config.experimental_connect_to_cluster(tf.train.ClusterSpec(TF_CLUSTER))
        with fg.LocalCluster(1):
            calls, chains, uploads = zip(workloads(fg), workloads(tf), strict=True)
            compare("Remote call and fetch", *calls, "TensorFlow", 0.5, calls=50)
            compare("Chain of 1,000 small remote ops", *chains, "TensorFlow", 0.2, rounds=9)
            compare("Upload of 64 MiB", *uploads, "TensorFlow", 0.5, rounds=9)
    finally:
        server.kill()
    os._exit(0)  # TensorFlow would wait for the server that has just gone.


if __name__ == "__main__":
    if is_isolated():
        main()
    elif can_isolate():
        sys.exit(rerun_isolated(__file__))
    else:
        print("The remote benchmarks are left out: they need Linux's `unshare --net`.")
