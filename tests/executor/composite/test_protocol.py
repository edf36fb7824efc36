"""Every kind of composite value can stand wherever a tensor can.

Each kind is made from a float vector by `pack`, and `unpack` gives the vector back. So the expected
value of a program is what it gives for the bare vector.
"""

import functools
import typing

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same
from support.workers import task

X = np.float32([1, 2, 3])


def extension_type(tf):
    class Named(tf.experimental.BatchableExtensionType):
        __name__ = "tests.Named"
        name: str
        parts: typing.Mapping[str, tf.Tensor]

    return Named


class Kind(typing.NamedTuple):
    pack: typing.Callable
    unpack: typing.Callable


@functools.cache
def kinds(tf):
    named = extension_type(tf)

    def positions(x):
        return tf.range(tf.size(x, tf.int64))

    return {
        "slices": Kind(lambda x: tf.IndexedSlices(x, positions(x)), lambda v: v.values),
        "array": Kind(
            lambda x: tf.TensorArray(tf.float32, 0, True).unstack(x), lambda v: v.stack()
        ),
        "ragged": Kind(
            lambda x: tf.RaggedTensor.from_row_lengths(x, [1, tf.size(x, tf.int64) - 1]),
            lambda v: v.values,
        ),
        "sparse": Kind(
            lambda x: tf.SparseTensor(positions(x)[:, None], x, [9]), lambda v: v.values
        ),
        "extension": Kind(
            lambda x: named("n", {"b": x, "a": positions(x)}), lambda v: v.parts["b"]
        ),
        "optional": Kind(
            lambda x: tf.experimental.Optional.from_value((positions(x), x)),
            lambda v: v.get_value()[1],
        ),
    }


KINDS = kinds(fg)


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def listed(tensor):
    return tensor.numpy().tolist()


def test_it_is_an_argument_a_result_and_a_signature(kind):
    def double(value):
        return {"twice": kind.pack(kind.unpack(value) * 2)}

    value = kind.pack(X)
    spec = fg.type_spec_from_value(value)
    assert spec.is_compatible_with(value)
    assert fg.nest.flatten([value, spec]) == [value, spec]
    with_signature, concrete = (
        fg.function(double, [spec]),
        fg.function(double).get_concrete_function(spec),
    )
    assert concrete.structured_input_signature == ((spec,), {})
    for run in (fg.function(double), with_signature, concrete):
        assert listed(kind.unpack(run(value)["twice"])) == [2, 4, 6]
    for run in (with_signature, concrete):
        with pytest.raises(TypeError, match=r"double\(\) needs"):
            run(fg.constant(X))


def test_it_is_the_state_of_branches_and_loops(kind):
    def scaled(value, by):
        return kind.pack(kind.unpack(value) * by)

    @fg.function
    def program(x, n):
        value = kind.pack(x)
        for i in fg.range(n):
            value = scaled(value, 2) if i > 0 else value
        _, value = fg.while_loop(lambda i, _: i < n, lambda i, v: (i + 1, scaled(v, 3)), (0, value))
        return kind.unpack(fg.cond(n > 1, lambda: value, lambda: scaled(value, -1)))

    assert [listed(program(X, fg.constant(n))) for n in (0, 2)] == [[-1, -2, -3], [18, 36, 54]]


def test_it_is_python_state(kind):
    holder = fg.Module()
    holder.value = kind.pack(X)

    @fg.function
    def step():
        holder.value = kind.pack(kind.unpack(holder.value) + 1)

    for _ in range(3):
        step()
    assert listed(kind.unpack(holder.value)) == [4, 5, 6]


@pytest.mark.parametrize("name", ["slices", "ragged", "sparse", "extension"])
def test_its_gradient_is_one_like_it(name):
    pack, unpack = KINDS[name]

    def gradient(value):
        with fg.GradientTape() as tape:
            tape.watch(value)
            squares = fg.function(lambda v: pack(unpack(v) ** 2))(value)
        return tape.gradient(squares, value)

    for run in (gradient, fg.function(gradient)):
        found = run(value := pack(fg.constant(X)))
        assert type(found) is type(value)
        assert listed(unpack(found)) == [2, 4, 6]


