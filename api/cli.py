"""The `funcgraph` command."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

import funcgraph
from funcgraph._commands import dump, execute, launch, run, show, worker
from funcgraph._commands.terminal import printable
from funcgraph.graph.errors import OpError, UnavailableError, UnimplementedError

_COMMANDS = {
    "exec": execute,
    "launch": launch,
    "show": show,
    "run": run,
    "dump": dump,
    "worker": worker,
}

# The last two are what a shell reports for a program that SIGINT or SIGPIPE has ended.
UNREACHABLE, MISTAKE, UNSUPPORTED, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141
_CODE_OF_ERROR: dict[type, int] = {UnavailableError: UNREACHABLE, UnimplementedError: UNSUPPORTED}
_EXIT_CODES = (
    "Exit codes: 1 if a worker cannot be reached or cannot listen; 2 for a mistake in the "
    "arguments, files or inputs; 3 for an op or feature that is not supported; 130 after Ctrl-C; "
    "141 if stdout was closed early."
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    parser = argparse.ArgumentParser(prog="funcgraph", epilog=_EXIT_CODES, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=funcgraph.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        summary = command.SUMMARY
        command.add_flags(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    argv = sys.argv[1:] if argv is None else argv
    # What follows `exec` is Python's to parse.
    is_exec = list(argv[:1]) == ["exec"] and list(argv[1:2]) not in (["-h"], ["--help"])
    arguments = parser.parse_args(argv[:1] if is_exec else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if is_exec:
            execute.run(argv[1:])
        arguments.run(arguments)
        sys.stdout.flush()
    except OpError as error:
        return _report(str(error), _CODE_OF_ERROR.get(type(error), MISTAKE))
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        _abandon_stdout()
        return PIPE_CLOSED if isinstance(error, BrokenPipeError) else _report(str(error), MISTAKE)
    return 0


def _report(message: str, code: int) -> int:
    print(f"funcgraph: {printable(message)}", file=sys.stderr)
    return code


def _abandon_stdout() -> None:
    """Python flushes it once more on exit, which would fail again, with a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
