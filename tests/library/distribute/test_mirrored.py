"""MirroredStrategy and OneDeviceStrategy."""

import json
import subprocess

import numpy as np
import pytest

import funcgraph as fg
from support import strategy_programs as programs
from support.peer_python import PEER_PYTHON

eager_and_traced = pytest.mark.parametrize(
    "wrap", [lambda f: f, fg.function], ids=["eager", "traced"]
)


@pytest.fixture(scope="module")
def expected():
    command = [*PEER_PYTHON, programs.__file__]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.fixture
def strategy():
    with fg.EagerContext(num_cpus=2):
        yield fg.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def replica_id():
    return fg.distribute.get_replica_context().replica_id_in_sync_group


def parts(value):
    return [x.numpy().tolist() for x in value.values]


@pytest.mark.parametrize("program", programs.EXACT)
def test_two_cpus_give_tensorflows_results(strategy, expected, program):
    assert programs.results_of(fg, strategy, program) == expected[program.__name__]


def test_one_device_and_two_cpus_train_as_tensorflow_does(strategy, expected):
    for each in (fg.distribute.OneDeviceStrategy("CPU:1"), strategy):
        found = programs.results_of(fg, each, programs.training)
        np.testing.assert_allclose(found, expected["training"], rtol=1e-5)


def test_one_device_holds_the_variables_and_runs_the_ops(strategy):
    one = fg.distribute.OneDeviceStrategy("CPU:1")
    with one.scope():
        weight = fg.Variable(1.0)
    assert weight.device.endswith("CPU:1")
    assert one.run(lambda: fg.ones([]) + 1).device.endswith("CPU:1")


def test_a_traced_function_serves_each_replica_and_the_code_between_them(strategy):
    with strategy.scope():
        how = {"synchronization": fg.VariableSynchronization.ON_READ}
        first, second = (
            fg.Variable(0, aggregation=fg.VariableAggregation.SUM, **how) for _ in "ab"
        )

    @fg.function
    def count(variable):
        variable.assign_add(fg.distribute.get_replica_context().all_reduce("SUM", 1) + replica_id())

    read, step = fg.function(lambda x: x + 0), fg.function(lambda x: strategy.run(count, [x]))
    for _ in range(2):
        strategy.run(count, [first])
    step(first), step(second)
    assert parts(strategy.run(read, [first])) == [6, 9]
    assert (read(first), read(second)) == (15, 5)


@eager_and_traced
def test_a_variable_that_a_replica_creates_is_mirrored_from_one_draw(strategy, wrap):
    made = []

    def replica():
        if not made:
            made.append(fg.Variable(fg.random.normal([3])))
        return fg.distribute.get_replica_context().all_reduce("MEAN", made[0]) + 0

    found = parts(wrap(lambda: strategy.run(replica))())
    assert found == parts(made[0]) == [found[0]] * 2


@pytest.mark.parametrize("seed", [None, 1])
def test_replicas_draw_different_random_numbers(strategy, seed):
    fg.random.set_seed(seed)

    def draw():
        return fg.random.uniform([4])

    runs = strategy.run(draw), strategy.run(fg.function(draw)), fg.function(strategy.run)(draw)
    assert all(first != second for first, second in map(parts, runs))


@eager_and_traced
def test_only_the_first_replica_writes_summaries(strategy, wrap, tmp_path):
    with fg.summary.create_file_writer(str(tmp_path)).as_default(step=0):
        wrote = wrap(lambda: strategy.run(lambda: fg.summary.scalar("id", replica_id())))()
    assert parts(wrote) == [True, False]


def test_collectives_run_in_a_replicas_traced_loop(strategy):
    def replica():
        x = fg.cast(replica_id() + 1, fg.float32)
        for _ in fg.range(2):
            x += fg.distribute.get_replica_context().all_reduce("SUM", x)
        return x

    assert parts(fg.function(lambda: strategy.run(replica))()) == [13, 14]


@eager_and_traced
def test_replicas_that_do_not_meet_are_an_error_and_no_hang(strategy, wrap):
    joins = strategy.experimental_distribute_values_from_function(
        lambda context: context.replica_id_in_sync_group == 0
    )

    def replica(joins):
        return fg.distribute.get_replica_context().all_reduce("SUM", 1.0) if joins else fg.ones([])

    with pytest.raises((RuntimeError, fg.errors.InvalidArgumentError), match=r"meet|differ"):
        wrap(lambda: strategy.run(replica, [joins]))()


def test_a_merge_happens_once_or_is_refused(strategy):
    calls = fg.Variable(0)

    def step():
        merge = lambda strategy: calls.assign_add(1)  # noqa: E731
        strategy.run(lambda: fg.distribute.get_replica_context().merge_call(merge))

    step()
    with pytest.raises(fg.errors.UnimplementedError, match="every replica would run"):
        fg.function(step)()
    assert calls == 1


def test_ragged_batches_are_shared(strategy):
    rows = fg.data.Dataset.from_tensor_slices(fg.ragged.constant([[1], [2, 3], [4]]))
    steps = strategy.experimental_distribute_dataset(rows.batch(2))
    assert [[x.to_list() for x in step.values] for step in steps] == [
        [[[1]], [[2, 3]]],
        [[[4]], []],
    ]


