"""One thread at a time is within a critical section."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import funcgraph as fg


def test_eager_and_traced_threads_lose_no_update():
    section, total = fg.CriticalSection(), fg.Variable(0)

    def add(x):
        # A host op between the read and the write, where other threads could get in.
        def slowly():
            return total.assign(fg.strings.to_number(fg.as_string(total + x), fg.int32)) + 0

        return section.execute(slowly)

    adders = [add, fg.function(add)] * 20
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda f: int(f(fg.constant(2))), adders))
    assert sorted(seen) == list(range(2, 81, 2))


def test_gradients_and_structures_pass_through_a_traced_section():
    section, v = fg.CriticalSection(), fg.Variable(3.0)

    @fg.function
    def gradients(x):
        with fg.GradientTape() as tape:
            tape.watch(x)
            found = section.execute(lambda: {"y": x * x * v, "none": None})
        assert found["y"].shape == []
        return tape.gradient(found["y"], [x, v])

    assert list(map(float, gradients(fg.constant(2.0)))) == [12, 4]


def test_an_error_frees_the_section_and_entering_it_twice_is_one():
    section, twin = (fg.CriticalSection(shared_name="one") for _ in range(2))
    with pytest.raises(ValueError, match="already"):
        section.execute(lambda: twin.execute(lambda: 0))
    pick = fg.function(lambda i: section.execute(lambda: fg.gather([5], i)))
    with pytest.raises(fg.errors.InvalidArgumentError):
        pick(fg.constant(1))
    assert pick(fg.constant(0)) == 5
