"""PythonState."""

from __future__ import annotations

import abc

from ...tracing.function.module import Trackable


class PythonState(Trackable, metaclass=abc.ABCMeta):
    """A base class for objects that a checkpoint holds as one string."""

    @abc.abstractmethod
    def serialize(self) -> bytes | str:
        """The string to save."""

    @abc.abstractmethod
    def deserialize(self, string_value: bytes) -> None:
        """Take on the state that was saved."""