def test_what_is_saved_under_a_strategy_opens_under_none_and_in_tensorflow(strategy, tf, tmp_path):
    def build(library):
        module, summed = library.Module(), library.VariableAggregation.SUM
        on_read = library.VariableSynchronization.ON_READ
        module.weight = library.Variable(2.0, aggregation=summed)
        module.seen = library.Variable(0, synchronization=on_read, aggregation=summed)
        return module

    with strategy.scope():
        module, restored = build(fg), build(fg)
        strategy.run(lambda: module.seen.assign_add(replica_id() + 2))
        module.step = fg.function(lambda: (module.weight.assign_add(1.0) + 0, module.seen + 0), [])
        path = fg.train.Checkpoint(module).save(tmp_path / "checkpoint")
        fg.saved_model.save(module, tmp_path / "model")
    for library, into in ((fg, restored), (fg, build(fg)), (tf, build(tf))):
        library.train.Checkpoint(into).restore(path).assert_consumed()
        assert (into.weight.numpy(), into.seen.numpy()) == (2, 5)
        loaded = library.saved_model.load(str(tmp_path / "model"))
        assert [x.numpy() for x in loaded.step()] == [3, 5]


@eager_and_traced
def test_a_model_that_is_loaded_in_a_scope_trains_on_every_replica(strategy, wrap, tmp_path):
    module = fg.Module()
    module.weight = fg.Variable(2.0)
    module.times = fg.function(lambda x: x * module.weight, [fg.TensorSpec([])])
    module.reset = fg.function(lambda: module.weight.assign(7.0), [])
    fg.saved_model.save(module, tmp_path / "plain", signatures=module.times)
    with strategy.scope():
        loaded = fg.saved_model.load(tmp_path / "plain")

    def replica():
        with fg.GradientTape() as tape:
            y = loaded.times(fg.cast(replica_id() + 1, fg.float32))
        loaded.weight.assign_sub(tape.gradient(y, loaded.weight))
        return loaded.signatures["serving_default"](x=fg.constant(3.0))["output_0"]

    step = wrap(lambda: strategy.run(replica))
    assert [parts(step()), parts(step())] == [[3, 0], [0, -6]]
    wrap(lambda: loaded.reset())()
    assert parts(loaded.weight) == [7, 7]
    fg.saved_model.save(loaded, tmp_path / "again")
    assert fg.saved_model.load(tmp_path / "again").times(2.0) == 14


@eager_and_traced
def test_normalizing_an_empty_batch_changes_no_weight(strategy, wrap):
    with strategy.scope():
        scale, moving_mean = fg.Variable([1.0]), fg.Variable([10.0], trainable=False)

    @wrap
    def normalize(x):
        mean, variance = fg.nn.moments(x, [0])
        moving_mean.assign(0.5 * moving_mean + 0.5 * mean)
        return fg.nn.batch_normalization(x, mean, variance, None, scale, 0.0)

    def replica(x):
        with fg.GradientTape() as tape:
            loss = fg.reduce_sum(normalize(x) ** 2)
        return fg.distribute.get_replica_context().all_reduce("SUM", tape.gradient(loss, scale))

    rows = fg.data.Dataset.from_tensor_slices([[1.0], [3.0]]).batch(2)
    (batch,) = strategy.distribute_datasets_from_function(lambda context: rows)
    assert parts(wrap(lambda x: strategy.run(replica, [x]))(batch)) == [[4], [4]]
    assert parts(moving_mean) == [[6], [10]]


@pytest.mark.parametrize("autograph", [True, False])
def test_a_trace_holds_only_under_the_strategy_that_it_asked_for(strategy, autograph):
    one, other = (fg.distribute.OneDeviceStrategy(f"CPU:{index}") for index in range(2))
    strategies = [fg.distribute.get_strategy(), strategy, one, other]
    inner = fg.function(lambda: strategies.index(fg.distribute.get_strategy()), autograph=autograph)
    outer = fg.function(lambda: inner() + 0)
    for index, each in [*enumerate(strategies)] * 2:
        with each.scope():
            assert inner() == outer() == index


def test_misuse_is_refused(strategy):
    with pytest.raises(ValueError, match="Batch the dataset"):
        strategy.experimental_distribute_dataset(fg.data.Dataset.range(3))
    with pytest.raises(RuntimeError, match=r"outside strategy.run"):
        strategy.run(lambda: strategy.reduce("SUM", 1.0, None))
    with pytest.raises(RuntimeError, match="within the scope"), strategy.scope():
        fg.distribute.OneDeviceStrategy("CPU:0").run(lambda: None)
    outsider = fg.Variable(1.0)
    with pytest.raises(ValueError, match=r"within strategy.scope"):
        strategy.run(lambda: strategy.extended.update(outsider, lambda x: x.assign_add(1.0)))
    for name in ("TPUStrategy", "ParameterServerStrategy", "CentralStorageStrategy"):
        with pytest.raises(NotImplementedError, match="out of funcgraph's scope"):
            getattr(fg.distribute.experimental, name)(None)
    with pytest.raises(AttributeError, match="out of funcgraph's scope"):
        fg.distribute.coordinator.ClusterCoordinator(strategy)


def test_a_mirrored_generator_is_saved_as_one_that_goes_on_from_its_state(strategy, tmp_path):
    with strategy.scope():
        model = fg.Module()
        model.generator = generator = fg.random.Generator.from_seed(3)
        model.draw = fg.function(lambda: generator.normal([]))
        strategy.run(model.draw)
        fg.saved_model.save(model, tmp_path)
    plain = fg.random.Generator.from_seed(3)
    assert [plain.normal([]), plain.normal([])][1] == fg.saved_model.load(tmp_path).draw()