def test_it_goes_to_a_worker_and_back(kind, cluster):
    double = fg.function(lambda v: kind.pack(kind.unpack(v) * 2))
    value = kind.pack(X)
    with fg.device(task(1)):
        value = double(value)
    assert "task:1" in fg.nest.flatten(value, expand_composites=True)[0].device
    with fg.device(task(0)):
        assert listed(kind.unpack(double(value))) == [4, 8, 12]


@pytest.mark.parametrize(
    ("name", "way"),
    [
        (name, way)
        for name in KINDS
        for way in ("to tensorflow", "from tensorflow", "to itself")
        # TensorFlow's functions hand on only the flow of an array.
        if name != "array" or way == "to itself"
    ],
)
def test_it_crosses_a_saved_model(name, way, tf, tmp_path):
    saver, loader = tf if way == "from tensorflow" else fg, tf if way == "to tensorflow" else fg
    saved, loaded = kinds(saver)[name], kinds(loader)[name]
    root = saver.Module()
    root.make = saver.function(lambda x: saved.pack(x * 2), [saver.TensorSpec([3])])
    root.read = saver.function(lambda v: saved.unpack(v) + 1)
    root.chain = saver.function(lambda x: root.read(root.make(x)), [saver.TensorSpec([3])])
    root.chain(X)
    saver.saved_model.save(root, str(tmp_path), {})
    model = loader.saved_model.load(str(tmp_path))
    again = loader.function(lambda x: model.read(model.make(x)))
    assert listed(again(loader.constant(X))) == listed(model.chain(X)) == [3, 5, 7]
    assert listed(loaded.unpack(model.make(X))) == [2, 4, 6]


@pytest.mark.parametrize("name", ["ragged", "sparse"])
def test_signature_takes_its_components_and_returns_it(name, tf, tmp_path):
    pack, unpack = KINDS[name]
    root = fg.Module()
    spec = fg.type_spec_from_value(pack(X))
    root.f = fg.function(lambda v: {"b": pack(unpack(v) * 2), "a": unpack(v)}, [spec])
    fg.saved_model.save(root, tmp_path)
    for loader in (fg, tf):
        kind = kinds(loader)[name]
        parts = loader.nest.flatten(kind.pack(X), expand_composites=True)
        serve = loader.saved_model.load(str(tmp_path)).signatures["serving_default"]
        result = serve(**dict(zip(["v", "v_1", "v_2"], parts, strict=False)))
        assert [listed(result["a"]), listed(kind.unpack(result["b"]))] == [[1, 2, 3], [2, 4, 6]]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        stored = tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path))
        info = stored.signature_def["serving_default"].outputs["b"]
        fetched = tf.compat.v1.saved_model.get_tensor_from_tensor_info(info)
        assert type(fetched).__name__ == type(pack(X)).__name__


@pytest.mark.parametrize("name", ["ragged", "sparse"])
def test_other_numbers_of_values_need_no_other_trace(name):
    pack, unpack = KINDS[name]
    total = fg.function(lambda v: fg.reduce_sum(unpack(v)))
    assert [float(total(pack(fg.ones([n])))) for n in (2, 3, 4)] == [2, 3, 4]
    assert total.experimental_get_tracing_count() == 1


def test_reduce_retracing_relaxes_a_spec():
    rows = fg.function(lambda v: v.nrows(), reduce_retracing=True)
    assert [int(rows(fg.ragged.constant([[1]] * n))) for n in (1, 2, 3, 4)] == [1, 2, 3, 4]
    assert rows.experimental_get_tracing_count() == 2


