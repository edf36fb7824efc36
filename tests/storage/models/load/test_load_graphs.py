"""Models that TensorFlow 1's builder saved."""

import shutil

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.storage.models.load.model_files import find_model_file, read_model

WORDS = np.array([b"b", b"zebra", b"c"], object)


def half_plus_two(tf, folder, use_resource):
    v1 = tf.compat.v1
    info, signature = v1.saved_model.build_tensor_info, v1.saved_model.build_signature_def

    def between(inputs, outputs):
        return signature(*({k: info(x) for k, x in side.items()} for side in (inputs, outputs)))

    (folder / "words.txt").write_text("a\nb\nc\n")
    with v1.Graph().as_default(), v1.Session() as session:
        with v1.variable_scope("", use_resource=use_resource):
            a = v1.get_variable("a", initializer=0.5)
            b = v1.get_variable("b", initializer=2.0, trainable=False)
            values = v1.constant_initializer([1, 2, 3, 4])
            rows, columns = (
                v1.get_variable(name, [4, 2], initializer=values, partitioner=partitioner)
                for name, partitioner in [
                    ("rows", v1.fixed_size_partitioner(2)),
                    ("columns", v1.fixed_size_partitioner(2, axis=1)),
                ]
            )
            local = v1.get_local_variable("local", initializer=9.0)
        examples = v1.placeholder(tf.string, [None], "tf_example")
        parsed = v1.parse_example(examples, {"x": v1.FixedLenFeature([1], tf.float32)})
        x = tf.identity(parsed["x"], "x")
        y = tf.add(a * x, b, "y")
        p, q = v1.placeholder(tf.float32, [None], "p"), v1.placeholder(tf.float32, [], "q")
        words = v1.placeholder(tf.string, [None], "words")
        lines = tf.lookup.TextFileInitializer(
            str(folder / "words.txt"), tf.string, -2, tf.int64, -1
        )
        table = v1.lookup.StaticHashTable(lines, -1)
        seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0, name="seen")
        pairs = v1.data.Dataset.from_tensor_slices(([1], [2]))
        exotic = tf.data.experimental.table_from_dataset(pairs, default_value=0)
        size = tf.data.Dataset.range(3).cardinality()
        whole = {"rows": tf.identity(rows), "columns": tf.identity(columns)}
        signatures = {
            "regress_x_to_y": between({"inputs": examples}, {"outputs": y}),
            "two": between({"p": p, "q": q}, {"r": a * p - q}),
            "alias": between({"first": q, "second": q}, {"q": -q}),
            "whole": between({}, whole | {"local": tf.identity(local)}),
            "tables": between({"w": words}, {"id": table.lookup(words), "n": seen.lookup(words)}),
            "count": between({}, {"b": tf.identity(v1.assign_add(b, 1.0))}),
            "sparse": between(
                {"s": (s := v1.sparse_placeholder(tf.float32))},
                {"q": tf.sparse.transpose(s.with_values(s.values * 2), [1, 0])},
            ),
            "blocked": between({}, {"v": exotic.lookup(tf.constant(1)), "t": size}),
        }
        session.run(v1.global_variables_initializer())
        session.run(seen.insert([b"zebra"], tf.constant([7], tf.int64)))
        builder = v1.saved_model.Builder(str(folder / "model"))
        main_op = tf.group(v1.tables_initializer(), v1.local_variables_initializer())
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            signatures,
            v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=main_op if use_resource else None,
        )
        builder.save(as_text=not use_resource)
    (folder / "words.txt").unlink()
    return folder / "model"


@pytest.fixture(scope="module", params=["ref variables, as text", "resource variables"])
def path(tf, tmp_path_factory, request):
    return half_plus_two(tf, tmp_path_factory.mktemp("graph"), "resource" in request.param)


@pytest.fixture
def model(path):
    return fg.saved_model.load(path, tags=[fg.saved_model.SERVING])


def test_half_plus_two_is_restored_and_its_tensors_are_found_by_name(tf, model):
    features = [{"x": {"float_list": {"value": [x]}}} for x in range(4)]
    examples = [tf.train.Example(features={"feature": x}).SerializeToString() for x in features]
    signature = model.signatures["regress_x_to_y"]
    for result in (signature(inputs=fg.constant(examples)), signature(examples)):
        assert result["outputs"].numpy().tolist() == [[2], [2.5], [3], [3.5]]
    assert signature.structured_input_signature[1] == {
        "inputs": fg.TensorSpec([None], fg.string, "inputs")
    }
    assert signature.structured_outputs == {"outputs": fg.TensorSpec([None, 1], name="outputs")}
    assert (signature.inputs[0].name, signature.outputs[0].name) == ("tf_example:0", "y:0")
    assert model.graph.get_tensor_by_name("tf_example:0").dtype is fg.string
    assert model.graph.get_tensor_by_name("y:0").shape == [None, 1]
    assert {"tf_example", "y"} < {node.name for node in model.graph.as_graph_def().node}
    with pytest.raises(KeyError, match="nowhere:0"):
        model.graph.get_tensor_by_name("nowhere:0")


