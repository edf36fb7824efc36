"""Random generators that keep their state in a variable."""

from __future__ import annotations

import contextlib
import numbers
import secrets
from typing import Any, Self

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...graph.dtypes import as_dtype, float32, int32, int64, uint64
from ...graph.errors import OpError
from ...graph.util.forking import reset_in_child
from ...ops.random.generators import STATE_SIZE
from ...tracing.core import replica_state
from ...tracing.core.context import init_scope
from ...tracing.guards.recorder import current
from ...tracing.guards.slots import Item
from ...tracing.signature import nest
from ..core.tensors import is_tensor
from .basic import Algorithm, algorithm_id, as_algorithm, between, scaled
from .distributions import as_trials


def _words(values: Any, count: int | None = None) -> Tensor:
    """An int64 vector of the same bits. One integer is cut into `count` words, lowest first."""
    if count and isinstance(values, numbers.Integral):
        values = [int(values) >> 64 * place for place in range(count)]

    def word(value: Any) -> Any:
        return value if is_tensor(value) else np.uint64(int(value) % 2**64).astype(np.int64)

    if isinstance(values, list | tuple):
        values = [emit.Cast(word(value), DstT=int64) for value in nest.flatten(values)]
    return emit.Reshape(emit.Cast(values, DstT=int64), [-1])


def create_rng_state(seed: Any, alg: Any) -> Tensor:
    """A generator's state from an integer of any size, or from a vector of them."""
    # ThreeFry's counter is one word, where Philox's is two.
    size = STATE_SIZE - 1 if as_algorithm(alg) is Algorithm.THREEFRY else STATE_SIZE
    words = _words(seed, size)[:size]
    return emit.Pad(words, [[size - emit.Size(words), 0]])


def _state_from(key: Any, counter: Any) -> Tensor:
    return emit.ConcatV2([_words(counter, STATE_SIZE - 1), _words(key, 1)], 0)


