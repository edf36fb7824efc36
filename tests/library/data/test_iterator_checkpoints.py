import pytest

import funcgraph as fg
from support.pipelines import PIPELINES, outcomes

D = fg.data.Dataset


@pytest.mark.parametrize("name", PIPELINES)
def test_a_restored_iterator_goes_on_with_the_same_elements(name, tmp_path):
    """Whatever was saved, the later passes agree too."""
    original, fresh = (PIPELINES[name](fg, D) for _ in range(2))
    for taken in (0, 1, 3, 7):
        iterator, twin = iter(original), iter(fresh)
        outcomes(iterator, taken)
        path = fg.train.Checkpoint(iterator=iterator).write(tmp_path / "state")
        fg.train.Checkpoint(iterator=twin).read(path).assert_consumed()
        assert outcomes(twin, 20) == outcomes(iterator, 20)
        assert outcomes(iter(fresh), 20) == outcomes(iter(original), 20)


def test_an_unseeded_shuffle_resumes_with_its_buffer_and_its_later_passes():
    def pipeline():
        words = D.range(30).map(fg.as_string)
        return words.shuffle(10).repeat(3).prefetch(4).as_numpy_iterator()

    iterator, twin = pipeline(), pipeline()
    seen = [next(iterator) for _ in range(12)]
    twin.restore(iterator.save())
    rest = list(twin)
    assert rest == list(iterator)
    assert sorted(map(int, seen + rest[:18])) == list(range(30))


def test_restoring_moves_an_iterator_that_a_trace_has_captured(tmp_path):
    iterator = iter(D.range(10))
    step, checkpoint = fg.function(lambda: next(iterator)), fg.train.Checkpoint(iterator=iterator)
    step()
    path = checkpoint.save(tmp_path / "state")
    assert [step(), step()] == [1, 2]
    checkpoint.restore(path)
    assert step() == 1
    assert step.experimental_get_tracing_count() == 1


def test_an_iterator_that_is_attached_later_is_restored_then(tmp_path):
    iterator = iter(D.range(5))
    next(iterator)
    path = fg.train.Checkpoint(iterator=iterator).write(tmp_path / "state")
    late = fg.train.Checkpoint()
    late.read(path)
    late.iterator = iter(D.range(5))
    assert next(late.iterator) == 1


def test_a_generator_says_that_it_cannot_be_saved(tmp_path):
    iterator = iter(D.from_generator(lambda: range(3), fg.int32).prefetch(1))
    next(iterator)
    with pytest.raises(fg.errors.UnimplementedError, match=r"generator(.|\n)*test_iterator_check"):
        fg.train.Checkpoint(iterator=iterator).write(tmp_path / "state")
    assert next(iterator) == 1


@pytest.mark.parametrize("other", [D.range(5).skip(1), D.range(5).batch(2), D.range(5).shuffle(2)])
def test_the_state_of_another_pipeline_is_refused(other):
    iterator = other.as_numpy_iterator()
    with pytest.raises(fg.errors.FailedPreconditionError, match="another pipeline"):
        iterator.restore(D.range(5).take(3).as_numpy_iterator().save())
    assert len(list(iterator)) == len(other)


def test_what_is_no_state_is_refused():
    with pytest.raises(fg.errors.DataLossError):
        D.range(1).as_numpy_iterator().restore(b"\x80\x04N.")


def test_tensorflows_iterator_state_is_refused(tf, tmp_path):
    path = tf.train.Checkpoint(iterator=iter(tf.data.Dataset.range(3))).write(str(tmp_path / "c"))
    with pytest.raises(AssertionError):
        fg.train.Checkpoint(iterator=iter(D.range(3))).read(path).assert_consumed()
