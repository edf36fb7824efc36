"""Objects that say, with `__tf_tracing_type__`, which others may use their traces."""

import pytest

import funcgraph as fg


class Unit(fg.types.experimental.TraceType):
    def __init__(self, name):
        self.name = name

    def __eq__(self, other):
        return isinstance(other, Unit) and self.name == other.name

    def __hash__(self):
        return hash(self.name)


class Length:
    def __init__(self, value, unit):
        self.value, self.unit = value, unit

    def __tf_tracing_type__(self, context):
        return Unit(self.unit)


def in_metres(length):
    return fg.multiply(length.value, {"m": 1, "km": 1000}[length.unit])


def test_objects_of_an_equal_type_share_a_trace_and_keep_their_own_values():
    traced = fg.function(in_metres)
    assert [int(traced(Length(fg.constant(x), "km"))) for x in (1, 2, 3)] == [1000, 2000, 3000]
    assert traced.experimental_get_tracing_count() <= 2
    assert int(traced(Length(fg.constant(4), "m"))) == 4


def test_a_python_value_that_the_type_leaves_out_never_goes_stale():
    traced = fg.function(in_metres)
    assert [int(traced(Length(x, "km"))) for x in (1, 1, 2)] == [1000, 1000, 2000]
    assert traced.experimental_get_tracing_count() == 2


def test_a_concrete_function_takes_an_equal_type_unless_that_has_tensors():
    concrete = fg.function(in_metres).get_concrete_function(Length(2, "km"))
    assert int(concrete(Length(2, "km"))) == 2000
    with pytest.raises(TypeError, match="fixed"):
        concrete(Length(2, "m"))

    class WithTensors(Unit):
        def to_tensors(self, value):
            return [value.value]

    class Measured(Length):
        def __tf_tracing_type__(self, context):
            return WithTensors(self.unit)

    concrete = fg.function(in_metres).get_concrete_function(first := Measured(fg.constant(2), "m"))
    assert int(concrete(first)) == 2
    with pytest.raises(TypeError, match="fixed"):
        concrete(Measured(fg.constant(3), "m"))


def test_a_tracing_type_must_be_a_trace_type():
    class Careless:
        def __tf_tracing_type__(self, context):
            return "careless"

    with pytest.raises(TypeError, match=r"Careless\.__tf_tracing_type__"):
        fg.function(lambda x: None)(Careless())


def test_a_spec_takes_a_value_to_its_tensors_and_back():
    rows = fg.ragged.constant([[[1], []], [[2, 3]]])
    spec = fg.type_spec_from_value(rows)
    assert isinstance(spec, fg.types.experimental.TraceType)
    tensors = spec.to_tensors(rows)
    assert [x.numpy().tolist() for x in tensors] == [[1, 2, 3], [0, 2, 3], [0, 1, 1, 3]]
    assert [x.dtype for x in spec.flatten()] == [fg.int32, fg.int64, fg.int64]
    assert spec.from_tensors(iter(tensors)).to_list() == rows.to_list()
    assert fg.TensorSpec([2]).cast([1, 2], None).dtype == fg.float32
    with pytest.raises(TypeError, match="does not have the spec"):
        fg.TensorSpec([2]).cast([1], None)


def test_a_functions_type_lists_its_tensors_and_its_code_has_stages():
    lists = fg.autograph.experimental.Feature.LISTS
    traced = fg.function(lambda pair, k: {"y": pair[0] * k}, experimental_autograph_options=lists)
    pair = fg.TensorSpec([2]), fg.TensorSpec([], fg.int32)
    found = traced.get_concrete_function(pair, 3.0).function_type
    assert (found.flat_inputs, found.flat_outputs) == (list(pair), [pair[0]])
    assert "stablehlo.multiply" in traced.experimental_get_compiler_ir(pair, 3.0)("stablehlo")
    with pytest.raises(TypeError, match="Feature"):
        fg.function(abs, experimental_autograph_options="lists")


def test_shapes_have_a_common_supertype():
    shapes = [fg.TensorShape(x) for x in ([1, 2, 3], [4, 2, 3], [1, 2, 5])]
    assert shapes[0].most_specific_common_supertype(shapes[1:]).as_list() == [None, 2, None]
