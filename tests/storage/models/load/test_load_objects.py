"""Models that TensorFlow 2 saved, compared with what TensorFlow makes of the same files."""

import collections
import gc
import inspect
import tracemalloc
import weakref

import numpy as np
import pytest

import funcgraph as fg

Pair = collections.namedtuple("Pair", "low high")
X = np.float32([[1, 2], [3, -4]])
WORDS = np.array([b"b", b"zebra", b"c"], object)


def build(tf, folder):
    (folder / "words.txt").write_text("a\nb\nc\n")
    rows = tf.TensorSpec([None, 2])

    ten = tf.constant(10.0)

    class Net(tf.Module):
        def __init__(self):
            self.w = tf.Variable([[1.0, 2.0], [0.5, -1.0]], name="w")
            self.calls = tf.Variable(3, trainable=False, name="calls")
            self.ragged = tf.Variable([1.0, 2.0], shape=tf.TensorShape(None), name="any")
            self.layers = [tf.Variable(1.0), "not saved", {"bias": tf.Variable([0.5, 0.25])}]
            self.pair = Pair(tf.Variable(4.0), tf.Variable(b"high"))
            self.note = tf.saved_model.Asset(str(folder / "words.txt"))
            self.scale = tf.constant([2.0, 3.0])
            lines = tf.lookup.TextFileInitializer(self.note, tf.string, -2, tf.int64, -1)
            self.words = tf.lookup.StaticHashTable(lines, -1)
            self.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
            self.seen.insert([b"zebra"], tf.constant([7], tf.int64))
            self.dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)
            self.dense.insert(tf.constant([5], tf.int64), [2.5])

        @tf.function
        def __call__(self, x, training=False, *, gain=2):
            y = tf.tanh(x @ self.w * self.scale + self.layers[2]["bias"]) * gain
            return y * 0.5 if training else y

        @tf.function(input_signature=[rows])
        def predict(self, x):
            self.calls.assign_add(1)
            return {"y": self(x), "calls": self.calls.read_value()}

        @tf.function
        def nested(self, batch, *more, **named):
            return Pair([batch["a"] + sum(more), None], {"b": batch["b"][0] * named["by"]})

        @tf.function
        def bump(self, variable):
            return variable.assign_add(1.0)

        @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
        def look_up(self, words):
            self.seen.insert(words[:1], tf.constant([1], tf.int64))
            weight = self.dense.lookup(tf.constant([5, 6], tf.int64))
            return self.words.lookup(words), self.seen.lookup(words), weight

        @tf.function(input_signature=[])
        def read_note(self):
            return tf.io.read_file(self.note)

        @tf.function(input_signature=[rows, tf.TensorSpec([], name="by")])
        def shifted(self, x, by=ten):
            return x + by

        @tf.function(input_signature=[tf.SparseTensorSpec([None])])
        def sparse(self, x):
            return x.values

        @tf.function(input_signature=[tf.data.DatasetSpec(rows)])
        def count(self, data):
            return tf.constant(0)

        @tf.function(input_signature=[])
        def exotic(self):
            return tf.data.Dataset.range(3).cardinality()

        @tf.function
        def never_called(self, x):
            return x

    net = Net()
    for training in (False, True):
        net.__call__.get_concrete_function(rows, training)
    net.__call__.get_concrete_function(rows, gain=3)
    one = tf.constant(1.0)
    net.nested({"a": one, "b": [one]}, one, one, by=one)
    net.bump(tf.Variable(0.0))
    net.traced = net.__call__.get_concrete_function(rows, True)
    odd = tf.function(lambda a, b: {"out-1": a - b}).get_concrete_function(
        tf.TensorSpec([], name="z-1"), tf.TensorSpec([], name="a")
    )
    signatures = {"serving_default": net.predict, "shifted": net.shifted, "odd": odd}
    tf.saved_model.save(net, str(folder / "model"), signatures)
    (folder / "words.txt").unlink()


