"""Models that we save, as our loader and both of TensorFlow's see them."""

import collections
import os
import shutil
import types

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.protos.saved_model_pb2 import SavedModel

Pair = collections.namedtuple("Pair", "low high")
SCALAR, VECTOR = fg.TensorSpec([]), fg.TensorSpec([2])


@pytest.fixture(params=["funcgraph", "tensorflow"])
def loader(request):
    return fg if request.param == "funcgraph" else request.getfixturevalue("tf")


@pytest.fixture
def reloaded(loader, tmp_path):
    def reload(model, *args, **options):
        fg.saved_model.save(model, tmp_path / "first", *args, **options)
        # Nothing may depend on where it was written.
        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        (tmp_path / "first").rename(tmp_path / "model")
        return loader.saved_model.load(str(tmp_path / "model"))

    return reload


def module(library=fg, **attributes):
    made = library.Module()
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


def plain(tensor):
    return np.asarray(tensor.numpy()).tolist()


def serve(tf, folder, key="serving_default", **inputs):
    """Run a signature as TensorFlow Serving does."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        meta_graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], str(folder))
        signature = meta_graph.signature_def[key]
        fetches = {name: info.name for name, info in signature.outputs.items()}
        feeds = {signature.inputs[name].name: value for name, value in inputs.items()}
        return {name: np.asarray(x).tolist() for name, x in session.run(fetches, feeds).items()}


def saved_bytes(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


class Affine(fg.Module):
    def __init__(self, scale):
        self.scale = fg.Variable(scale, name="scale")
        self.offset = fg.constant([10.0, 20.0])
        self.calls = fg.Variable(0, trainable=False)

    @fg.function(input_signature=[VECTOR])
    def __call__(self, x):
        self.calls.assign_add(1)
        return fg.square(x * self.scale) + self.offset


def test_a_model_runs_and_trains_from_either_engine(engine, loader, reloaded, tf, tmp_path):
    loaded = reloaded(Affine(3.0))
    x = loader.constant([1.0, 2.0])
    with loader.GradientTape() as tape:
        tape.watch(x)
        y = loaded(x)
    assert plain(y) == [19, 56]
    of_scale, of_x = tape.gradient(y, [loaded.scale, x])
    assert (plain(of_scale), plain(of_x)) == (30, [18, 36])
    loaded.scale.assign(1.0)
    assert plain(loaded.signatures["serving_default"](x=x)["output_0"]) == [11, 24]
    assert (plain(loaded.calls), loaded.calls.trainable) == (2, False)
    assert loaded.scale.name == "scale:0"
    assert serve(tf, tmp_path / "model", x=[1, 2]) == {"output_0": [19, 56]}
    has_modules = b"XlaCallModule" in (tmp_path / "model" / "saved_model.pb").read_bytes()
    assert has_modules == (engine == "mlir")


def test_loops_branches_and_inner_calls_train(engine, loader, reloaded):
    rate = fg.Variable(2.0)
    step = fg.function(lambda x: x * rate)

    @fg.function(input_signature=[SCALAR, fg.TensorSpec([], fg.int32)])
    def grow(x, count):
        for _ in fg.range(count):
            x = step(x)
        return step(x + 1.0) if x > 0 else -x

    loaded = reloaded(module(rate=rate, grow=grow))
    with loader.GradientTape() as tape:
        y = loaded.grow(loader.constant(1.0), loader.constant(3))
    assert (plain(y), plain(tape.gradient(y, loaded.rate))) == (2**4 + 2, 4 * 2**3 + 1)


def test_equal_graphs_keep_their_own_variables(loader, reloaded):
    loaded = reloaded(module(layers=[Affine(1.0), Affine(2.0)]))
    x = loader.constant([1.0, 1.0])
    assert [plain(layer(x)) for layer in loaded.layers] == [[11, 21], [14, 24]]
    assert not loaded.signatures


def test_traces_defaults_and_structures(loader, reloaded):
    @fg.function
    def f(batch, scale=2, *rest, mode="plain"):
        total = (batch["a"] + batch["b"][0]) * scale + sum(rest)
        return {"pair": Pair(total, -total), "none": None} if mode == "plain" else [total]

    for spec in (fg.TensorSpec(None), fg.TensorSpec([], fg.int32)):
        f.get_concrete_function({"a": spec, "b": [spec]})
    f.get_concrete_function({"a": SCALAR, "b": [SCALAR]}, 3, SCALAR, mode="list")
    rank = fg.function(lambda x: -1 if x.shape.rank is None else x.shape.rank)
    for shape in (None, [None]):
        rank.get_concrete_function(fg.TensorSpec(shape))
    loaded, c = reloaded(module(f=f, rank=rank)), loader.constant

    result = loaded.f({"a": c([1.0]), "b": [c([2.0])]})
    assert (plain(result["pair"].high), result["none"]) == ([-6], None)
    assert loaded.f({"a": c(1), "b": [c(2)]}, scale=2)["pair"].low.dtype == loader.int32
    assert plain(loaded.f({"a": c(1.0), "b": [c(2.0)]}, 3, c(0.5), mode="list")[0]) == 9.5
    assert [plain(loaded.rank(c(x))) for x in ([1.0], 1.0)] == [1, -1]
    with pytest.raises(ValueError, match=r"(?i)saved"):
        loaded.f({"a": c(1), "b": [c(2)]}, scale=5)


def test_concrete_functions_variable_arguments_and_containers(loader, reloaded):
    bump = fg.function(lambda v, by: v.assign_add(by))
    total = fg.Variable(1.0)
    bump(total, fg.constant(1.0))
    halve = fg.function(lambda x, by=2.0: x / by).get_concrete_function(SCALAR)
    held = {"a/b": (None, total), "pair": Pair(total, 0), "empty": []}
    loaded = reloaded(module(bump=bump, halve=halve, held=held))
    assert loaded.held["a/b"][1] is loaded.held["pair"][0]
    assert list(loaded.held["empty"]) == []
    assert plain(loaded.bump(loader.Variable(2.0), loader.constant(3.0))) == 5
    assert plain(loaded.halve(loader.constant(3.0))) == 1.5
    assert plain(loaded.halve(x=loader.constant(3.0))) == 1.5


def test_variables_of_any_dtype_and_those_that_tracing_makes(loader, reloaded):
    class Late(fg.Module):
        @fg.function(input_signature=[])
        def read(self):
            if not hasattr(self, "held"):
                self.held = [fg.Variable(x) for x in (["a", ""], True, 2j, np.uint64(7))]
                self.open = fg.Variable([1], shape=[None])
                self.rng = fg.random.Generator.from_seed(1)
            return [*self.held, self.open, self.rng.uniform([], 0, 10**6, fg.int32)]

    model = Late()
    loaded = reloaded(model)
    found = [x.numpy() for x in loaded.read()]
    assert found[0].tolist() == [b"a", b""]
    assert found[1:] == [True, 2j, 7, [1], model.read()[-1].numpy()]


def test_a_trace_is_saved_with_todays_python_values(loader, reloaded):
    model = module(rate=1.0)
    model.f = fg.function(lambda x: x * model.rate)
    model.f(fg.constant(1.0))
    model.rate = 5.0
    assert plain(reloaded(model).f(loader.constant(2.0))) == 10


def test_signatures_are_named_as_tensorflow_names_them(tf, tmp_path):
    def described(library):
        spec = library.TensorSpec
        specs = [{"b": spec([]), "a": spec([None])}, [spec([], name="odd-name"), spec([])]]
        f = library.function(lambda Zed, y: (Zed["a"] - Zed["b"], y[0] / y[1]), specs)
        g = library.function(lambda x: Pair(x, 2 * x)).get_concrete_function(spec([], name="z"))
        folder = str(tmp_path / library.__name__)
        library.saved_model.save(module(library), folder, {"f": f, "g": g})
        inputs = {"Zed": [5.0], "Zed_1": 1.0, "odd-name": 6.0, "y": 3.0}
        results = [serve(tf, folder, "f", **inputs), serve(tf, folder, "g", z=1)]
        for reader in (fg, tf):
            loaded = reader.saved_model.load(folder).signatures
            called = loaded["f"](**{name: reader.constant(x) for name, x in inputs.items()})
            for outputs in (called, loaded["g"](reader.constant(1.0))):
                results.append({name: plain(x) for name, x in outputs.items()})
        return results

    expected = [{"output_0": [4], "output_1": 2}, {"low": 1, "high": 2}] * 3
    assert described(fg) == described(tf) == expected


def stored_graph(folder):
    return SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]


@pytest.mark.parametrize("writer", ["funcgraph", "tensorflow"])
def test_tensors_among_a_signatures_defaults_last_through_saves(tf, tmp_path, writer):
    library = fg if writer == "funcgraph" else tf
    ten, three = library.constant([10.0, 20.0]), library.constant(3.0)
    specs = [library.TensorSpec([]), library.TensorSpec([None], name="z"), library.TensorSpec([])]
    f = library.function(lambda x, offset=ten, k=three: x * k + offset, specs)
    library.saved_model.save(module(library), str(tmp_path), f)
    for _ in range(3):
        assert sorted(stored_graph(tmp_path).signature_def["serving_default"].defaults) == [
            "k",
            "z",
        ]
        assert serve(tf, tmp_path, x=2) == {"output_0": [16, 26]}
        assert serve(tf, tmp_path, x=2, k=1) == {"output_0": [12, 22]}
        loaded = fg.saved_model.load(tmp_path)
        assert plain(loaded.signatures["serving_default"](x=2.0, z=[0.0])["output_0"]) == [6]
        fg.saved_model.save(loaded, tmp_path)


def test_method_names_and_placeholder_defaults_last_through_saves(tf, tmp_path):
    v1, methods = tf.compat.v1, {"a": "tensorflow/serving/classify", "b": "own", "c": ""}
    with tf.Graph().as_default(), v1.Session() as session:
        x, k = v1.placeholder(tf.float32, []), v1.placeholder_with_default(3.0, [])
        x, k, y = map(v1.saved_model.build_tensor_info, (x, k, x * k))
        describe = v1.saved_model.build_signature_def
        signatures = {key: describe({"x": x, "k": k}, {"y": y}, m) for key, m in methods.items()}
        builder = v1.saved_model.Builder(str(tmp_path))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
    for _ in range(2):
        loaded = fg.saved_model.load(tmp_path)
        assert plain(loaded.signatures["a"](x=2.0)["y"]) == 6
        fg.saved_model.save(loaded, tmp_path)
        stored = stored_graph(tmp_path).signature_def
        assert {key: stored[key].method_name for key in methods} == methods
        assert serve(tf, tmp_path, "b", x=2) == {"y": 6}
    fg.saved_model.save(module(inner=loaded), tmp_path, {"renamed": loaded.signatures["b"]})
    assert stored_graph(tmp_path).signature_def["renamed"].method_name == "own"


def test_signatures_without_inputs_or_outputs(loader, reloaded):
    model = module(total=fg.Variable(5.0))
    signatures = {
        "reset": fg.function(lambda: (model.total.assign(0.0), {})[1], []),
        "nothing": fg.function(list, []),
    }
    loaded = reloaded(model, signatures)
    assert (loaded.signatures["nothing"](), plain(loaded.total)) == ({}, 5)
    assert (loaded.signatures["reset"](), plain(loaded.total)) == ({}, 0)


def test_a_table_that_was_never_filled_is_not_saved_as_an_empty_one(reloaded, loader):
    table = fg.raw_ops.HashTableV2(key_dtype=fg.int32, value_dtype=fg.int32)
    find = fg.function(lambda: fg.raw_ops.LookupTableFindV2(table, 1, 0), [])
    with pytest.raises(loader.errors.FailedPreconditionError, match="not initialized"):
        reloaded(module(find=find)).find()


def test_the_sessions_saver_writes_a_checkpoint_of_the_objects(tf, tmp_path):
    fg.saved_model.save(Affine(3.0), tmp_path / "model")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        meta_graph = tf.compat.v1.saved_model.loader.load(
            session, ["serve"], str(tmp_path / "model")
        )
        saver = meta_graph.saver_def
        session.run(saver.save_tensor_name, {saver.filename_tensor_name: str(tmp_path / "again")})
    for source in ("again", "model"):
        fresh = Affine(0.0)
        fg.train.Checkpoint(fresh).restore(tmp_path / source).assert_consumed()
        assert fresh.scale.numpy() == 3


def test_assets_are_copied_and_functions_get_their_new_paths(loader, reloaded, tf, tmp_path):
    assets = []
    for text in ("one", "two"):
        (tmp_path / text).mkdir()
        (tmp_path / text / "words.txt").write_text(text)
        assets.append(fg.saved_model.Asset(tmp_path / text / "words.txt"))
    inner = fg.function(lambda: [fg.identity(asset) for asset in assets])
    loaded = reloaded(module(first=assets[0], paths=fg.function(lambda: inner(), [])))
    paths = [path.numpy() for path in loaded.paths()]
    assert paths == [loaded.first.asset_path.numpy(), paths[0] + b"1"]
    assert list(serve(tf, tmp_path / "model").values()) in (paths, paths[::-1])
    folder = tmp_path / "model" / "assets"
    assert os.path.dirname(paths[0]) == bytes(folder)
    assert [(folder / x).read_text() for x in ("words.txt", "words.txt1")] == ["one", "two"]


def test_device_pins_are_left_behind(loader, reloaded, tf, tmp_path):
    def pinned(x):
        with fg.device("/job:far/task:3/device:CPU:0"):
            return fg.function(lambda: x + 1.0)()

    loaded = reloaded(module(f=fg.function(pinned, [SCALAR])))
    assert plain(loaded.f(loader.constant(1.0))) == 2
    assert serve(tf, tmp_path / "model", x=1) == {"output_0": 2}


def test_what_xla_cannot_run_is_not_marked_for_it(loader, reloaded):
    f = fg.function(lambda x: fg.strings.join([x, x]), [fg.TensorSpec([], fg.string)], True, True)
    assert reloaded(module(f=f)).f(loader.constant("a")).numpy() == b"aa"


def test_custom_gradients_are_saved(engine, loader, reloaded):
    @fg.custom_gradient
    def square(x):
        y = x * x
        return y, lambda upstream: upstream * (y + 100)

    model = module(w=fg.Variable(3.0))
    model.f = fg.function(lambda x: 2 * square(x * model.w), [SCALAR])
    loaded = reloaded(model)
    with loader.GradientTape() as tape:
        y = loaded.f(loader.constant(1.0))
    assert (plain(y), plain(tape.gradient(y, loaded.w))) == (18, 218)


def test_options(tf, tmp_path):
    clip = fg.custom_gradient(lambda x: (fg.identity(x), lambda upstream: 0 * upstream))
    options = fg.saved_model.SaveOptions(extra_tags=["edge"], experimental_custom_gradients=False)
    fg.saved_model.save(module(f=fg.function(clip, [SCALAR])), tmp_path, options=options)
    x = fg.Variable(1.0)
    with pytest.raises(LookupError, match="not stored"), fg.GradientTape() as tape:
        tape.gradient(fg.saved_model.load(tmp_path, ["serve", "edge"]).f(x), x)
    with pytest.raises(fg.errors.UnimplementedError, match="save_debug_info"):
        fg.saved_model.SaveOptions(save_debug_info=True)


def test_the_same_object_gives_the_same_bytes(engine, tmp_path):
    for name, shapes in (("a", [[1], [2]]), ("b", [[2], [1]])):
        model = module(inner=Affine(2.0), f=fg.function(lambda x: x + 1.0))
        for shape in shapes:
            model.f(fg.zeros(shape))
        fg.saved_model.save(model, tmp_path / name, model.inner.__call__)
    fg.saved_model.save(model, tmp_path / "b", model.inner.__call__)
    assert saved_bytes(tmp_path / "a") == saved_bytes(tmp_path / "b")


@pytest.fixture(scope="module")
def with_tables(tf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    (folder / "words.txt").write_text("a\nb\n")
    source = tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1)
    model = module(tf, ids=tf.lookup.StaticHashTable(source, -1), rows=tf.Variable([5, 7]))
    model.other = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["b"], [100]), 0)
    model.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def score(word):
        model.seen.insert(word, model.seen.lookup(word) + 1000)
        known = tf.gather(model.rows, model.ids.lookup(word)) + model.other.lookup(word)
        return known + model.seen.lookup(word)

    model.score = score
    tf.saved_model.save(model, str(folder / "model"))
    return types.SimpleNamespace(folder=folder / "model", model=model)


def test_a_loaded_model_is_saved_again_with_its_tables(loader, reloaded, with_tables, tf, tmp_path):
    first = fg.saved_model.load(with_tables.folder)
    first.rows.assign([5, 8])
    first.score("b")
    again = reloaded(first)
    assert plain(again.score(loader.constant("b"))) == 2108
    assert serve(tf, tmp_path / "model", word="b") == {"output_0": 2108}
    assert (tmp_path / "model" / "assets" / "words.txt").read_text() == "a\nb\n"

    signature = first.signatures["serving_default"]
    outer = module(f=fg.function(lambda: signature(word=fg.constant("a"))["output_0"], []))
    again = reloaded(outer)
    assert plain(again.f()) == 1005


def test_tables_of_one_kind_stay_apart(loader, reloaded, tf, tmp_path):
    lookup = tf.lookup
    fixed = [lookup.StaticHashTable(lookup.KeyValueTensorInitializer([0], [x]), 0) for x in (1, 2)]
    changing = [lookup.experimental.MutableHashTable(tf.int32, tf.int32, 0) for _ in range(2)]
    for table, value in zip(changing, (3, 4), strict=True):
        table.insert(0, value)
    tables = fixed + changing
    find = tf.function(lambda: tf.stack([x.lookup(tf.constant(0)) for x in tables]), [])
    tf.saved_model.save(module(tf, tables=tables, find=find), str(tmp_path / "theirs"))
    assert plain(reloaded(fg.saved_model.load(tmp_path / "theirs")).find()) == [1, 2, 3, 4]
    assert serve(tf, tmp_path / "model") == {"output_0": [1, 2, 3, 4]}


def test_what_cannot_run_is_left_out_when_a_model_is_saved_again(loader, reloaded, tf, tmp_path):
    model = module(tf, double=tf.function(lambda x: x * 2, [tf.TensorSpec([])]))
    model.takes = tf.function(lambda x: 0, [tf.data.DatasetSpec(tf.TensorSpec([]))])
    model.count = tf.function(lambda: tf.data.Dataset.range(3).cardinality(), [])
    model.concrete = model.count.get_concrete_function()
    model.data = tf.data.Dataset.range(3)
    tf.saved_model.save(model, str(tmp_path / "theirs"))
    with pytest.warns(UserWarning, match="is not saved") as caught:
        again = reloaded(fg.saved_model.load(tmp_path / "theirs"))
    for name in ("takes", "count", "concrete"):
        assert sum(f"root.{name} is not saved" in str(x.message) for x in caught) == 1
    assert plain(again.signatures["serving_default"](x=loader.constant(3.0))["output_0"]) == 6
    fg.saved_model.save(fg.saved_model.load(tmp_path / "model"), tmp_path / "third", {})


def test_a_loaded_model_is_checkpointed_with_its_mutable_tables(with_tables, tf, tmp_path):
    loaded, theirs = fg.saved_model.load(with_tables.folder), with_tables.model
    loaded.score("a")
    prefix = fg.train.Checkpoint(loaded).write(tmp_path / "ours")
    tf.train.Checkpoint(theirs).read(prefix).assert_consumed()
    assert theirs.score("a").numpy() == 2005
    prefix = tf.train.Checkpoint(theirs).write(str(tmp_path / "theirs"))
    fg.train.Checkpoint(loaded).read(prefix).assert_consumed()
    assert loaded.score("a").numpy() == 3005


def test_a_model_from_tensorflow_1_is_saved_again(loader, reloaded, tf, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None])
        y = x * v1.Variable(3.0, use_resource=False)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "old"), {"x": x}, {"y": y})
    again = reloaded(fg.saved_model.load(tmp_path / "old"))
    again.variables[0].assign_add(1.0)
    assert plain(again.signatures["serving_default"](x=loader.constant([2.0]))["y"]) == [8]


def test_a_model_that_wraps_one_from_tensorflow_1_is_saved_again(loader, reloaded, tf, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None])
        v1.saved_model.simple_save(session, str(tmp_path / "old"), {"x": x}, {"y": x * 3})
    outer = tf.Module()
    outer.inner = tf.saved_model.load(str(tmp_path / "old"))
    serve = outer.inner.signatures["serving_default"]
    outer.f = tf.function(lambda x: serve(x=x)["y"] + 1, [tf.TensorSpec([None])])
    tf.saved_model.save(outer, str(tmp_path / "outer"))
    again = reloaded(fg.saved_model.load(tmp_path / "outer"))
    assert plain(again.f(loader.constant([2.0]))) == [7]


STRAY = fg.Variable(1.0, name="stray")
NESTED = fg.function(lambda x: {"a": [x]}, [SCALAR])


@pytest.mark.parametrize(
    ("model", "signatures", "error", "message"),
    [
        (module(f=fg.function(lambda: STRAY + 1, [])), None, AssertionError, "root.f.*'stray:0'"),
        (
            module(f=fg.function(lambda: fg.numpy_function(np.ones, [1], fg.float64), [])),
            None,
            fg.errors.UnimplementedError,
            r"(?s)root.f: it calls Python.*test_saving.py",
        ),
        (module(), fg.function(lambda x: x), ValueError, "input_signature"),
        (module(), NESTED, ValueError, "returns a list for 'a'"),
        (module(), {"": NESTED}, ValueError, "key of a signature"),
        (module(signatures=3), None, ValueError, "reserved"),
        (module(f=fg.function(lambda: {1: 1.0}, [])), None, TypeError, "root.f"),
        (module(a=fg.saved_model.Asset("absent.txt")), None, fg.errors.NotFoundError, "absent.txt"),
        ([STRAY], None, ValueError, "Cannot save a list"),
    ],
)
def test_what_cannot_be_saved_is_named_and_nothing_is_written(
    tmp_path, model, signatures, error, message
):
    with pytest.raises(error, match=message):
        fg.saved_model.save(model, tmp_path / "model", signatures)
    assert os.listdir(tmp_path) == []


def test_a_trace_for_a_python_object_is_left_out_with_a_warning(loader, reloaded):
    f = fg.function(lambda x, activation=fg.tanh: activation(x) if activation else x)
    for activation in (fg.tanh, None):
        f(fg.constant(1.0), activation)
    with pytest.warns(UserWarning, match="A trace of root.f is not saved"):
        loaded = reloaded(module(f=f))
    assert plain(loaded.f(loader.constant(3.0), None)) == 3


def test_a_stored_parameter_without_a_name_is_data_loss(tmp_path):
    fg.saved_model.save(Affine(2.0), tmp_path)
    stored = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    for node in stored.meta_graphs[0].object_graph_def.nodes:
        for field in node.function.function_spec.fullargspec.named_tuple_value.values:
            if field.key == "args":
                field.value.list_value.values[-1].string_value = ""
    (tmp_path / "saved_model.pb").write_bytes(stored.SerializeToString())
    with pytest.raises(fg.errors.DataLossError, match="signature is invalid"):
        fg.saved_model.load(tmp_path)(fg.constant([1.0, 2.0]))
