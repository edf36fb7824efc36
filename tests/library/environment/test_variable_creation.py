import abc
import copy
import decimal
import pickle
import threading

import pytest

import funcgraph as fg
from support.compare import assert_same

ON_READ, SUM = fg.VariableSynchronization.ON_READ, fg.VariableAggregation.SUM


def replication(variable):
    return variable.synchronization.name, variable.aggregation.name, variable.trainable


def test_replication_is_kept_by_copies_and_saved_models(tf, tmp_path):
    module = fg.Module()
    module.v = fg.Variable(1.0, synchronization=ON_READ, aggregation=1, constraint=abs)
    fg.saved_model.save(module, tmp_path)
    loaded = [library.saved_model.load(str(tmp_path)).v for library in (fg, tf)]
    copies = [copy.deepcopy(module.v), pickle.loads(pickle.dumps(module.v))]
    assert set(map(replication, [module.v, *loaded, *copies])) == {("ON_READ", "SUM", False)}
    assert copies[0].constraint is abs
    assert replication(fg.Variable(1.0, aggregation=None)) == replication(tf.Variable(1.0))
    with pytest.raises(ValueError, match="VariableAggregation"):
        fg.Variable(1.0, aggregation="sum")


def test_a_trace_does_not_mistake_one_arguments_aggregation_for_anothers():
    number = fg.function(lambda v: fg.constant(v.aggregation.value))
    variables = [fg.Variable(1.0), fg.Variable(1.0, aggregation=SUM)]
    assert [int(number(v)) for v in variables] == [0, 1]


def test_the_rarer_methods_are_tensorflows(tf):
    def program(tf):
        count, table = tf.Variable(0), tf.Variable(tf.zeros([2, 3, 2]))
        loose = tf.Variable([1.0], shape=[None], caching_device="/cpu:0")
        loose.load([2.0, 3.0])
        loose.set_shape([2])
        rows = tf.IndexedSlices(tf.reshape(tf.range(8.0), [2, 2, 2]), tf.constant([[2, 0], [1, 2]]))
        table.batch_scatter_update(rows)
        counts = [count.count_up_to(2), count.count_up_to(2)]
        with pytest.raises(tf.errors.OutOfRangeError):
            count.count_up_to(2)
        assert count.initializer is None and count.experimental_ref() == count.ref()
        return counts, table, loose.read_value_no_copy(), loose.shape[0], loose.is_initialized()

    assert_same(program(fg), program(tf))


def test_creators_nest_as_in_tensorflow(tf):
    def program(tf):
        seen = []

        def outer(next_creator, **arguments):
            seen.append(("outer", sorted(arguments), arguments["initial_value"]))
            return [next_creator(**arguments)]

        def inner(next_creator, scale=1, **arguments):
            seen.append(("inner", arguments["trainable"], arguments["aggregation"].name))
            arguments["initial_value"] *= scale
            return next_creator(**arguments)

        with tf.variable_creator_scope(outer), tf.variable_creator_scope(inner):
            (made,) = tf.Variable(2.0, False, scale=3)
            other = threading.Thread(target=lambda: seen.append(float(tf.Variable(1.0))))
            other.start()
            other.join()
        return seen, float(made), made.trainable, float(tf.Variable(5.0))

    assert program(fg) == program(tf)


def test_a_creator_may_return_a_subclass_which_is_initialized_once():
    class Tagged(fg.Variable, abc.ABC):
        def __init__(self, tag, **arguments):
            super().__init__(**arguments)
            self.tag = tag

    with fg.variable_creator_scope(lambda _, **arguments: Tagged("mine", **arguments)):
        variable = fg.Variable(1.0)
    assert (variable.tag, float(variable)) == ("mine", 1) and isinstance(variable, fg.Variable)


def test_creators_see_the_variables_of_a_traced_function():
    module, created = fg.Module(), []

    def collect(next_creator, **arguments):
        created.append(next_creator(**arguments))
        return created[-1]

    @fg.function(jit_compile=False)
    def step():
        if not hasattr(module, "v"):
            module.v = fg.Variable(1.0)
        return module.v.assign_add(1.0) + 0

    with fg.variable_creator_scope(collect):
        assert [float(step()) for _ in range(3)] == [2, 3, 4]
    assert len(created) == 1 and created[0] is module.v


def test_a_registered_class_converts_by_priority_and_never_goes_stale():
    class Length:
        metres = 2.0

    class Exact(Length):
        pass

    def in_metres(value, dtype=None, name=None, as_ref=False):
        return fg.constant(value.metres, dtype)

    fg.register_tensor_conversion_function(Length, in_metres)
    fg.register_tensor_conversion_function(Exact, lambda *_, **__: fg.constant(7.0), priority=2)
    fg.register_tensor_conversion_function(Length, lambda *_, **__: NotImplemented, priority=1)
    length = Length()
    assert fg.add(fg.constant(1, fg.float64), length).numpy() == 3
    assert fg.convert_to_tensor([length, Exact()]).numpy().tolist() == [2, 7]
    with pytest.raises(RuntimeError, match="int32"):
        fg.convert_to_tensor(Exact(), fg.int32)
    area = fg.function(lambda x: fg.square(x) + fg.square(length), jit_compile=False)
    other = Length()
    assert float(area(other)) == 8
    length.metres = 3.0
    assert float(area(other)) == 13
    other.metres = 4.0
    assert float(area(other)) == 25


@pytest.mark.parametrize("kind", [int, fg.Tensor, fg.Variable, decimal.Decimal, "Length"])
def test_a_class_whose_conversion_cannot_change_is_refused(kind):
    with pytest.raises(TypeError):
        fg.register_tensor_conversion_function(kind, lambda *_, **__: None)
