import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *arguments, launcher=()):
    command = [sys.executable, *launcher, EXAMPLES / name, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
def test_digits_are_learnt_locally_and_on_a_worker():
    output = run("digits.py")
    local, remote = map(float, re.findall(r"test accuracy ([\d.]+)%", output)[-2:])
    assert min(local, remote) > 95
    assert "def train_step(" in output
    assert "are on /job:worker/replica:0/task:0" in output


@pytest.mark.slow
def test_parameter_server_survives_the_loss_of_a_worker():
    output = run("parameter_server.py")
    assert "Replacing task 2" in output
    assert float(output.split()[-1]) < 1e-3


@pytest.mark.slow
def test_keras_program_trains_logs_resumes_and_runs_on_a_worker(tmp_path):
    launcher = "-m", "funcgraph", "exec"
    first, second = (run("keras_digits.py", tmp_path, launcher=launcher) for _ in range(2))
    assert ("Resuming" in first, "Resuming after epoch 5" in second) == (False, True)
    assert "Epoch 10/10" in second
    assert float(re.findall(r"accuracy ([\d.]+)%, computed on /job:worker", second)[0]) > 95
    assert list(tmp_path.glob("logs/train/events.*"))


def test_logging_device_sees_everything():
    assert run("logging_device.py").splitlines() == [
        "arrived: float32[2, 2]",
        "ran: MatMul",
        "ran: Const",
        "ran: Sum",
        "left: float32[]",
        "54.0",
    ]


@pytest.mark.slow
def test_both_ways_of_data_parallel_training_match_one_device():
    differences = re.findall(r"identical: True; .* device: (\S+)", run("data_parallel.py"))
    assert len(differences) == 2
    assert max(map(float, differences)) < 1e-5
