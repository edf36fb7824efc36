"""`funcgraph launch`."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from funcgraph.cli import main
from support.workers import eventually

LAUNCH = [sys.executable, "-m", "funcgraph", "launch", "--workers", "2"]
REPORT = """
import json, os, sys
print(json.dumps([os.environ["TF_CONFIG"], os.environ["FUNCGRAPH_TOKEN"], sys.argv[1:]]))
print("no newline", end="", file=sys.stderr)
"""
# Each peer has a child, and neither obeys a polite signal. Worker 1 fails once a file appears.
STUBBORN = """
import json, os, signal, subprocess, time
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.SIG_IGN)
print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid)
while not (json.loads(os.environ["TF_CONFIG"])["task"]["index"] and os.path.exists("fail")):
    time.sleep(0.05)
raise SystemExit(7)
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.slow
def test_each_peer_has_its_task_the_arguments_a_label_and_a_fresh_token(tmp_path):
    (tmp_path / "report.py").write_text(REPORT)
    tokens = []
    for program in (["report.py"], ["--", "-m", "report"]):
        command = [*LAUNCH, *program, "--workers", "x"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert sorted(result.stderr.splitlines()) == [f"[worker {i}] no newline" for i in (0, 1)]
        for task, line in enumerate(sorted(result.stdout.splitlines())):
            config, token, arguments = json.loads(line.removeprefix(f"[worker {task}] "))
            assert json.loads(config)["task"] == {"type": "worker", "index": task}
            assert (config.count("127.0.0.1:"), arguments) == (2, ["--workers", "x"])
            tokens.append(token)
    assert tokens[0] == tokens[1] != tokens[2] == tokens[3]


@pytest.mark.slow
@pytest.mark.parametrize(("end", "code"), [("failure", 7), ("SIGINT", 130), ("SIGKILL", -9)])
def test_no_process_is_left_behind(tmp_path, end, code):
    (tmp_path / "stubborn.py").write_text(STUBBORN)

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "preexec_fn": as_in_a_terminal}
    with subprocess.Popen([*LAUNCH, "stubborn.py"], text=True, **options) as launcher:
        lines = launcher.stdout.readline() + launcher.stdout.readline()
        if end == "failure":
            (tmp_path / "fail").touch()
        else:
            launcher.send_signal(signal.Signals[end])
        assert launcher.wait() == code
    pids = re.findall(r" (\d+)(?=\s)", lines)
    assert len(pids) == 4
    eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize("arguments", [["--workers", "0", "x.py"], ["--workers", "2"]])
def test_a_mistake_in_the_arguments_starts_nothing(arguments, capsys):
    assert main(["launch", *arguments]) == 2
    assert "funcgraph: " in capsys.readouterr().err
