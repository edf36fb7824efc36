"""Usage: run.py OUTPUT PATTERN... Runs the cases that match, and pickles what each gave."""

import fnmatch
import importlib
import pickle
import sys
import traceback
from pathlib import Path

import cases


def outcome(function):
    """A str is a failure."""
    cases.start_afresh()
    try:
        return cases.plain(function())
    except Exception:
        return traceback.format_exc()


if __name__ == "__main__":
    output, *patterns = sys.argv[1:]
    for pattern in patterns:
        importlib.import_module(pattern.partition("/")[0])
    names = dict.fromkeys(name for x in patterns for name in fnmatch.filter(cases.CASES, x))
    Path(output).write_bytes(pickle.dumps({name: outcome(cases.CASES[name]) for name in names}))