class Generator:
    """Draws random tensors, the same ones as TensorFlow's generator with an equal state.

    The state is a variable, so draws keep their program order, in traced functions too.
    """

    def __init__(self, copy_from: Generator | None = None, state: Any = None, alg: Any = None):
        if copy_from is not None:
            if state is not None or alg is not None:
                raise ValueError("`copy_from` cannot go with `state` or `alg`.")
            state, alg = copy_from.state.read_value(), copy_from.algorithm
        if state is None or alg is None:
            raise ValueError("Give `copy_from`, or `state` and `alg`; or use Generator.from_seed.")
        self.algorithm: int = algorithm_id(alg)
        if not isinstance(state, Variable):
            state = Variable(_words(state), trainable=False, name="StateVar")
        state.shape.assert_is_compatible_with([STATE_SIZE])
        self.state: Variable = state
        self._is_unseeded = False

    @classmethod
    def from_state(cls, state: Any, alg: Any) -> Self:
        """A generator at this state. A variable is used itself, and not copied."""
        return cls(state=state, alg=alg)

    @classmethod
    def from_seed(cls, seed: Any, alg: Any = None) -> Self:
        """A generator for an integer of any size, or for a vector of them."""
        return cls(state=create_rng_state(seed, alg), alg=algorithm_id(alg))

    @classmethod
    def from_non_deterministic_state(cls, alg: Any = None) -> Self:
        """A generator seeded by the operating system."""
        generator = cls.from_seed(secrets.randbits(64 * STATE_SIZE), alg)
        generator._is_unseeded = True
        reset_in_child(generator, Generator._seed_anew)
        return generator

    def _seed_anew(self) -> None:
        """Forked children must not draw their parent's numbers, unless it chose its seed."""
        if self._is_unseeded:
            seed = secrets.randbits(64 * STATE_SIZE)
            # A state on a worker is the parent's, and says so when it is used.
            with init_scope(), contextlib.suppress(OpError):
                self.state.assign(create_rng_state(seed, self.algorithm))

    @classmethod
    def from_key_counter(cls, key: Any, counter: Any, alg: Any) -> Self:
        """A generator at a 128-bit counter of the sequence with this key."""
        return cls(state=_state_from(key, counter), alg=alg)

    def reset(self, state: Any) -> None:
        """Go to this state, as `from_state` would."""
        self._go_to(_words(state))

    def reset_from_seed(self, seed: Any) -> None:
        """Start again, as `from_seed` would."""
        self._go_to(create_rng_state(seed, self.algorithm))

    def reset_from_key_counter(self, key: Any, counter: Any) -> None:
        """Go to this place, as `from_key_counter` would."""
        self._go_to(_state_from(key, counter))

    def _go_to(self, state: Any) -> None:
        self._is_unseeded = False
        self.state.assign(state)

    @property
    def key(self) -> Tensor:
        """The part of the state that says which sequence the generator draws from."""
        return self.state[-1]

    def skip(self, delta: Any) -> Tensor:
        """Move on as if `delta` numbers had been drawn, and return the state before that."""
        count = emit.Cast(delta, DstT=uint64)

        def advance(state: Variable) -> Tensor:
            return emit.RngReadAndSkip(state.handle, self.algorithm, count)

        strategy = getattr(self.state, "distribute_strategy", None)
        if strategy is None or replica_state.get("is_saving"):
            return advance(self.state)
        return strategy.extended.update(self.state, advance, group=False)[0]  # type: ignore[no-any-return]

    def _replica_key(self, key: Tensor) -> Tensor:
        """The replicas' copies of the state are equal, so each derives a key from it and its id."""
        strategy = getattr(self.state, "distribute_strategy", None)
        if strategy is None or not replica_state.get("in_replica"):
            return key
        if replica_state.get("strategy") is not strategy:
            return key
        counter = convert_to_tensor([replica_state.get("rank"), 0], uint64)
        return emit.StatelessRandomUniformFullIntV2([1], key, counter, self.algorithm, dtype=uint64)

    def _draw(self, op: Any, shape: Any, *bounds: Any, dtype: Any, name: str | None) -> Tensor:
        shape = convert_to_tensor(shape, dtype_hint=int64)
        state = emit.Bitcast(self.skip(emit.Prod(emit.Reshape(shape, [-1]), 0)), type=uint64)
        position = self._replica_key(state[2:]), state[:2], self.algorithm
        drawn: Tensor = op(shape, *position, *bounds, dtype=dtype, name=name)
        return drawn

    def normal(
        self,
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = float32,
        name: str | None = None,
    ) -> Tensor:
        """Normally distributed values."""
        standard = self._draw(emit.StatelessRandomNormalV2, shape, dtype=dtype, name=name)
        return scaled(standard, stddev, mean)

    def truncated_normal(
        self,
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = float32,
        name: str | None = None,
    ) -> Tensor:
        """Normally distributed values within two `stddev` of the mean."""
        standard = self._draw(emit.StatelessTruncatedNormalV2, shape, dtype=dtype, name=name)
        return scaled(standard, stddev, mean)

    def uniform(
        self,
        shape: Any,
        minval: Any = 0,
        maxval: Any = None,
        dtype: Any = float32,
        name: str | None = None,
    ) -> Tensor:
        """Values in [minval, maxval). Integers cover their whole range if both bounds are None."""
        dtype = as_dtype(dtype)
        if not dtype.is_integer:
            fractions = self._draw(emit.StatelessRandomUniformV2, shape, dtype=dtype, name=name)
            return between(fractions, minval, maxval)
        if minval is None and maxval is None:
            return self.uniform_full_int(shape, dtype, name)
        if minval is None or maxval is None:
            raise ValueError("For integers, give both `minval` and `maxval` or make both None.")
        op = emit.StatelessRandomUniformIntV2
        return self._draw(op, shape, minval, maxval, dtype=dtype, name=name)

    def uniform_full_int(self, shape: Any, dtype: Any = uint64, name: str | None = None) -> Tensor:
        """Integers from the dtype's whole range."""
        return self._draw(emit.StatelessRandomUniformFullIntV2, shape, dtype=dtype, name=name)

    def binomial(
        self, shape: Any, counts: Any, probs: Any, dtype: Any = int32, name: str | None = None
    ) -> Tensor:
        """How many of `counts` trials succeed. `shape` includes the parameters' axes."""
        inputs = self.state.handle, self.algorithm, shape, *as_trials(counts, probs)
        return emit.StatefulRandomBinomial(*inputs, dtype=dtype, name=name)

    def make_seeds(self, count: int = 1) -> Tensor:
        """Seeds for the stateless functions, as the columns of a [2, count] tensor."""
        keys = self.uniform_full_int([count], int64)
        return emit.Pack([keys, emit.ZerosLike(keys)])

    def split(self, count: int = 1) -> list[Generator]:
        """New generators, independent of this one and of each other."""
        keys = self.uniform_full_int([count], int64)
        return [Generator.from_key_counter(keys[i], 0, self.algorithm) for i in range(count)]


_global_generator: Generator | None = None


def get_global_generator() -> Generator:
    """The process's shared generator. Unless one was set, the operating system seeds it."""
    global _global_generator
    if _global_generator is None:
        with init_scope():
            _global_generator = Generator.from_non_deterministic_state()
    if current.recorder is not None:
        current.recorder.add_loose(globals(), ".__globals__")
        current.recorder.read(Item(globals(), "_global_generator"))
    return _global_generator


def set_global_generator(generator: Generator) -> None:
    """Replace the shared generator."""
    global _global_generator
    _global_generator = generator
