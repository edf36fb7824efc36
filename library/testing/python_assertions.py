"""Assertions about containers, strings and errors, which TensorFlow's tests take from absl."""

from __future__ import annotations

import contextlib
import json
import re
import unittest
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Sized
from typing import Any, NoReturn

from ...graph.errors import InvalidArgumentError, OpError

Errors = type[BaseException] | tuple[type[BaseException], ...]


class Assertions(unittest.TestCase):
    """Each fails with its own message, and then the caller's `msg`."""

    # Python 3.12 has dropped this name.
    assertRaisesRegexp = unittest.TestCase.assertRaisesRegex

    def fail(self, msg: Any = None, user_msg: Any = None) -> NoReturn:
        """Fail at once."""
        raise self.failureException(msg if user_msg is None else f"{msg} : {user_msg}")

    def _require(self, holds: Any, complaint: str, msg: Any = None) -> None:
        if not holds:
            self.fail(complaint, msg)

    def _length_of(self, container: Any, msg: Any) -> int:
        self._require(isinstance(container, Sized), f"{container!r} has no length.", msg)
        return len(container)

    def assertLen(self, container: Any, expected_len: int, msg: Any = None) -> None:
        """It has this length."""
        length = self._length_of(container, msg)
        complaint = f"{container!r} has length {length}, not {expected_len}."
        self._require(length == expected_len, complaint, msg)

    def assertEmpty(self, container: Any, msg: Any = None) -> None:
        """It has length 0."""
        self.assertLen(container, 0, msg)

    def assertNotEmpty(self, container: Any, msg: Any = None) -> None:
        """It has a length, which is not 0."""
        self._require(self._length_of(container, msg), f"{container!r} is empty.", msg)

    def assertBetween(self, value: Any, minv: Any, maxv: Any, msg: Any = None) -> None:
        """`minv <= value <= maxv`."""
        self._require(minv <= value <= maxv, f"{value!r} is not from {minv!r} to {maxv!r}.", msg)

    def assertStartsWith(self, actual: Any, expected_start: Any, msg: Any = None) -> None:
        """The string has this prefix."""
        complaint = f"{actual!r} does not start with {expected_start!r}."
        self._require(actual.startswith(expected_start), complaint, msg)

    def assertNotStartsWith(self, actual: Any, unexpected_start: Any, msg: Any = None) -> None:
        """The string lacks this prefix."""
        complaint = f"{actual!r} starts with {unexpected_start!r}."
        self._require(not actual.startswith(unexpected_start), complaint, msg)

    def assertEndsWith(self, actual: Any, expected_end: Any, msg: Any = None) -> None:
        """The string has this suffix."""
        complaint = f"{actual!r} does not end with {expected_end!r}."
        self._require(actual.endswith(expected_end), complaint, msg)

    def assertNotEndsWith(self, actual: Any, unexpected_end: Any, msg: Any = None) -> None:
        """The string lacks this suffix."""
        complaint = f"{actual!r} ends with {unexpected_end!r}."
        self._require(not actual.endswith(unexpected_end), complaint, msg)

    def assertRegexMatch(
        self, actual_str: Any, regexes: Sequence[Any], message: Any = None
    ) -> None:
        """One of the regular expressions is found in the string."""
        self._require(not isinstance(regexes, str | bytes), "regexes must be a list.", message)
        text, *patterns = (x.decode() if type(x) is bytes else x for x in (actual_str, *regexes))
        is_found = any(re.search(pattern, text, re.MULTILINE) for pattern in patterns)
        self._require(is_found, f"{text!r} matches none of {patterns}.", message)

    def assertContainsInOrder(self, strings: Iterable[Any], target: Any, msg: Any = None) -> None:
        """The strings are found in the target, in this order."""
        text, position = str(target), 0
        for string in [strings] if isinstance(strings, str) else strings:
            position = text.find(str(string), position)
            self._require(position >= 0, f"{text!r} lacks {string!r} in its turn.", msg)

    def assertMultiLineEqual(self, first: str, second: str, msg: Any = None, **kwargs: Any) -> None:
        """unittest's. `line_limit` is accepted, and `maxDiff` is what shortens the message."""
        if unknown := kwargs.keys() - {"line_limit"}:
            raise TypeError(f"assertMultiLineEqual has no argument {min(unknown)!r}.")
        super().assertMultiLineEqual(first, second, msg)

    def assertItemsEqual(self, first: Any, second: Any, msg: Any = None) -> None:
        """The former name of `assertCountEqual`."""
        self.assertCountEqual(first, second, msg)

    def assertSameElements(self, expected_seq: Any, actual_seq: Any, msg: Any = None) -> None:
        """The same elements, in any order and however often."""
        is_text = any(isinstance(x, str | bytes) for x in (expected_seq, actual_seq))
        self._require(not is_text, "assertSameElements takes collections, not strings.", msg)
        expected, actual = list(expected_seq), list(actual_seq)
        missing = [x for x in expected if x not in actual]
        extra = [x for x in actual if x not in expected]
        self._require(not missing + extra, f"Missing: {missing}. Unexpected: {extra}.", msg)

    def assertContainsSubset(
        self, expected_subset: Iterable[Any], actual_set: Iterable[Any], msg: Any = None
    ) -> None:
        """Each expected element is there."""
        missing = set(expected_subset) - set(actual_set)
        self._require(not missing, f"{actual_set!r} lacks {missing}.", msg)

    def assertNoCommonElements(
        self, expected_seq: Iterable[Any], actual_seq: Iterable[Any], msg: Any = None
    ) -> None:
        """No element is in both."""
        common = set(expected_seq) & set(actual_seq)
        self._require(not common, f"Both have {common}.", msg)

    def assertContainsSubsequence(
        self, container: Iterable[Any], subsequence: Iterable[Any], msg: Any = None
    ) -> None:
        """These elements are there in this order, perhaps with others between them."""
        rest = iter(container)
        for element in subsequence:
            self._require(element in rest, f"{container!r} lacks {element!r} in its turn.", msg)

    def assertContainsExactSubsequence(
        self, container: Iterable[Any], subsequence: Iterable[Any], msg: Any = None
    ) -> None:
        """These elements are there side by side."""
        whole, part = list(container), list(subsequence)
        is_found = any(whole[i : i + len(part)] == part for i in range(len(whole) + 1))
        self._require(is_found, f"{whole} does not have {part} in one piece.", msg)

    def assertSequenceStartsWith(
        self, prefix: Sequence[Any], whole: Sequence[Any], msg: Any = None
    ) -> None:
        """The sequence has this prefix. Only an empty one has an empty prefix."""
        holds = list(whole)[: len(prefix) or None] == list(prefix)
        self._require(holds, f"{whole!r} does not start with {prefix!r}.", msg)

    def assertSequenceAlmostEqual(
        self,
        expected_seq: Collection[Any],
        actual_seq: Collection[Any],
        places: int | None = None,
        msg: Any = None,
        delta: Any = None,
    ) -> None:
        """`assertAlmostEqual`, element by element."""
        self.assertLen(actual_seq, len(expected_seq), msg)
        for expected, actual in zip(expected_seq, actual_seq, strict=True):
            self.assertAlmostEqual(expected, actual, places, msg, delta)

    def assertJsonEqual(self, first: str, second: str, msg: Any = None) -> None:
        """Two JSON texts stand for equal values."""
        a, b = json.loads(first), json.loads(second)
        self._require(a == b, f"{a!r} != {b!r}", msg)

    @contextlib.contextmanager
    def assertRaisesWithPredicateMatch(
        self, exception_type: Errors, expected_err_re_or_predicate: Any
    ) -> Iterator[None]:
        """A `with` block raises an error that passes a test, or has a regular expression in it."""
        expected = expected_err_re_or_predicate
        try:
            yield
        except Exception as error:
            holds = isinstance(error, exception_type) and (
                expected(error) if callable(expected) else re.search(expected, str(error))
            )
            self._require(holds, f"Expected {exception_type} with {expected!r}, but got {error!r}.")
        else:
            self.fail(f"{exception_type} was not raised.")

    def assertRaisesWithLiteralMatch(
        self,
        expected_exception: Errors,
        expected_exception_message: str,
        callable_obj: Callable[..., Any] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """A call, or else a `with` block, raises an error with just this message."""
        whole = rf"\A{re.escape(expected_exception_message)}\Z"
        call: Any = () if callable_obj is None else (callable_obj, *args)
        return self.assertRaisesRegex(expected_exception, whole, *call, **kwargs)

    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> Any:
        """`assertRaisesWithPredicateMatch`, for any OpError."""
        return self.assertRaisesWithPredicateMatch(OpError, expected_err_re_or_predicate)

    def assertRaisesIncompatibleShapesError(
        self, exception_type: Errors = InvalidArgumentError
    ) -> Any:
        """A `with` block fails because shapes do not broadcast."""
        return self.assertRaisesWithPredicateMatch(exception_type, "broadcast|Incompatible shapes")
