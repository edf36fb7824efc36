"""Modules: what they find among their attributes, and how they name what they make."""

import collections
import pickle
import threading

import pytest

import funcgraph as fg

Pair = collections.namedtuple("Pair", "second first")


def network(tf):
    """It has a shared variable, a cycle, an ignored attribute and a composite that is a module."""

    class Cached(tf.Module):
        _TF_MODULE_IGNORED_PROPERTIES = tf.Module._TF_MODULE_IGNORED_PROPERTIES | {"cache"}

    def variable(name, **options):
        return tf.Variable([1.0], name=name, **options)

    root, inner, last = tf.Module("root"), Cached(), tf.Module("last")
    root.z, root.a = variable("z"), {"y": [inner, variable("y")], "b": variable("b")}
    root.operator = tf.linalg.LinearOperatorDiag(variable("diagonal"), name="diagonal")
    inner.cache, inner.shared, inner.parent, inner.last = variable("cache"), root.z, root, last
    last.pair = Pair(variable("second"), variable("frozen", trainable=False))
    return root


def test_variables_and_submodules_come_in_tensorflows_order(tf):
    def names(root):
        kinds = ("variables", "trainable_variables", "non_trainable_variables", "submodules")
        return {kind: [x.name for x in getattr(root, kind)] for kind in kinds}

    assert names(network(fg)) == names(network(tf))


@pytest.mark.parametrize(
    "options",
    [
        {"with_path": True},
        {"recursive": False},
        {"with_path": True, "attribute_traversal_key": lambda name: (-len(name), name)},
    ],
)
def test_flatten_takes_tensorflows_options(tf, options):
    def found(tf):
        root = network(tf)
        del root.operator  # The names of its attributes are its own affair.
        leaves = root._flatten(predicate=lambda x: isinstance(x, tf.Variable), **options)
        return [(x[0], x[1].name) if "with_path" in options else x.name for x in leaves]

    assert found(fg) == found(tf)


def test_a_trace_follows_the_leaves_that_flatten_gave_it():
    module = fg.Module()
    module.rates = [1.0, 2.0]
    total = fg.function(lambda: sum(module._flatten(predicate=lambda x: isinstance(x, float))))
    assert total().numpy() == total().numpy() == 3
    assert total.experimental_get_tracing_count() == 1
    module.rates[0], module.more = 4.0, 8.0
    assert total().numpy() == 14


def test_a_name_scope_can_be_kept_and_entered_again(tf):
    def names(tf):
        with tf.name_scope("outer"):
            module = tf.Module("block")
        own, relative = module.name_scope, tf.name_scope("again")
        with own, own as prefix, relative, relative:
            inner = tf.Variable(0, name="v")
        with relative:
            later = tf.Variable(0, name="v")
        return module._name, own.name, prefix, inner.name, later.name, tf.get_current_name_scope()

    assert names(fg) == names(tf)


def test_threads_may_share_a_name_scope():
    scope, entered, left = (
        pickle.loads(pickle.dumps(fg.name_scope("s"))),
        *(threading.Event() for _ in range(2)),
    )
    seen = []

    def other():
        with fg.name_scope("other"):
            with scope:
                entered.set()
                left.wait()
            seen.append(fg.get_current_name_scope())

    thread = threading.Thread(target=other)
    with scope:
        thread.start()
        entered.wait()
    left.set()
    thread.join()
    assert (fg.get_current_name_scope(), seen) == ("", ["other"])


def test_a_traced_method_can_be_decorated_in_place_until_it_is_traced():
    class Scale(fg.Module):
        @fg.function
        def __call__(self, x):
            return x * 2

    Scale.__call__._decorate(lambda method: lambda self, x: method(self, x) + 1)
    scale = Scale()
    assert scale(fg.constant(3)).numpy() == 7
    with pytest.raises(ValueError, match="too late"):
        Scale.__call__._decorate(lambda method: method)


def test_a_list_of_variables_can_be_built_lazily_within_a_tensor_loop():
    module = fg.Module()
    module.is_built, module.totals = False, []

    @fg.function
    def accumulate(count):
        for step in fg.range(count):
            if not module.is_built:
                module.totals.extend(fg.Variable(fg.zeros_like(step) + n) for n in (0, 10))
                module.is_built = True
            for total in module.totals:
                total.assign_add(step)

    for _ in range(3):
        accumulate(fg.constant(3))
    assert list(map(int, module.variables)) == [9, 19]
    assert accumulate.experimental_get_tracing_count() == 2


def test_references_to_variables_can_be_sorted():
    references = [fg.Variable(0).ref() for _ in range(3)]
    assert sorted(references) == sorted([*references[1:], references[0]])
