"""Functions show and take what TensorFlow's do."""

import pytest

import funcgraph as fg


def model(x, pair, scale=2):
    return {"y": x * scale + pair[0] - pair[1]}


def concrete(tf):
    specs = tf.TensorSpec([None], name="image"), (tf.TensorSpec([]), tf.TensorSpec([]))
    return tf.function(model).get_concrete_function(*specs)


def test_flat_and_named_calls_are_tensorflows(tf):
    def calls(tf):
        f, x, a, b = concrete(tf), tf.constant([1.0]), tf.constant(5.0), tf.constant(3.0)
        results = [f(x, (a, b), 2), f(x, a, b), f(pair_1=a, image=x, pair=b), f(x, a, pair_1=b)]
        return [result["y"].numpy().tolist() for result in results]

    assert calls(fg) == calls(tf) == [[4], [4], [0], [4]]


def test_call_that_fits_neither_way_names_the_argument():
    with pytest.raises(TypeError, match="missing its argument `pair`"):
        concrete(fg)(fg.constant([1.0]))
    with pytest.raises(TypeError, match="for `pair_1`"):
        concrete(fg)(fg.constant([1.0]), fg.constant(1.0), fg.constant(1))


def test_types_are_shown_as_in_tensorflow(tf):
    def shown(tf):
        add = tf.function(lambda a, b=2: a + b)
        add(tf.constant(1))
        f = add.get_concrete_function(tf.TensorSpec([None], name="n"), tf.constant(1.0))
        texts = [add.pretty_printed_concrete_signatures(), str(f), repr(f.function_type.output)]
        texts += [repr(x.type_constraint) for x in f.function_type.parameters.values()]
        sides = [
            [(x.dtype.name, x.shape.as_list()) for x in side] for side in (f.inputs, f.outputs)
        ]
        return [text.replace("tf.", "fg.") for text in texts], sides

    assert shown(fg) == shown(tf)


def test_to_graph_converts_where_conversion_is_off():
    def magnitude(x):
        if x < 0:
            x = -x
        return x

    traced = fg.function(fg.autograph.to_graph(magnitude), autograph=False)
    assert [int(traced(fg.constant(x))) for x in (-2, 3)] == [2, 3]
    code = fg.autograph.to_code(magnitude)
    assert code.startswith("def magnitude(x):")
    assert ".branch(" in code
    compile(code, "<converted>", "exec")


def test_older_option_names_work_and_unsupported_ones_are_refused():
    double = fg.function(lambda x: x * 2, experimental_relax_shapes=True)
    for size in (1, 2, 3):
        double(fg.zeros([size]))
    assert double.experimental_get_tracing_count() == 2
    with pytest.raises(fg.errors.UnimplementedError, match="experimental_implements"):
        fg.function(model, experimental_implements="name")


def test_a_graph_lists_its_operations_with_their_tensors_and_attrs():
    pool = fg.function(lambda x: fg.raw_ops.Softmax(logits=fg.matmul(x, x, True, name="gram")))
    graph = pool.get_concrete_function(fg.TensorSpec([None, 3])).graph
    assert [op.type for op in graph.get_operations()] == ["Placeholder", "MatMul", "Softmax"]
    gram = graph.get_operation_by_name("gram")
    assert [x.name for x in gram.inputs] == ["x:0", "x:0"] == [graph.inputs[0].name] * 2
    assert gram.get_attr("transpose_a") is True
    assert graph.get_tensor_by_name("gram:0").shape == graph.outputs[0].shape == [3, 3]
    shapes = [x.attr["_output_shapes"].list.shape for x in graph.as_graph_def(add_shapes=True).node]
    assert [[x.size for x in shape.dim] for (shape,) in shapes] == [[-1, 3], *[[3, 3]] * 3]
    with pytest.raises(KeyError):
        graph.get_operation_by_name("grim")


def test_a_concrete_function_refuses_another_dtype_with_tensorflows_class():
    concrete = fg.function(lambda x: x + x).get_concrete_function(fg.TensorSpec([], fg.string))
    with pytest.raises(fg.errors.InvalidArgumentError, match="needs string"):
        concrete(fg.constant(1))
    assert repr(fg.Variable(5.0)).endswith("numpy=5.0>")