@pytest.fixture(scope="module")
def path(tf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    build(tf, folder)
    return folder / "model"


@pytest.fixture(scope="module")
def theirs(tf, path):
    return tf.saved_model.load(str(path))


@pytest.fixture
def ours(path):
    return fg.saved_model.load(path)


def assert_same(got, expected):
    fg.nest.assert_same_structure(got, expected)
    for a, b in zip(fg.nest.flatten(got), fg.nest.flatten(expected), strict=True):
        if b is None:
            assert a is None
        elif b.dtype.is_floating:
            np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-5, atol=1e-6, strict=True)
        else:
            np.testing.assert_array_equal(a.numpy(), b.numpy(), strict=True)


CALLS = {
    "defaults": lambda lib, m: m(lib.constant(X)),
    "array": lambda lib, m: m(X),
    "list": lambda lib, m: m([[1.0, 2.0]]),
    "python value": lambda lib, m: m(X, True),
    "keywords": lambda lib, m: m(training=True, x=X),
    "keyword only": lambda lib, m: m(X, gain=3),
    "variable for a tensor": lambda lib, m: m(m.w),
    "structures": lambda lib, m: m.nested({"b": [2.0], "a": 1.0}, 3.0, 4.0, by=5.0),
    "variable": lambda lib, m: m.bump(lib.Variable(4.0)),
    "default tensor": lambda lib, m: m.shifted(X),
    "tables": lambda lib, m: m.look_up(WORDS),
    "asset": lambda lib, m: m.read_note(),
    "concrete": lambda lib, m: m.traced(lib.constant(X)),
    "concrete in full": lambda lib, m: m.traced(X, training=True, gain=2),
    "signature": lambda lib, m: m.signatures["shifted"](x=X, by=1.0),
    "odd keys": lambda lib, m: m.signatures["odd"](**{"z-1": lib.ones([]), "a": lib.zeros([])}),
    "by position": lambda lib, m: m.signatures["serving_default"](lib.constant(X))["y"],
    "in a trace": lambda lib, m: lib.function(lambda x: m(x, True) + 1.0)(X),
    "new concrete": lambda lib, m: m.__call__.get_concrete_function(lib.TensorSpec([2, 2]))(
        m.w + 0
    ),
    "lists and dicts": lambda lib, m: [m.layers[0], m.layers[1], m.layers[2]["bias"]],
    "tuple": lambda lib, m: list(m.pair),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_loaded_object_does_what_tensorflows_does(tf, theirs, ours, name):
    for _ in range(2):  # The second call takes the remembered path.
        assert_same(CALLS[name](fg, ours), CALLS[name](tf, theirs))


def test_a_signature_uses_the_defaults_that_were_saved_for_serving(ours):
    assert_same(ours.signatures["shifted"](x=X)["output_0"], fg.constant(X) + 10)


def test_variables_keep_their_names_flags_and_shapes(theirs, ours):
    def facts(v):
        return v.name, v.trainable, v.dtype.name, v.shape.rank, v.numpy().tolist()

    assert isinstance(ours.w, fg.Variable)
    assert [facts(ours.w), facts(ours.ragged)] == [facts(theirs.w), facts(theirs.ragged)]
    assert facts(ours.calls) == ("calls:0", False, "int32", 0, 3)
    assert ours.tensorflow_version == theirs.tensorflow_version


def test_a_signature_describes_itself(theirs, ours):
    signature, reference = ours.signatures["serving_default"], theirs.signatures["serving_default"]
    assert signature.structured_input_signature == ((), {"x": fg.TensorSpec([None, 2], name="x")})
    assert signature.structured_outputs == {
        "calls": fg.TensorSpec([], fg.int32, "calls"),
        "y": fg.TensorSpec([None, 2], name="y"),
    }
    assert [x.dtype.name for x in signature.inputs] == [x.dtype.name for x in reference.inputs]
    assert signature.graph.get_tensor_by_name(signature.inputs[0].name).shape == [None, 2]
    assert [x.shape.as_list() for x in signature.outputs] == [[], [None, 2]]
    assert [x.name for x in signature.variables] == [x.name for x in reference.variables]
    assert "MatMul" in signature.dump(optimized=True)
    assert str(inspect.signature(ours.__call__)) == "(x, training=False, *, gain=2)"
    assert set(ours.signatures) == {"serving_default", "shifted", "odd"}
    with pytest.raises(TypeError):
        ours.signatures["other"] = signature


def test_each_load_has_its_own_variables_and_tables(path, ours):
    other = fg.saved_model.load(path)
    assert [int(model.predict(X)["calls"]) for model in (ours, ours, other)] == [4, 5, 4]
    ours.look_up([b"new"])
    assert [int(model.look_up([b"a", b"new"])[1][1]) for model in (ours, other)] == [1, 0]


def test_a_signature_outlives_its_model_and_then_frees_the_variables(path):
    signature = fg.saved_model.load(path).signatures["serving_default"]
    gc.collect()
    assert int(signature(X)["calls"]) == 4
    variable = weakref.ref(signature.variables[0])
    del signature
    gc.collect()
    assert variable() is None


@pytest.mark.parametrize("traced", [False, True])
def test_gradients_reach_variables_and_inputs(tf, theirs, ours, traced):
    def gradients(lib, model):
        def step(x):
            with lib.GradientTape() as tape:
                tape.watch(x)
                loss = lib.reduce_sum(model(x * 0.1, True) ** 2)
            return tape.gradient(loss, [x, model.w, model.layers[2]["bias"]])

        return (lib.function(step) if traced else step)(lib.constant(X))

    assert_same(gradients(fg, ours), gradients(tf, theirs))


def test_a_changed_variable_changes_the_results(ours):
    ours.w.assign(np.zeros((2, 2)))
    np.testing.assert_allclose(ours.predict(X)["y"][0], 2 * np.tanh([0.5, 0.25]), rtol=1e-6)


def test_a_model_can_be_loaded_inside_a_trace(path, ours):
    doubled = fg.function(lambda x: 2 * fg.saved_model.load(path)(x))
    np.testing.assert_allclose(doubled(X), 2 * ours(X), rtol=1e-6)


def test_a_model_is_loaded_on_the_current_device(ctx, path):
    with fg.device("CPU:1"):
        model = fg.saved_model.load(path)
    assert model.w.device.endswith("CPU:1")
    assert model.look_up(WORDS)[0].numpy().tolist() == [1, -1, 2]


@pytest.mark.slow
def test_a_model_runs_on_a_worker_which_never_sees_its_files(path, ours):
    with fg.EagerContext(), fg.LocalCluster(1):
        local = fg.saved_model.load(path)
        with fg.device("/job:worker/task:0"):
            remote = fg.saved_model.load(path)
            results = [(m(X), m.look_up(WORDS), m.read_note()) for m in (local, remote)]
        assert "/job:worker" in remote.w.device
        assert "/job:worker" in remote.words.resource_handle.device
        fetched = fg.nest.map_structure(lambda x: x.numpy(), results)
    for result in fetched:
        expected = (ours(X), ours.look_up(WORDS), fg.constant(b"a\nb\nc\n"))
        assert_same(fg.nest.map_structure(fg.constant, result), expected)


def test_a_call_that_fits_no_trace_lists_those_that_were_saved(ours):
    with pytest.raises(ValueError, match=r"x=float32\[2,2\], training=True, gain=3") as caught:
        ours(X, True, gain=3)
    assert "__call__(x=float32[?,2], training=False, gain=3)" in str(caught.value)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m(fg.zeros([3])), ValueError, r"float32\[3\]"),
        (lambda m: m(X, colour=1), TypeError, "unexpected keyword argument 'colour'"),
        (lambda m: m.bump(fg.constant(1.0)), ValueError, "a variable of float32"),
        (lambda m: m.predict(fg.zeros([1, 2], fg.int32)), TypeError, r"int32\[1,2\]"),
        (lambda m: m.never_called(X), ValueError, "saved with no trace"),
        (lambda m: m.traced(X, False), TypeError, "traced"),
        (lambda m: m.signatures["shifted"](X, 1.0), TypeError, "0 arguments by position"),
        (lambda m: m.signatures["shifted"](y=X), TypeError, r"unexpected arguments \['y'\]"),
        (lambda m: m.signatures["odd"](a=1.0), TypeError, r"missing the arguments \['z-1'\]"),
        (lambda m: m.signatures["serving_default"](x=fg.ones([3])), TypeError, r"\[\?,2\] for `x`"),
        (lambda m: m.exotic(), fg.errors.UnimplementedError, "DatasetCardinality, RangeDataset"),
        (lambda m: m.sparse(fg.ones([1])), TypeError, "SparseTensorSpec"),
        (lambda m: m.count(X), fg.errors.UnimplementedError, "DatasetSpec"),
        (lambda m: m.missing, AttributeError, "'missing'. It has: w, calls"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(ours, call, error, message):
    with pytest.raises(error, match=message):
        call(ours)


def test_restored_weights_are_never_copied(tf, tmp_path):
    root = tf.Module()
    root.w = tf.Variable(tf.ones([2**22]))
    tf.saved_model.save(root, str(tmp_path))
    tracemalloc.start()
    try:
        model = fg.saved_model.load(tmp_path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 1 < peak / model.w.numpy().nbytes < 1.3


def test_slot_variables_are_restored(tf, tmp_path):
    root = tf.Module()
    root.w = tf.Variable(1.0)
    root.optimizer = tf.compat.v1.train.MomentumOptimizer(0.5, 0.5)
    gc.collect()  # A destructor of TensorFlow's that runs in a variable scope can upset it.
    root.step = tf.function(
        lambda: root.optimizer.apply_gradients([(tf.constant(1.0), root.w)]) and None, []
    )
    root.step()
    tf.saved_model.save(root, str(tmp_path))
    model = fg.saved_model.load(tmp_path)
    model.step()
    assert float(model.w) == 1 - 0.5 * 1 - 0.5 * 1.5


def test_a_resource_that_cannot_be_filled_blocks_only_its_users(tf, tmp_path):
    root = tf.Module()
    root.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), 0)
    root.find = tf.function(lambda: root.table.lookup(tf.constant(1)), [])
    root.other = tf.function(lambda: tf.constant(3), [])
    tf.saved_model.save(root, str(tmp_path))
    file = tmp_path / "saved_model.pb"
    file.write_bytes(file.read_bytes().replace(b"LookupTableImportV2", b"LookupTableImportV9"))
    model = fg.saved_model.load(tmp_path)
    assert int(model.other()) == 3
    with pytest.raises(fg.errors.UnimplementedError, match="LookupTableImportV9"):
        model.find()


@pytest.mark.slow
def test_a_keras_export_can_be_fine_tuned(tf, tmp_path):
    layers = tf.keras.layers
    tf.keras.utils.set_random_seed(0)
    stack = [layers.Embedding(9, 4), layers.GRU(3), layers.BatchNormalization()]
    stack += [layers.Dense(2, "swish")]
    tf.keras.Sequential([layers.Input([5], dtype="int32"), *stack]).export(tmp_path, verbose=False)
    tokens = np.int32([[1, 2, 3, 4, 8], [0, 1, 1, 5, 7]])

    def train(lib):
        model = lib.saved_model.load(str(tmp_path))

        @lib.function
        def step():
            with lib.GradientTape() as tape:
                loss = lib.reduce_sum((model.serve(tokens) - 1.0) ** 2)
            variables = list(model.trainable_variables)
            for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
                variable.assign_sub(0.1 * lib.convert_to_tensor(gradient))
            return loss

        return [step(), step(), *(v for v in model.variables if v.dtype.is_floating)]

    assert_same(train(fg), train(tf))
