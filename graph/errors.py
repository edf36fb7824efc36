"""Status codes, and the exception that stands for each."""

from __future__ import annotations

import enum
from typing import ClassVar


class Code(enum.IntEnum):
    """The status codes that gRPC and TensorFlow share."""

    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15
    UNAUTHENTICATED = 16


_CLASS_OF_CODE: dict[int, type[OpError]] = {}


class OpError(Exception):
    """A failure with a status code.

    Built from a message alone, or in TensorFlow's way from `(node_def, op, message)`. Keras
    adds the code when it raises an error again, but that is the class's own.
    """

    error_code: ClassVar[Code] = Code.UNKNOWN

    def __init__(
        self, node_def: object = None, op: object = None, message: str | None = None, *args: object
    ) -> None:
        if message is None:
            node_def, message = None, str(node_def or "")
        super().__init__(message)
        self.node_def = node_def
        self.op = op
        self.message = message
        # Set once the message gives the op at fault, and the user's line, so each is said once.
        self.names_op = False
        self.names_line = False

    def __init_subclass__(cls, code: Code | None = None) -> None:
        if code is not None:
            cls.error_code = code
            _CLASS_OF_CODE[code] = cls


def error_for(code: int, message: str) -> OpError:
    """The exception for a status code."""
    return _CLASS_OF_CODE.get(code, UnknownError)(message)


class CancelledError(OpError, code=Code.CANCELLED):
    """The work was called off before it finished."""


class UnknownError(OpError, code=Code.UNKNOWN):
    """A failure that fits no other code."""


class InvalidArgumentError(OpError, code=Code.INVALID_ARGUMENT):
    """An argument is wrong, whatever the state of the system."""


class DeadlineExceededError(OpError, code=Code.DEADLINE_EXCEEDED):
    """Time ran out."""


class NotFoundError(OpError, code=Code.NOT_FOUND):
    """No op, function, resource or file has this name."""


class AlreadyExistsError(OpError, code=Code.ALREADY_EXISTS):
    """The name is taken."""


class PermissionDeniedError(OpError, code=Code.PERMISSION_DENIED):
    """The caller may not do this."""


class ResourceExhaustedError(OpError, code=Code.RESOURCE_EXHAUSTED):
    """Memory, disk or a set limit ran out."""


class FailedPreconditionError(OpError, code=Code.FAILED_PRECONDITION):
    """The system is in the wrong state, as when a variable has no value yet."""


class AbortedError(OpError, code=Code.ABORTED):
    """The state that the work relied on is gone."""


class OutOfRangeError(OpError, code=Code.OUT_OF_RANGE):
    """A read went past the end."""


class UnimplementedError(OpError, code=Code.UNIMPLEMENTED):
    """The request makes sense, but is not supported."""


class InternalError(OpError, code=Code.INTERNAL):
    """An invariant was broken."""


class UnavailableError(OpError, code=Code.UNAVAILABLE):
    """Another process cannot be reached."""


class DataLossError(OpError, code=Code.DATA_LOSS):
    """Stored data is damaged."""


class UnauthenticatedError(OpError, code=Code.UNAUTHENTICATED):
    """Credentials are missing or wrong."""


class ShapeError(ValueError):
    """Shapes or attr values that cannot work. When running, it becomes InvalidArgumentError."""


class DTypeError(TypeError):
    """Dtypes that clash or are not allowed. When running, it becomes InvalidArgumentError."""


class OperatorNotAllowedInGraphError(TypeError):
    """Python asked for the value of a tensor that has none yet, because it is being traced."""


class InaccessibleTensorError(TypeError, ValueError):
    """A symbolic tensor was used outside the trace that made it."""


# What an op raises for inputs that it cannot take.
REJECTIONS = (DTypeError, OpError, ShapeError)
