"""Iterators and random generators: state that moves on with each use, and that no slot shows."""

from __future__ import annotations

import os
import random
import secrets
import sys
import types
import uuid
from typing import Any

from .slots import find
from .values import ABSENT, is_a

RANDOM_GENERATOR = "a random generator of Python's or NumPy's"
SYSTEM_ENTROPY = "the system's random numbers"
_ENTROPY = {
    id(function): function
    for function in (
        *(os.urandom, uuid.uuid1, uuid.uuid4),
        *(secrets.token_bytes, secrets.token_hex, secrets.token_urlsafe, secrets.randbelow),
    )
}


def is_random_generator(value: Any) -> bool:
    module = sys.modules.get("numpy.random")
    names = ("Generator", "RandomState", "BitGenerator", "SeedSequence") if module else ()
    return is_a(value, (random.Random, *(getattr(module, name) for name in names)))


def draws_entropy(function: Any) -> bool:
    return id(function) in _ENTROPY


def is_iterator(value: Any) -> bool:
    """Whether it is one that is written in C, or a generator."""
    step = find(type(value), "__next__")
    return step is not ABSENT and type(step) is not types.FunctionType
