"""XlaCallModule, on modules as jax.export writes them. TensorFlow says what they mean."""

from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import funcgraph as fg
from funcgraph.executor.stablehlo import call_module
from support.compare import assert_same

X = np.array([[0.5, -1.0, 2.0], [3.0, 0.25, -4.0]], np.float32)
SQUARE = np.array([[4.0, 1.0], [1.0, 3.0]], np.float32)


def attrs_for(function, shape="b, 3", platforms=("cpu",), **options):
    spec = jax.ShapeDtypeStruct(export.symbolic_shape(shape), np.float32)
    exported = export.export(jax.jit(function), platforms=platforms, **options)(spec)
    return {
        "version": exported.calling_convention_version,
        "module": exported.mlir_module_serialized,
        "Sout": [[d if isinstance(d, int) else None for d in x.shape] for x in exported.out_avals],
        "Tout": [x.dtype for x in exported.out_avals],
        "platforms": [platform.upper() for platform in platforms],
    }


def attrs_for_text(text):
    attrs = {"version": 9, "Sout": [None], "Tout": [np.float32], "platforms": ["CPU"]}
    return attrs | {"module": text.encode()}


def ours(attrs, x=X):
    return fg.raw_ops.XlaCallModule(args=[x], **attrs)


def theirs(tf, attrs, x=X):
    from tensorflow.compiler.tf2xla.ops import gen_xla_ops

    attrs = attrs | {"use_shardy_partitioner": attrs["version"] >= 10}
    return gen_xla_ops.xla_call_module([tf.constant(x)], **attrs)


def sharded(x):
    mesh = jax.make_mesh((1,), ("i",), (jax.sharding.AxisType.Auto,))
    return lax.with_sharding_constraint(x + 1, jax.NamedSharding(mesh, jax.P("i")))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (jnp.concatenate([x, x]).ravel(), x.shape[0] * 2, x.argmax(1)),
        lambda x: lax.top_k(x, 2),
        lambda x: lax.top_k(x.T, x.shape[0]),
        lambda x: lax.approx_max_k(x, 2),
        lambda x: (lax.erf(x), jnp.tan(x)),
        lambda x: lax.reduce_window(x, 0.0, lax.add, (x.shape[0], 1), (1, 1), "VALID"),
        lambda x: x + jax.random.uniform(jax.random.key(0), (3,)),
        lambda x: lax.scan(lambda total, row: (total + row, total), jnp.zeros(3), x),
        sharded,
    ],
)
def test_polymorphic_module_gives_tensorflows_results(tf, function):
    attrs = attrs_for(function)
    assert_same(ours(attrs), theirs(tf, attrs))


def test_one_trace_serves_every_size():
    attrs = attrs_for(lambda x: x.reshape(-1))
    f = fg.function(lambda x: ours(attrs, x)[0] + 1, [fg.TensorSpec([None, 3])], jit_compile=True)
    for x in (X, X[:1]):
        assert_same(f(x), x.ravel() + 1)


def test_a_lowering_prepares_a_module_once_for_each_shape(monkeypatch):
    attrs = attrs_for(lambda x: x.sum(0))
    monkeypatch.setattr(call_module, "specialized", spy := mock.Mock(wraps=call_module.specialized))
    column_sums = fg.function(lambda x: ours(attrs, x)[0], [fg.TensorSpec([None, 3])])

    @fg.function(jit_compile=True)
    def f(x):
        return column_sums(x), column_sums(x * 2), column_sums(x[:1])

    assert_same(f(X), [X.sum(0), 2 * X.sum(0), X[0]])
    assert spy.call_count == 2


@pytest.mark.parametrize("version", range(4, 11))
def test_every_calling_convention(tf, version):
    attrs = attrs_for(jnp.sin, "2, 3") | {"version": version}
    assert_same(ours(attrs), theirs(tf, attrs))


@pytest.mark.parametrize("version", [3, 11])
def test_other_calling_conventions_are_refused(version):
    with pytest.raises(fg.errors.InvalidArgumentError, match="only 4 to 10"):
        ours(attrs_for(jnp.sin) | {"version": version})


@pytest.mark.parametrize(
    ("shape", "x", "complaint"),
    [
        ("b, b", X, "inconsistency"),
        ("b, 3", X[:0], "must be >= 1|Expected value >= 1"),
        ("b, 2*n", X, "remainder 1"),
        ("b, 4", X, r"takes \(tensor<\?x4xf32>\), but got \(tensor<2x3xf32>\)"),
        ("b", X, "takes"),
    ],
)
def test_shapes_that_do_not_fit(shape, x, complaint):
    with pytest.raises(fg.errors.InvalidArgumentError, match=complaint):
        ours(attrs_for(lambda x: x.reshape(x.shape[0], -1), shape), x)


