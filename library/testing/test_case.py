"""The base class of tests, on unittest."""

from __future__ import annotations

import contextlib
import functools
import os
import random
import shutil
import tempfile
import unittest
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from google.protobuf import text_format

from ...graph.device_specs import DeviceSpec
from ...graph.errors import UnimplementedError
from ..random.basic import set_seed
from .array_assertions import ArrayAssertions
from .temporary_files import TemporaryFile, TemporaryFolder
from .values import evaluate

# TensorFlow's, so that a test draws the same numbers from Python and NumPy.
_SEED = 87654321
# absl's own are for Python values only, or need its flags to have been parsed.
_PREFERRED_TO_ABSL = (
    *("assertDictEqual", "assertRaisesWithPredicateMatch"),
    *("create_tempdir", "create_tempfile"),
)


class TestCase(ArrayAssertions):
    """A unittest case with assertions for tensors. Each test starts with the same random seeds."""

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in _PREFERRED_TO_ABSL:  # Its class may come before this one among the bases.
            if str(getattr(getattr(cls, name), "__module__", "")).startswith("absl."):
                setattr(cls, name, getattr(TestCase, name))

    def setUp(self) -> None:
        super().setUp()
        random.seed(_SEED)
        np.random.seed(_SEED)
        set_seed(_SEED)

    def evaluate(self, tensors: Any) -> Any:
        """The same structure, with NumPy's values in place of tensors and variables."""
        return evaluate(tensors)

    def assertDeviceEqual(self, device1: Any, device2: Any, msg: Any = None) -> None:
        """Two names or specs are one name, however they are spelled."""
        a, b = (
            x if isinstance(x, DeviceSpec) else DeviceSpec.from_string(x)
            for x in (device1, device2)
        )
        self._require(a == b, f"The devices {a.to_string()} and {b.to_string()} differ.", msg)

    def assertProtoEquals(
        self,
        expected_message_maybe_ascii: Any,
        validate_message: Any,
        msg: Any = None,
        relative_tolerance: None = None,
    ) -> None:
        """A proto equals another, or the text of another."""
        if relative_tolerance is not None:
            raise UnimplementedError("assertProtoEquals does not support relative_tolerance.")
        expected, kind = expected_message_maybe_ascii, type(validate_message)
        if isinstance(expected, str | bytes):
            expected = text_format.Merge(expected, kind())
        self.assertIsInstance(expected, kind, msg)
        self.assertMultiLineEqual(str(expected), str(validate_message), msg)

    def _new_folder(self) -> Path:
        path = tempfile.mkdtemp(prefix="funcgraph-test-")
        self.addCleanup(shutil.rmtree, path, ignore_errors=True)
        return Path(path)

    @functools.cached_property
    def _temp_dir(self) -> Path:
        return self._new_folder()

    @functools.cached_property
    def _created_files(self) -> TemporaryFolder:
        return TemporaryFolder(self._new_folder())

    def get_temp_dir(self) -> str:
        """A folder for this test alone, the same in each call. It is removed after the test."""
        return str(self._temp_dir)

    def create_tempdir(self, name: str | None = None, cleanup: None = None) -> TemporaryFolder:
        """A new folder, which is removed after the test."""
        _refuse_cleanup(cleanup)
        return self._created_files.mkdir(name)

    def create_tempfile(
        self,
        file_path: str | None = None,
        content: str | bytes | None = None,
        mode: str = "w",
        encoding: str = "utf8",
        errors: str = "strict",
        cleanup: None = None,
    ) -> TemporaryFile:
        """A new file, which is removed after the test."""
        _refuse_cleanup(cleanup)
        return self._created_files.create_file(file_path, content, mode, encoding, errors)

    class _EnterContext:
        def __get__(self, test: Any, kind: Any) -> Callable[..., Any]:
            enter = kind.enterClassContext if test is None else test.enterContext

            def enter_context(manager: Any) -> Any:
                """Enter a manager until the test ends or, on the class, until all its tests do."""
                return enter(manager)

            return enter_context

    enter_context = _EnterContext()

    @contextlib.contextmanager
    def captureWritesToStream(self, stream: IO[str]) -> Iterator[_Captured]:
        """Catch what a `with` block writes to the stream's file, for `contents()` to give."""
        captured = _Captured(self._created_files.create_file())
        stream.flush()
        original = os.dup(stream.fileno())
        with captured.file.open_bytes("w") as file:
            os.dup2(file.fileno(), stream.fileno())
        try:
            yield captured
        finally:
            stream.flush()
            os.dup2(original, stream.fileno())
            os.close(original)

    @contextlib.contextmanager
    def cached_session(
        self, graph: None = None, config: Any = None, use_gpu: bool = True, force_gpu: bool = False
    ) -> Iterator[_EagerSession]:
        """For tests that also ran in graph mode: the block runs eagerly, and `run` evaluates."""
        if graph is not None or config is not None or force_gpu:
            raise UnimplementedError("Sessions, with their graphs and GPUs, are out of scope.")
        yield _EagerSession()

    session = cached_session

    @property
    def test_session(self) -> Any:
        """The former name of `cached_session`. As a method, it would be taken for a test."""
        return self.cached_session


def _refuse_cleanup(cleanup: Any) -> None:
    if cleanup is not None:
        raise UnimplementedError("cleanup is not supported: temporary files are always removed.")


class _Captured:
    def __init__(self, file: TemporaryFile) -> None:
        self.file = file

    def contents(self) -> str:
        return self.file.read_text()


class _EagerSession:
    def run(self, fetches: Any, feed_dict: None = None) -> Any:
        if feed_dict:
            raise UnimplementedError("Placeholders are out of scope, so nothing can be fed.")
        return evaluate(fetches)


def main(argv: Sequence[str] | None = None) -> None:
    """Run the tests of the main module, and exit."""
    unittest.main(argv=None if argv is None else list(argv))
