import json

import pytest

import funcgraph as fg

SLURM = {
    "SLURM_STEP_NODELIST": "n[09-10],r[1,3],z",
    "SLURM_STEP_TASKS_PER_NODE": "2(x2),1(x3)",
    "SLURM_STEP_NUM_TASKS": "7",
    "SLURM_PROCID": "3",
}
CONFIG = {"cluster": {"chief": ["a:1"], "worker": ["b:2"]}, "task": {"type": "worker", "index": 0}}


def described(tf, make):
    resolver = make(tf, tf.distribute.cluster_resolver)
    cluster = resolver.cluster_spec().as_dict()
    return cluster, resolver.task_type, resolver.task_id, resolver.master()


@pytest.mark.parametrize(
    "make",
    [
        lambda tf, x: x.TFConfigClusterResolver(),
        lambda tf, x: x.TFConfigClusterResolver("chief", 0, "grpc"),
        lambda tf, x: x.SimpleClusterResolver(tf.train.ClusterSpec({"ps": ["a:1"]}), "m", "ps", 0),
        lambda tf, x: x.SlurmClusterResolver(gpus_per_node=2, auto_set_gpu=False),
        lambda tf, x: x.SlurmClusterResolver({"worker": 6, "chief": 1}, 1, 2, auto_set_gpu=False),
    ],
)
def test_a_resolver_finds_what_tensorflows_does(tf, monkeypatch, make):
    for name, value in (SLURM | {"TF_CONFIG": json.dumps(CONFIG)}).items():
        monkeypatch.setenv(name, value)
    assert described(fg, make) == described(tf, make)


def test_without_a_cluster_the_multi_worker_strategy_has_one_replica(monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    strategy = fg.distribute.MultiWorkerMirroredStrategy()
    assert (strategy.num_replicas_in_sync, strategy.cluster_resolver.task_type) == (1, None)


def test_a_missing_or_broken_description_is_named(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{")
    monkeypatch.delenv("SLURM_STEP_NODELIST", raising=False)
    with pytest.raises(ValueError, match="TF_CONFIG is not valid JSON"):
        fg.distribute.MultiWorkerMirroredStrategy()
    with pytest.raises(RuntimeError, match=r"SLURM_STEP_.* is not set"):
        fg.distribute.cluster_resolver.SlurmClusterResolver()