def test_shape_assertions_can_be_disabled():
    attrs = attrs_for(lambda x: x.sum(), "b, b") | {"disabled_checks": ["shape_assertions"]}
    assert_same(ours(attrs), [X.sum()])


def by_platform(x):
    noise = jax.random.uniform(jax.random.key(0), (3,))  # On a GPU this is a custom call.
    return lax.platform_dependent(x, cpu=lambda x: x + 1, default=lambda x: x + 2), noise


@pytest.mark.parametrize("shape", ["2, 3", "b, 3"])
def test_module_for_several_platforms_takes_the_cpus_path(shape):
    assert_same(ours(attrs_for(by_platform, shape, ("tpu", "cuda", "cpu")))[0], X + 1)


def test_module_for_another_platform():
    attrs = attrs_for(jnp.sin, platforms=("tpu", "cuda"))
    with pytest.raises(fg.errors.NotFoundError, match="made for TPU, CUDA, not for the CPU"):
        ours(attrs)
    assert_same(ours(attrs | {"disabled_checks": ["platform"]}), [np.sin(X)])


@pytest.mark.parametrize("size", ["2", "?"])
def test_tokens_are_supplied(size):
    tensor, token = f"tensor<{size}x3xf32>", "!stablehlo.token"
    attrs = attrs_for_text(f"""
        func.func @main(%t: {token}, %x: {tensor}) -> ({token}, {tensor}) {{
          %y = stablehlo.negate %x : {tensor}
          return %t, %y : {token}, {tensor}
        }}""")
    assert_same(ours(attrs), [-X])
    assert_same(ours(attrs | {"version": 8, "has_token_input_output": True}), [-X])


def custom_call(target, result="tensor<2x2xf32>"):
    return attrs_for_text(f"""
        func.func @main(%x: tensor<2x2xf32>) -> {result} {{
          %y = stablehlo.custom_call @{target}(%x) : (tensor<2x2xf32>) -> {result}
          return %y : {result}
        }}""")


def test_sharding_is_ignored():
    assert_same(ours(custom_call("Sharding"), SQUARE), [SQUARE])


@pytest.mark.parametrize("target", ["xla_ffi_python_cpu_callback", "lapack_spotrf", "mine"])
def test_other_custom_calls_are_refused_by_name(target):
    attrs = custom_call(target) | {"disabled_checks": [f"custom_call:{target}"]}
    with pytest.raises(fg.errors.UnimplementedError, match=f"the custom call {target},"):
        ours(attrs, SQUARE)


def test_lapack_call_with_wrong_sizes_is_refused():
    with pytest.raises(fg.errors.InvalidArgumentError, match="lapack_spotrf_ffi"):
        ours(custom_call("lapack_spotrf_ffi", "tensor<1xf32>"), SQUARE)


@pytest.mark.slow
def test_module_that_calls_itself_is_refused():
    text = """
        func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
          %y = func.call @main(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
          return %y : tensor<2x3xf32>
        }"""
    with pytest.raises(fg.errors.InvalidArgumentError, match="'main' calls itself"):
        ours(attrs_for_text(text))


def test_lapack_calls_run():
    def function(a):
        q, r = jnp.linalg.qr(a)
        u, s, vt = jnp.linalg.svd(a, full_matrices=False)
        eigenvalues = jnp.linalg.eigvalsh(a), jnp.sort(jnp.linalg.eigvals(a).real)
        return jnp.linalg.cholesky(a), jnp.linalg.inv(a), q @ r, u * s @ vt, *eigenvalues

    expected = [np.linalg.cholesky(SQUARE), np.linalg.inv(SQUARE), SQUARE, SQUARE]
    assert_same(
        ours(attrs_for(function, "2, 2"), SQUARE), expected + [np.linalg.eigvalsh(SQUARE)] * 2
    )
    batch = np.stack([SQUARE, 2 * SQUARE])
    assert_same(ours(attrs_for(jnp.linalg.inv, "b, 2, 2"), batch), [np.linalg.inv(batch)])


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"module": b"junk"}, "not a valid StableHLO"),
        ({"module": b"module {}"}, "no function named `main`"),
        ({"Tout": [np.int32]}, "do not match"),
        ({"Sout": [[5, 3]]}, "do not match"),
        ({"platforms": ["CPU", "TPU"]}, "takes no index"),
    ],
)
def test_malformed_node(change, complaint):
    with pytest.raises(fg.errors.InvalidArgumentError, match=complaint):
        ours(attrs_for(jnp.sin) | change)


def test_bare_module_says_that_it_has_no_gradient():
    x = fg.constant(X)
    with fg.GradientTape() as tape:
        tape.watch(x)
        (y,) = ours(attrs_for(jnp.sin), x)
    with pytest.raises(LookupError, match="No gradient is stored"):
        tape.gradient(y, x)
