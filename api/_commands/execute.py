"""`funcgraph exec`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from funcgraph._tensorflow.installation import SITE
from funcgraph.graph.errors import InvalidArgumentError

SUMMARY = "run a Python program, with funcgraph in TensorFlow's place"


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.usage = "funcgraph exec (SCRIPT | -m MODULE | -c CODE) [ARGS...]"
    parser.epilog = "All that follows `exec` is given to Python. The exit code is the program's."


def environment() -> Mapping[str, str]:
    """That of a Python process in which `import tensorflow` gives funcgraph, as in its children."""
    paths = [str(SITE), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


def run(arguments: Sequence[str]) -> NoReturn:
    """Become that process, so that the program's signals, streams and exit are all its own."""
    if not arguments:
        raise InvalidArgumentError("exec needs a script, `-m MODULE` or `-c CODE`.")
    os.execve(sys.executable, [sys.executable, *arguments], environment())
