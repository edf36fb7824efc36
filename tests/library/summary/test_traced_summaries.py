"""A traced function writes what the undecorated one would."""

import gc

import pytest

import funcgraph as fg
from support.events import summaries_in


@pytest.fixture(autouse=True)
def _no_default_step():
    yield
    fg.summary.experimental.set_step(None)


@pytest.fixture(params=["eager", "traced"])
def decorate(request):
    return fg.function if request.param == "traced" else lambda function: function


def test_one_trace_serves_every_writer_and_step(ctx, tmp_path):
    inner = fg.function(lambda x: fg.summary.scalar("x", x))
    outer = fg.function(lambda x: inner(x + 1))
    x = fg.constant(1.0)
    assert not outer(x)
    writers = {name: fg.summary.create_file_writer(tmp_path / name) for name in "abc"}
    for step, name in enumerate("abcabc"):
        with writers[name].as_default(step):
            assert outer(x)
    assert not outer(x)
    for step, name in enumerate("abc"):
        assert summaries_in(tmp_path / name) == [("x", step, 2), ("x", step + 3, 2)]
    assert outer.experimental_get_tracing_count() == 2


def test_a_functions_own_scopes_hide_the_callers(engine, tmp_path):
    own, other = (fg.summary.create_file_writer(tmp_path / name) for name in ("own", "other"))
    inner = fg.function(lambda: fg.summary.scalar("x", 1))

    @fg.function
    def outer(step):
        with own.as_default(step), fg.summary.record_if(True):
            inner()
            with own.as_default(50):
                inner()

    for step in range(3):
        with other.as_default(step + 10), fg.summary.record_if(step == 1):
            outer(fg.constant(step))
            inner()
    assert [step for _, step, _ in summaries_in(tmp_path / "own")] == [0, 50, 1, 50, 2, 50]
    assert summaries_in(tmp_path / "other") == [("x", 11, 1)]
    assert outer.experimental_get_tracing_count() == 1
    assert fg.summary.experimental.get_step() is None


def test_branches_and_loops_write_in_program_order(decorate, tmp_path):
    step = fg.Variable(0, dtype=fg.int64)

    @decorate
    def run(count):
        with fg.name_scope("train"):
            for i in fg.range(count):
                step.assign_add(1)
                if i % 2 == 0:
                    fg.summary.scalar("even", i)
                with fg.summary.record_if(lambda: step % 3 == 0):
                    fg.summary.scalar("third", i)
        fg.summary.scalar("end", count, step=step * 10)

    with fg.summary.create_file_writer(tmp_path).as_default(step):
        run(fg.constant(3))
        run(fg.constant(1))
    assert summaries_in(tmp_path) == [
        *[("train/even", 1, 0), ("train/even", 3, 2), ("train/third", 3, 2), ("end", 30, 3)],
        *[("train/even", 4, 0), ("end", 40, 1)],
    ]


@pytest.mark.filterwarnings("ignore:.*was traced again")
def test_each_call_follows_the_present_condition_and_kind_of_step(decorate, tmp_path):
    log, flag, state = decorate(lambda: fg.summary.scalar("x", 1)), fg.Variable(True), {}
    conditions = [fg.constant(True), fg.constant(False), flag, lambda: state["on"], True, False]
    expected = []
    with fg.summary.create_file_writer(tmp_path).as_default():
        for is_on, kind in [(True, int), (False, fg.constant), (True, fg.Variable)]:
            state["on"] = is_on
            flag.assign(is_on)
            for step, holds in enumerate([True, False, is_on, is_on, True, False]):
                fg.summary.experimental.set_step(kind(step))
                with fg.summary.record_if(conditions[step]):
                    assert bool(log()) == holds
                expected += [("x", step, 1)] * holds
        fg.summary.experimental.set_step(None)
        with pytest.raises(ValueError, match="needs a step"):
            log()
    assert summaries_in(tmp_path) == expected


def test_a_step_that_a_function_sets_outlasts_each_call(decorate, tmp_path):
    @decorate
    def advance(by):
        if by > 0:
            fg.summary.experimental.set_step(fg.summary.experimental.get_step() + by)
        fg.summary.scalar("in", 0)

    fg.summary.experimental.set_step(fg.constant(0, fg.int64))
    with fg.summary.create_file_writer(tmp_path).as_default():
        for by in (2, -1, 3):
            advance(fg.constant(by, fg.int64))
            fg.summary.scalar("out", 0)
    assert [step for _, step, _ in summaries_in(tmp_path)] == [2, 2, 2, 2, 5, 5]


