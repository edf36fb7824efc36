"""Every elementwise op gives the same values eagerly and compiled, for awkward inputs too."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import funcgraph as fg
from funcgraph.graph.registry import op_types
from funcgraph.ops.core.elementwise import Binary, Unary
from support.bounds import Bounds, is_float

# All others are built from + - * / and square roots, so even their last bits must agree.
TRANSCENDENTAL = {
    *("Exp", "Expm1", "Log", "Log1p", "Pow", "Xlogy", "Xlog1py", "Sigmoid", "Softplus", "Elu"),
    *("Selu", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Atan2", "Sinh", "Cosh", "Tanh"),
    *("Asinh", "Acosh", "Atanh", "Erf", "Erfc", "Erfinv", "Ndtri", "Lgamma", "Digamma"),
    *("Polygamma", "Zeta", "Igamma", "Igammac", "BesselI0", "BesselI1", "BesselI0e", "BesselI1e"),
}
TOLERANCES = {"bfloat16": 1e-2, "float16": 2e-3, "float32": 2e-5, "float64": 1e-10}
SPECIALS = [np.nan, np.inf, 0.0, 1, 2, 3, 0.5, 0.1, 41, 82, 100, 1e-3, 1e4]


def is_elementwise(op):
    inputs = op.schema.inputs if issubclass(op, Unary | Binary) else ()
    return inputs and all(arg.type_attr == "T" for arg in inputs) and op.schema.attrs["T"].allowed


OPS = {name: op for name, op in op_types().items() if is_elementwise(op) and name != "Complex"}


def awkward(dtype):
    rng = np.random.default_rng(0)
    if dtype.is_integer:
        ends = [dtype.min, dtype.min + 1, dtype.max, 0, 1, 2, 3, 7, 8, 31, 32, 64]
        drawn = rng.integers(dtype.min, dtype.max, 12, dtype.numpy).tolist()
        return np.array([*ends, *drawn, *([-1, -2, -7] if dtype.min else [])], dtype.numpy)
    reals = np.array([*SPECIALS, *rng.uniform(0, 1, 6), *rng.uniform(1, 12, 6)])
    reals = np.concatenate([reals, -reals])
    if dtype.is_complex:
        parts = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -0.3, 2.7], dtype.real_dtype.numpy)
        return np.array(list(itertools.product(parts, parts))).view(dtype.numpy).ravel()
    return reals.astype(dtype.numpy)


def operands(name, dtype):
    op, values = OPS[name], awkward(dtype)
    if len(op.schema.inputs) == 1:
        return [values]
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    if dtype.is_integer and (name == "Pow" or "Div" in name or "Mod" in name):
        is_accepted = y >= 0 if name == "Pow" else y != 0
        return [x[is_accepted], y[is_accepted]]
    return [x, y]


def differences(name, inputs, eager, compiled):
    if eager.dtype.kind == "c" or inputs[0].dtype.kind == "c":
        is_exact = name not in {*TRANSCENDENTAL, "Sign", "ComplexAbs", "Angle"}
    else:
        is_exact = name not in TRANSCENDENTAL or not is_float(eager.dtype)
    if is_exact:
        return Bounds.point(eager).widened(0).violations(compiled)
    real = fg.as_dtype(eager.dtype).real_dtype
    tolerance, tiny = TOLERANCES[real.name], float(ml_dtypes.finfo(real.numpy).tiny)
    eager, compiled = eager.astype(complex), compiled.astype(complex)
    return ~np.isclose(compiled, eager, tolerance, tiny, equal_nan=True)


@pytest.mark.parametrize("name", OPS)
def test_compiling_changes_no_element(name):
    dtypes = [x for x in OPS[name].schema.attrs["T"].allowed if x.is_plain and not x.is_bool]
    cases = [operands(name, dtype) for dtype in dtypes]

    def apply(cases):
        op, has_part = getattr(fg.raw_ops, name), "Tout" in OPS[name].schema.attrs
        return [op(*xs, **({"Tout": xs[0].dtype.real_dtype} if has_part else {})) for xs in cases]

    tensors = fg.nest.map_structure(fg.constant, cases)
    results = apply(tensors), fg.function(apply, autograph=False, jit_compile=True)(tensors)
    faults = []
    for inputs, eager, compiled in zip(cases, *results, strict=True):
        eager, compiled = eager.numpy(), compiled.numpy()
        with np.errstate(all="ignore"):
            wrong = np.flatnonzero(differences(name, inputs, eager, compiled))
        faults += [
            f"{inputs[0].dtype} {[x[i].item() for x in inputs]}: {eager[i]} != {compiled[i]}"
            for i in wrong[:: 1 + len(wrong) // 4]
        ]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "angle",
    [
        lambda y: fg.atan2(y, 1.0),
        lambda y: fg.math.angle(fg.complex(1.0, y)),
        lambda y: fg.math.imag(fg.math.log(fg.complex(1.0, y))),
    ],
)
def test_an_arc_tangent_in_disguise_runs_on_whole_vectors(angle):
    y = np.linspace(-3, 3, 200, dtype=np.float32)
    found = fg.function(angle, jit_compile=True)(fg.constant(y))
    np.testing.assert_allclose(found.numpy(), np.arctan(y), rtol=2e-5)
