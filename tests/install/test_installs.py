"""Each way to install, into a new environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = [pytest.mark.install, pytest.mark.timeout(1200)]

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The last commit, so that no stray file can stand in for one that is missing."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "-q", ROOT, folder)
    return folder


@pytest.fixture(scope="module")
def dist(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, clone)
    return folder


def install_and_use(folder, python, *requirements, trains=False):
    programs, home = folder / "venv" / "bin", folder / "my work"
    run(python, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "-q", "--no-compile", *requirements)
    (home / "protos").mkdir(parents=True)
    for name in ("graph.py", "protos/__init__.py"):
        (home / name).write_text("OWNER = 'user'")
    shutil.copy(Path(__file__).with_name("first_steps.py"), home)
    result = run(programs / "python", "first_steps.py", cwd=home)
    assert (result.stdout, result.stderr) == ("done\n", "")
    assert "serving_default" in run(programs / "funcgraph", "show", "model", cwd=home).stdout
    if trains:
        shutil.copy(Path(__file__).with_name("keras_script.py"), home)
        result = run(programs / "funcgraph", "exec", "keras_script.py", cwd=home)
        assert result.stdout.endswith("done\n")
    shutil.rmtree(programs.parent)


def test_wheel_with_the_lowest_versions_allowed(dist, tmp_path):
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [re.sub(r">=([\d.]+)[^;]*", r"==\1", line, count=1) for line in wanted]
    (wheel,) = dist.glob("*.whl")
    install_and_use(tmp_path, sys.executable, f"{wheel}[keras]", *lowest, trains=True)


def test_sdist_on_the_newest_python(dist, tmp_path):
    python = os.environ.get("NEWEST_PYTHON") or sys.executable
    install_and_use(tmp_path, python, *dist.glob("*.tar.gz"))


def test_git_url(clone, tmp_path):
    requirement = f"funcgraph[keras] @ git+file://localhost{clone}"  # An old pip wants a host.
    install_and_use(tmp_path, sys.executable, requirement, trains=True)


def test_wheel_has_every_source_file(clone, dist):
    folders = tomllib.loads((clone / "pyproject.toml").read_text())["tool"]["setuptools"]
    shipped = run(sys.executable, "-m", "zipfile", "-l", *dist.glob("*.whl")).stdout.split()
    for package, folder in folders["package-dir"].items():
        for name in run("git", "ls-files", cwd=clone / folder).stdout.split():
            assert f"{package.replace('.', '/')}/{name}" in shipped
