"""Gives datasets their forms in files: importing it lets them be saved and checkpointed."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from ..graph.errors import DataLossError
from ..graph.serde.to_proto import serialize
from ..library.data.iterator import Position
from ..library.data.saving import SpecFormat
from ..protos.saved_model_pb2 import StructuredValue
from .checkpoints.python_state import PythonState
from .models import structures


def _decode(data: bytes) -> Any:
    try:
        return structures.decode(StructuredValue.FromString(data))
    except DecodeError:
        raise DataLossError("The saved dataset's spec is damaged.") from None


SpecFormat.encode = lambda spec: serialize(structures.encode(spec))
SpecFormat.decode = _decode
PythonState.register(Position)
