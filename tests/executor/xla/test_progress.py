"""A long compilation shows on a terminal, and nowhere else."""

import io
import sys
import threading

import pytest

import funcgraph as fg
from funcgraph.executor.xla import executable, progress


class Stream(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty = lambda: is_terminal
        self.was_flushed = threading.Event()
        self.flush = self.was_flushed.set


def shown_on(stream, monkeypatch, quiet_seconds):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys, "stderr", stream)
    assert fg.function(fg.tanh)(fg.constant(0.0)).numpy() == 0
    return stream.getvalue()


def test_a_terminal_gets_one_line_which_is_then_erased(monkeypatch):
    terminal, compile_strictly = Stream(True), executable.compile_strictly

    def slowly(lowered):
        assert terminal.was_flushed.wait(60)
        return compile_strictly(lowered)

    monkeypatch.setattr(executable, "compile_strictly", slowly)
    _, first, *_, blank, rest = (shown := shown_on(terminal, monkeypatch, 0)).split("\r")
    assert first.startswith("funcgraph: compiling 'tanh'")
    assert len(blank) >= len(first) and not blank.strip() and not rest and "\n" not in shown


@pytest.mark.parametrize(("is_terminal", "quiet_seconds"), [(False, 0), (True, 600)])
def test_a_file_or_a_short_wait_gets_nothing(monkeypatch, is_terminal, quiet_seconds):
    assert shown_on(Stream(is_terminal), monkeypatch, quiet_seconds) == ""