def test_static_shape_of_a_sparse_tensor_covers_every_path():
    def of_size(size):
        return fg.SparseTensor([[0]], [1.0], [size])

    def size_of(x):
        return x.shape[0] or fg.cast(x.dense_shape[0], fg.int32)

    @fg.function
    def sizes(n):
        carried = of_size(2)
        for _ in fg.range(n):
            carried = of_size(3)
        _, last = fg.while_loop(
            lambda i, _: i < n, lambda i, _: (i + 1, of_size(3)), (0, of_size(2))
        )
        return list(map(size_of, [carried, last, of_size(3) if n > 0 else of_size(2)]))

    assert [list(map(int, sizes(fg.constant(n)))) for n in (0, 1)] == [[2, 2, 2], [3, 3, 3]]


@pytest.mark.parametrize("in_python", [False, True])
@pytest.mark.parametrize(
    ("name", "invariant"),
    [
        ("slices", lambda tf: tf.TensorShape([None])),
        ("array", lambda tf: tf.TensorShape(None)),
        ("ragged", lambda tf: tf.TensorShape([None, None])),
        ("ragged", lambda tf: tf.RaggedTensorSpec([None, None])),
        ("sparse", lambda tf: tf.TensorShape([1])),
    ],
)
def test_loop_takes_tensorflows_shape_invariants(name, invariant, in_python):
    def run(tf):
        pack, unpack = kinds(tf)[name]

        def longer(value):
            return pack(tf.concat([unpack(value), [0.0]], 0))

        @tf.function
        def program(x, n):
            value = pack(x)
            if in_python:
                for _ in tf.range(n):
                    tf.autograph.experimental.set_loop_options(
                        shape_invariants=[(value, invariant(tf))]
                    )
                    value = longer(value)
                return unpack(value)
            shapes = tf.TensorShape([]), invariant(tf)
            step = lambda i, v: (i + 1, longer(v))  # noqa: E731
            return unpack(tf.while_loop(lambda i, _: i < n, step, (0, value), shapes)[1])

        return listed(program(tf.constant(X), tf.constant(2)))

    assert run(fg) == [1, 2, 3, 0, 0]


class Polar(fg.TypeSpec):
    """A spec written by hand, with no help from ExtensionType."""

    def __init__(self, shape):
        self.shape = fg.TensorShape(shape)

    value_type = property(lambda self: complex)
    _component_specs = property(lambda self: fg.TensorSpec(self.shape))

    def _serialize(self):
        return (self.shape,)


def test_comparisons_of_specs_follow_from_their_serialization():
    known, other, loose = Polar([2, 3]), Polar([2, 4]), Polar([2, None])
    assert known == Polar([2, 3]) != other
    assert len({known, Polar([2, 3]), other}) == 2
    assert known.most_specific_common_supertype([other]) == loose
    assert known.most_specific_common_supertype([fg.TensorSpec([2, 3])]) is None
    assert [known.is_subtype_of(loose), loose.is_subtype_of(known)] == [True, False]
    assert [loose.is_compatible_with(known), other.is_compatible_with(known)] == [True, False]


ROWS = {
    "ragged": lambda tf: tf.ragged.constant([[[1.0], [2.0, 3.0]], [], [[4.0]]]),
    "flat ragged": lambda tf: tf.ragged.constant([[1.0, 2.0], [], [4.0]]),
    "sparse": lambda tf: tf.sparse.from_dense([[1.0, 0.0], [0.0, 0.0], [3.0, 4.0]]),
    "extension": lambda tf: kinds(tf)["extension"].pack(tf.constant(X)),
}


@pytest.mark.parametrize("name", ROWS)
def test_it_is_an_element_of_map_fn(name, tf):
    def program(tf, value):
        def halved(row):
            halve = lambda x: x / 2 if x.dtype.is_floating else x  # noqa: E731
            return tf.nest.map_structure(halve, row, expand_composites=True)

        options = (
            {"fn_output_signature": tf.RaggedTensorSpec([None])} if name == "flat ragged" else {}
        )
        return tf.nest.flatten(tf.map_fn(halved, value, **options), expand_composites=True)

    expected = program(tf, ROWS[name](tf))
    for run in (program, fg.function(program)):
        assert_same(run(fg, ROWS[name](fg)), expected)


