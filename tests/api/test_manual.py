"""Each page's code runs from top to bottom in an empty folder, and prints what the page shows."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.certificates import self_signed

ROOT = Path(__file__).parents[2]
PAGES = {str(x.relative_to(ROOT)): x for x in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
# A text block straight after code is its output.
OUTPUT = re.compile(r"^```\n\n```text\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}
ON_MANY_MACHINES = "docs/deployment.md"
# `make` would start this suite again, so it only says what it would do.
SHELL = f'make() {{ command make -n -C "{ROOT}" "$@"; }}\n'


def as_python(language, code):
    if language == "python":
        return code
    return f"__import__('subprocess').run(['sh', '-ec', {SHELL + code!r}], check=True)\n"


def programs():
    for name, page in sorted(PAGES.items()):
        blocks = [x for x in BLOCK.findall(page.read_text()) if x[0] not in ("text", "json")]
        if blocks and name != ON_MANY_MACHINES:
            yield pytest.param(page, blocks, id=name)


def run(program, folder):
    (folder / "page.py").write_text(program)
    command = [sys.executable, "page.py"]
    result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def without_comments(text):
    return re.sub(r" *#.*", "", text)


@pytest.mark.parametrize(("page", "blocks"), list(programs()))
@pytest.mark.slow
def test_code_runs(page, blocks, tmp_path):
    assert {language for language, _ in blocks} <= {"python", "sh"}
    output = run("\n".join(as_python(*block) for block in blocks), tmp_path)
    for shown in OUTPUT.findall(page.read_text()):
        assert without_comments(shown) in without_comments(output)


@pytest.mark.slow
def test_deployment_launches_its_script(tmp_path):
    (_, script), launch = BLOCK.findall(PAGES[ON_MANY_MACHINES].read_text())[:2]
    (tmp_path / "train.py").write_text(script)
    assert "[worker 1] Epoch 2/2" in run(as_python(*launch), tmp_path)


def test_deployment_runs_with_loopback_for_its_machines(tmp_path):
    cert, key = self_signed(tmp_path, "cluster")
    (tmp_path / "token").write_text("secret")
    here = {"0.0.0.0": "127.0.0.1", "/secrets/token": "token", "node0.key": key}
    here |= {"node0.pem": cert, "ca.pem": cert, "funcgraph worker": "exec funcgraph worker"}
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        for number, free in enumerate((a, b)):
            here[f"node{number}:2222"] = f"127.0.0.1:{free.getsockname()[1]}"
    text = PAGES[ON_MANY_MACHINES].read_text()
    for shown, used in here.items():
        assert shown in text
        text = text.replace(shown, used)
    (_, worker), (_, client) = BLOCK.findall(text)[2:]
    with contextlib.ExitStack() as stack:
        for task in range(2):
            command = ["sh", "-ec", worker.replace("--task 0", f"--task {task}")]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT))
            stack.callback(process.kill)
        assert run(client, tmp_path) == "[1. 4.]\n"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings}


def test_links_lead_somewhere_and_the_readme_has_every_page():
    for page in PAGES.values():
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", BLOCK.sub("", page.read_text())):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {link}"
    readme = PAGES["README.md"].read_text()
    assert [name for name in PAGES if f"({name})" not in readme] == ["README.md"]
