"""Functions that move objects about are guarded on the containers, and not on the objects."""

import collections
import inspect

import optree
import pytest

import funcgraph as fg


class Part:
    def __init__(self, scale):
        self.scale, self.unread = scale, 0


def _queued(parts):
    queue = collections.deque()
    queue.extendleft(parts)
    return queue


def _without_first(parts):
    kept = set(parts)
    kept.update(parts)
    kept.remove(parts[0])
    return kept.union([parts[0]])


def _with_operators(parts):
    return (dict(enumerate(set(parts) - {None})) | {}).values()


def _bound(parts):
    bound = inspect.signature(lambda parts, more=(): None).bind(parts)
    bound.apply_defaults()
    return bound.arguments["parts"]


def _through_trees(parts):
    leaves, form = optree.tree_flatten({"all": parts})
    return optree.tree_map(lambda part: part, optree.tree_unflatten(form, leaves))["all"]


def _searched(parts):
    return [parts[parts.index(x)] for x in parts if not inspect.isclass(x)]


@pytest.mark.parametrize(
    "route", [_queued, _without_first, _with_operators, _bound, _through_trees, _searched]
)
def test_only_what_is_read_of_the_objects_retraces(route):
    parts = [Part(1), Part(2)]
    total = fg.function(lambda: fg.constant(sum(part.scale for part in route(parts))))
    assert total() == 3
    parts[0].unread = 1
    assert total() == 3
    assert total.experimental_get_tracing_count() == 1
    parts[0].scale = 5
    assert total() == 7
    parts.append(Part(3))
    assert total() == 10


def test_a_function_that_optree_maps_is_converted():
    magnitudes = fg.function(lambda tree: optree.tree_map(lambda x: x if x > 0 else -x, tree))
    assert magnitudes({"a": fg.constant(-2)})["a"] == 2


def test_a_registered_node_is_guarded_on_what_flattens_it():
    class Node(Part):
        pass

    optree.register_pytree_node(Node, lambda x: ([x.scale], None), Node, namespace="test")
    node = Node(1)
    first = fg.function(lambda: fg.constant(optree.tree_leaves(node, namespace="test")[0]))
    assert first() == 1
    node.scale = 2
    assert first() == 2


def test_comparing_a_list_guards_its_items_and_not_its_attributes():
    class Owned(list):
        pass

    sizes = Owned([1, 2])
    sizes.owner = Part(1)
    matches = fg.function(lambda: fg.constant(sizes == [1, 2]))
    assert matches()
    sizes.owner.scale = 2
    assert matches()
    assert matches.experimental_get_tracing_count() == 1
    sizes[0] = 3
    assert not matches()
