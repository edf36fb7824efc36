"""MultiWorkerMirroredStrategy, and Keras under each strategy."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import funcgraph as fg
from support import strategy_programs as programs
from support.certificates import self_signed
from support.strategy_peer import resumable
from support.workers import free_addresses

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

SUPPORT = Path(programs.__file__).parent
PEER, KERAS = SUPPORT / "strategy_peer.py", SUPPORT / "keras_under_strategy.py"
FUNCGRAPH = [sys.executable, "-m", "funcgraph"]


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def launch(*program):
    return run(*FUNCGRAPH, "launch", "--workers", 2, *program)


def results_in(output):
    return list(map(json.loads, re.findall(r"results (.*)", output)))


def results_of(finished):
    assert finished.returncode == 0, finished.stderr
    return results_in(finished.stdout)


@contextlib.contextmanager
def chief_and_worker(*arguments):
    """Two peers with no launcher, which would end one soon after the other."""
    cluster = {job: [x] for job, x in zip(("chief", "worker"), free_addresses(2), strict=True)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        peers = []
        for job in cluster:
            config = json.dumps({"cluster": cluster, "task": {"type": job, "index": 0}})
            options["env"] = os.environ | {"TF_CONFIG": config}
            peer = subprocess.Popen([sys.executable, PEER, *arguments], **options)
            peers.append(stack.enter_context(peer))
            stack.callback(peer.kill)
        yield peers


def finish(peer):
    output = peer.communicate()
    return subprocess.CompletedProcess(peer.args, peer.returncode, *output)


def trained_alone():
    return programs.training(fg, fg.distribute.get_strategy(), fg.function)


def assert_a_lost_worker_is_named(folder, fault, first_step):
    with chief_and_worker("resumable", folder, fault) as (chief, worker):
        assert f"first {first_step}\n" in chief.stdout
        if fault == "SIGSTOP":
            # Gloo has been waiting for it, and now comes back to a Python that is shutting down.
            assert "exiting\n" in chief.stdout
            worker.kill()
        ended = finish(chief)
    assert re.search("UnavailableError.*/job:worker/replica:0/task:0", ended.stderr)
    assert ended.returncode == 1, ended.stderr


def test_peers_resume_after_each_loss_share_the_input_and_train_as_one_device(tf, tmp_path):
    for name, lines in {"a": range(7), "b": [7], "c": [8, 9]}.items():
        (tmp_path / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))
    assert_a_lost_worker_is_named(tmp_path / "broken", "SIGKILL", 0)
    assert_a_lost_worker_is_named(tmp_path / "broken", "SIGSTOP", 3)
    with chief_and_worker("everything", tmp_path) as peers:
        (chief,), (worker,) = (results_of(finish(peer)) for peer in peers)

    with fg.EagerContext():
        unbroken = resumable(fg.distribute.get_strategy(), tmp_path / "unbroken")["weight"]
    resumed = {"first": 6, "weight": pytest.approx(unbroken, 1e-5)}
    assert chief["resumed"] == worker["resumed"] == resumed
    assert (chief["rank"], worker["rank"]) == (0, 1)
    np.testing.assert_allclose(
        [*chief["training"], *worker["training"]], [trained_alone()] * 4, 1e-5
    )
    counts = {"by_element": 9, "permuted": 9, "disordered": 17, "by_file": 10, "interleaved": 10}
    for way, count in counts.items():
        assert len(chief[way]) == len(worker[way]) and [] in worker[way]
        used = sorted(x for batch in chief[way] + worker[way] for x in batch)
        assert used == list(range(count)), way
    assert worker["by_file"][0] == worker["interleaved"][0] == [7]
    assert "different orders" in chief["files"] and "different orders" in worker["files"]
    assert chief["total"] == worker["total"] == sum(range(3)) + sum(range(7))
    assert chief["weight"] == worker["weight"] == peers[0].pid
    assert chief["draw"] != worker["draw"]
    assert chief["sums"] == worker["sums"] == [4, 4]
    events = [x for file in (tmp_path / "log").iterdir() for x in read_events(tf, file)]
    assert sum(event.HasField("summary") for event in events) == 2
    assert fg.train.latest_checkpoint(tmp_path / "0") and not list((tmp_path / "1").iterdir())
    assert "different values" in chief["divergence"] and "different values" in worker["divergence"]


def read_events(tf, file):
    return tf.compat.v1.train.summary_iterator(str(file))


def assert_trained_alike(tf, folder, found, expected):
    assert found["seen"] == [50]
    for name in expected.keys() - {"epochs"}:
        np.testing.assert_allclose(found[name], expected[name], 1e-4, 1e-5, err_msg=name)
    assert sorted(os.listdir(folder)) == [
        *("checkpoint", "checkpoint-1.data-00000-of-00001", "checkpoint-1.index"),
        *("export", "model.keras"),
    ]
    kernel, seen = tf.Variable(np.zeros((4, 5), "f")), tf.Variable(0.0)
    tf.train.Checkpoint(kernel=kernel, seen=seen).restore(
        f"{folder}/checkpoint-1"
    ).assert_consumed()
    assert (kernel.numpy().ravel().tolist(), seen.numpy()) == (found["loop"][:20], 50)
    x = np.random.default_rng(0).normal(size=(25, 4)).astype("f")
    for library in (tf, fg):
        loaded = library.saved_model.load(f"{folder}/export")  # TensorFlow's must be kept alive.
        np.testing.assert_allclose(np.ravel(loaded.serve(x)), found["predictions"], 1e-4, 1e-5)


def test_one_script_trains_in_every_way_as_under_tensorflows_strategy(tf, tmp_path):
    (expected,) = results_of(run(sys.executable, KERAS, "tensorflow", tmp_path))
    ways = ["one", "cpus", "workers"]
    runs = results_of(run(*FUNCGRAPH, "exec", KERAS, ",".join(ways), tmp_path))
    found = dict(zip(ways, runs, strict=True))

    # A peer is killed mid-epoch, and the job is started again.
    assert launch(KERAS, "peers", tmp_path, 1).returncode == 128 + 9
    found["peers"], second = results_of(launch(KERAS, "peers", tmp_path))
    assert found["peers"] == second and second["epochs"] == [1, 2]

    on_workers, in_tensorflow = found["workers"].pop("programs"), expected.pop("programs")
    np.testing.assert_allclose(on_workers.pop("training"), in_tensorflow.pop("training"), 1e-5)
    assert on_workers == in_tensorflow
    for way, results in found.items():
        assert_trained_alike(tf, tmp_path / way, results, expected)


# Runs in a namespace that has no way out. It joins one more for each peer to a bridge.
NETWORK = """
set -e
ip link add hub type bridge && ip link set hub up
for task in 0 1 2; do
    mkfifo ready$task
    TF_CONFIG=$(cat config$task) unshare --net sh -ec '
        echo > ready$0; read wired < ready$0
        ip link set lo up; ip addr add 10.0.0.$(($0 + 1))/24 dev wire$0; ip link set wire$0 up
        exec "$@"' $task "$@" > output$task &
    peers="$peers $!"
    read apart < ready$task
    ip link add port$task type veth peer name wire$task netns $!
    ip link set port$task master hub up
    echo > ready$task
