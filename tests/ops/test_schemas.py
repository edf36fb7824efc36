import pytest

from funcgraph.graph.registry import op_types
from funcgraph.graph.serde.attrs import op_def

# Our collectives take their group from where they run, so they are not TensorFlow's ops.
BUILT_IN = [n for n, op in op_types().items() if not n.startswith("Test") and not op.is_collective]
# It stands for all of TensorFlow's dataset ops, and is never saved.
BUILT_IN.remove("DatasetCall")


def outline(definition):
    def arguments(args):
        return [(a.name, a.type, a.type_attr, a.number_attr, a.type_list_attr) for a in args]

    attrs = {a.name: (a.type, a.default_value.SerializeToString()) for a in definition.attr}
    return arguments(definition.input_arg), arguments(definition.output_arg), attrs


@pytest.mark.parametrize("name", BUILT_IN)
def test_inputs_outputs_attrs_and_defaults_are_tensorflows(tf, name):
    from tensorflow.python.framework import op_def_registry

    assert outline(op_def(op_types()[name])) == outline(op_def_registry.get(name))