def test_a_function_may_make_and_close_its_own_writer(decorate, tmp_path):
    @decorate
    def log(step):
        writer = fg.summary.create_file_writer(tmp_path)
        with writer.as_default():
            fg.summary.scalar("x", 1, step)
        writer.flush()
        writer.close()

    for step in range(3):
        log(fg.constant(step))
        gc.collect()
    assert summaries_in(tmp_path) == [("x", step, 1) for step in range(3)]


def test_gradients_pass_a_summary_and_do_not_repeat_it(tmp_path):
    @fg.function
    def cube(x):
        with fg.summary.record_if(x > 0):
            fg.summary.histogram("x", x, buckets=1)
        return x**3

    x = fg.Variable(2.0)
    with fg.summary.create_file_writer(tmp_path).as_default(0), fg.GradientTape() as tape:
        y = cube(x)
    assert tape.gradient(y, x).numpy() == 12
    assert summaries_in(tmp_path) == [("x", 0, [[2, 2, 1]])]


def test_the_step_around_a_summary_stays_compiled(tmp_path):
    w = fg.Variable(fg.eye(64))

    @fg.function
    def step(x):
        y = x @ w
        fg.summary.scalar("sum", fg.reduce_sum(y))
        w.assign_add(y @ y)

    x = fg.eye(64)
    with fg.summary.create_file_writer(tmp_path).as_default(0):
        step(x)
        with fg.profile() as profile:
            step(x)
    assert "xla" in profile.summary(None)
    assert "MatMul" not in profile.summary(None)
    assert summaries_in(tmp_path) == [("sum", 0, 64), ("sum", 0, 128)]


def test_a_function_on_a_worker_writes_summaries_and_checkpoints_on_the_client(tmp_path):
    with fg.EagerContext(), fg.LocalCluster(num_workers=1), fg.device("/job:worker/task:0"):
        count = fg.Variable(0, dtype=fg.int64)
        checkpoint = fg.train.Checkpoint(count=count)

        @fg.function
        def step():
            for _ in fg.range(2):
                fg.summary.scalar("count", count.assign_add(1))
            checkpoint.write(tmp_path / "ckpt")

        with fg.summary.create_file_writer(tmp_path).as_default(count):
            step()
            fg.summary.histogram("eager", count, buckets=1)
    assert summaries_in(tmp_path) == [("count", 1, 1), ("count", 2, 2), ("eager", 2, [[2, 2, 1]])]
    assert fg.train.load_variable(tmp_path / "ckpt", "count/.ATTRIBUTES/VARIABLE_VALUE") == 2


class Logging(fg.Module):
    @fg.function(input_signature=[fg.TensorSpec([])])
    def __call__(self, x):
        fg.summary.scalar("x", x, step=0)
        return x + 1


def test_a_saved_model_holds_no_summaries(tmp_path):
    model = Logging()
    with fg.summary.create_file_writer(tmp_path).as_default():
        model(1.0)
        with pytest.raises(fg.errors.UnimplementedError, match="writes summaries"):
            fg.saved_model.save(model, tmp_path / "model")
    fg.saved_model.save(model, tmp_path / "model")
    with fg.summary.create_file_writer(tmp_path).as_default():
        assert fg.saved_model.load(tmp_path / "model")(5.0).numpy() == 6
    assert summaries_in(tmp_path) == [("x", 0, 1)]


def test_a_model_from_tensorflow_cannot_write_summaries(tf, tmp_path):
    model = tf.Module()
    model.writer = tf.summary.create_file_writer(
        str(tmp_path / "logs"), experimental_trackable=True
    )

    def log():
        with model.writer.as_default():
            return tf.summary.scalar("x", 1.0, step=0)

    model.log = tf.function(log, [], autograph=False)
    model.double = tf.function(lambda x: x * 2, [tf.TensorSpec([])], autograph=False)
    tf.saved_model.save(model, str(tmp_path / "model"))
    model.writer.close()
    fg.io.gfile.rmtree(tmp_path / "logs")
    loaded = fg.saved_model.load(tmp_path / "model")
    assert loaded.double(2.0).numpy() == 4
    with pytest.raises(fg.errors.UnimplementedError, match="Summary"):
        loaded.log()
    assert not (tmp_path / "logs").exists()