done
for peer in $peers; do wait $peer; done
"""


def test_three_peers_train_across_network_namespaces_with_tls_and_a_token(tmp_path):
    # With process ids of their own too, so that none outlives the test.
    private = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
    probe = "ip link add hub type bridge && ip link add one type veth"
    if not (shutil.which("unshare") and run(*private, "sh", "-c", probe).returncode == 0):
        pytest.skip("needs Linux's network namespaces, and `ip`")
    hosts = [f"10.0.0.{task + 1}" for task in range(3)]
    for task in range(3):
        config = {"cluster": {"worker": [f"{host}:2222" for host in hosts]}}
        config["task"] = {"type": "worker", "index": task}
        (tmp_path / f"config{task}").write_text(json.dumps(config))
    certificate, key = self_signed(tmp_path, "peers", hosts)
    secrets = {"TOKEN": "secret", "TLS_CA": certificate, "TLS_CERT": certificate, "TLS_KEY": key}
    environment = os.environ | {f"FUNCGRAPH_{name}": str(x) for name, x in secrets.items()}
    command = [*private, "sh", "-c", NETWORK, "sh", sys.executable, PEER, "secure"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=600)
    found = [results_in((tmp_path / f"output{task}").read_text())[0] for task in range(3)]
    np.testing.assert_allclose(found, [trained_alone()] * 3, rtol=1e-5)