def test_gradient_flows_through_ragged_rows_of_map_fn():
    def gradient(value):
        with fg.GradientTape() as tape:
            tape.watch(value)
            sums = fg.map_fn(
                lambda row: fg.reduce_sum(row * row), value, fn_output_signature=fg.float32
            )
        return tape.gradient(sums, value)

    for run in (gradient, fg.function(gradient)):
        assert run(ROWS["flat ragged"](fg)).to_list() == [[2, 4], [], [8]]


def test_vectorized_map_stacks_composite_results():
    def prefixes(lengths):
        return fg.vectorized_map(lambda n: fg.ragged.range([n, 1]), lengths)

    for run in (prefixes, fg.function(prefixes)):
        assert run(fg.constant([2, 0])).to_list() == [[[0, 1], [0]], [[], [0]]]


def test_for_over_ragged_rows_is_one_loop_for_any_number_of_them():
    @fg.function(input_signature=[fg.RaggedTensorSpec([None, None])])
    def total_of_maxima(rows):
        total = 0.0
        for row in rows:
            total += fg.reduce_max(row)
        return total

    assert float(total_of_maxima(fg.ragged.constant([[1.0, 4.0], [2.0], [3.0, 0.0]]))) == 9


@pytest.mark.parametrize("name", ["ragged", "sparse", "extension"])
def test_it_passes_through_py_function_and_custom_gradient(name):
    pack, unpack = KINDS[name]

    @fg.custom_gradient
    def reversed_gradient(value):
        return value, lambda upstream: pack(-unpack(upstream))

    def gradient(x):
        with fg.GradientTape() as tape:
            tape.watch(x)
            value = reversed_gradient(pack(x))
            spec = fg.type_spec_from_value(value)
            y = unpack(fg.py_function(lambda v, k: pack(unpack(v) ** k), [value, 2.0], spec))
        return y, tape.gradient(y, x)

    for run in (gradient, fg.function(gradient)):
        assert list(map(listed, run(fg.constant(X)))) == [[1, 4, 9], [-2, -4, -6]]


def test_jacobian_for_a_composite_is_refused():
    value = KINDS["ragged"].pack(fg.constant(X))
    with fg.GradientTape() as tape:
        tape.watch(value)
        y = value.values * 2
    with pytest.raises(ValueError, match="works on tensors and variables"):
        tape.jacobian(y, value)


def test_print_shows_it_within_a_structure_as_it_does_alone(capsys):
    for name in ("ragged", "sparse"):
        value = KINDS[name].pack(X)
        fg.print(value)
        alone = capsys.readouterr().err.rstrip()
        fg.print({"key": [value]})
        assert capsys.readouterr().err == f"{{'key': [{alone}]}}\n"


def test_operator_that_holds_a_variable_fits_a_signature_and_a_loop():
    diagonal = fg.Variable([1.0, 2.0])
    operator = fg.linalg.LinearOperatorDiag(diagonal)

    @fg.function(input_signature=[fg.type_spec_from_value(operator)])
    def squared_twice(operator):
        for _ in fg.range(2):
            operator = fg.linalg.LinearOperatorDiag(operator.diag**2)
        return operator.trace()

    assert float(squared_twice(operator)) == 17
    diagonal.assign([1.0, 3.0])
    assert float(squared_twice(operator)) == 82


def test_rows_of_any_length_do_not_pass_for_rows_of_one():
    padded = fg.function(lambda x: x.to_tensor(), [fg.RaggedTensorSpec([None, 2])])
    uniform = fg.RaggedTensor.from_uniform_row_length([1.0, 2.0], 2)
    assert listed(padded(uniform)) == [[1, 2]]
    with pytest.raises(TypeError, match="needs a RaggedTensorSpec"):
        padded(fg.ragged.constant([[1.0], [2.0, 3.0, 4.0]]))