def test_variables_are_listed_and_shared_with_the_signatures(model):
    variables = {variable.name: variable for variable in model.variables}
    assert [variables[name].trainable for name in ("a:0", "b:0")] == [True, False]
    variables["a:0"].assign(3.0)
    with fg.GradientTape() as tape:
        result = model.signatures["two"](p=[1.0, 2.0], q=1.0)["r"]
    assert result.numpy().tolist() == [2, 5]
    assert float(tape.gradient(result, variables["a:0"])) == 3


def test_partitioned_and_local_variables_get_their_values(model):
    whole = {key: x.numpy().tolist() for key, x in model.signatures["whole"]().items()}
    assert whole == {
        "rows": [[1, 2], [3, 4]] * 2,
        "columns": [[1, 1], [2, 2], [3, 3], [4, 4]],
        "local": 9,
    }


@pytest.mark.parametrize("part", ["4 2 0,2:-:-", "4 2 0,2", "4 2 0,x:-", " "])
def test_a_malformed_part_of_a_variable_is_data_loss(path, tmp_path, part):
    copy = shutil.copytree(path, tmp_path / "model")
    stored = read_model(find_model_file(copy))
    for node in stored.meta_graphs[0].graph_def.node:
        if node.name.endswith("shape_and_slices"):
            parts = node.attr["value"].tensor.string_val
            parts[:] = [old and part.encode() for old in parts]
    (copy / "saved_model.pb").write_bytes(stored.SerializeToString())
    with pytest.raises(fg.errors.DataLossError):
        fg.saved_model.load(copy, "serve")


def test_tables_are_filled_from_assets_and_from_the_checkpoint(model):
    found = model.signatures["tables"](WORDS)
    assert (found["id"].numpy().tolist(), found["n"].numpy().tolist()) == ([1, -1, 2], [0, 7, 0])


def test_each_load_has_its_own_state(path, model):
    other = fg.saved_model.load(path, "serve")
    assert [float(m.signatures["count"]()["b"]) for m in (model, model, other)] == [3, 4, 3]


@pytest.mark.parametrize("lost", ["variables", "variables/variables.data-00000-of-00001"])
def test_missing_weights_are_not_found(path, tmp_path, lost):
    copy = shutil.copytree(path, tmp_path / "model")
    (copy / lost).rename(tmp_path / "lost")
    with pytest.raises(fg.errors.NotFoundError, match=lost):
        fg.saved_model.load(copy)


def test_a_signature_can_be_saved_again_with_its_tables(model, tmp_path):
    fg.saved_model.save(model, tmp_path, {"tables": model.signatures["tables"]})
    found = fg.saved_model.load(tmp_path).signatures["tables"](w=WORDS)
    assert (found["id"].numpy().tolist(), found["n"].numpy().tolist()) == ([1, -1, 2], [0, 7, 0])


def test_prune_cuts_between_any_tensors(model):
    inner = model.prune("x:0", {"y": model.graph.get_tensor_by_name("y:0"), "x": ["x:0"]})
    result = inner(np.float32([[4]]))
    assert (float(result["y"]), float(result["x"][0])) == (4, 4)
    assert float(model.prune(["x:0"], "y:0")(x=fg.constant([[2.0]]))) == 3
    with pytest.raises(fg.errors.NotFoundError, match="nowhere"):
        model.prune([], "nowhere:0")


def test_of_two_inputs_for_one_tensor_the_last_counts(model):
    assert float(model.signatures["alias"](first=1.0, second=2.0)["q"]) == -2


def test_several_inputs_go_by_keyword(model):
    with pytest.raises(TypeError, match=r"keywords are \['p', 'q'\]"):
        model.signatures["two"]([1.0], 1.0)


def test_signature_takes_and_returns_a_sparse_tensor(model):
    result = model.signatures["sparse"](s=fg.SparseTensor([[0, 1]], [4.0], [1, 3]))["q"]
    assert fg.sparse.to_dense(result).numpy().tolist() == [[0], [8], [0]]
    with pytest.raises(TypeError, match="needs a SparseTensorSpec"):
        model.signatures["sparse"](s=fg.ones([1]))


def test_what_is_unsupported_blocks_only_its_signature_and_is_listed_whole(model):
    with pytest.raises(fg.errors.UnimplementedError, match=r"DatasetCardinality.*TableFromDataset"):
        model.signatures["blocked"]()


@pytest.mark.slow
def test_variables_and_tables_are_loaded_onto_a_worker(path):
    with fg.EagerContext(), fg.LocalCluster(1):
        with fg.device("/job:worker/task:0"):
            model = fg.saved_model.load(path)
        found = model.signatures["tables"](WORDS)["id"]
        assert "/job:worker" in found.device
        assert found.numpy().tolist() == [1, -1, 2]
        assert float(model.signatures["count"]()["b"]) == 3
