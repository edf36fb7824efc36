"""Wrappers add a device, a residual connection or dropout to a recurrent cell."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same


class Cell(fg.Module):
    state_size, output_size = (500, 500), 500

    def __init__(self):
        self.gain = fg.Variable(2.0)

    def __call__(self, inputs, state):
        return inputs * self.gain, tuple(x + 1 for x in state)


def step(cell, is_traced=False):
    inputs = fg.ones([2, 500])
    run = fg.function(lambda x, state: cell(x, state)) if is_traced else cell
    return run(inputs, cell.get_initial_state(inputs))


@pytest.mark.parametrize("is_traced", [False, True])
def test_wrappers_nest_and_keep_the_cells_variables(is_traced):
    cell = fg.nn.RNNCellDeviceWrapper(fg.nn.RNNCellResidualWrapper(Cell()), "/CPU:0")
    ones = np.ones([2, 500], np.float32)
    assert_same(step(cell, is_traced), [3 * ones, ones, ones])
    assert len(cell.trainable_variables) == 1
    assert_same(step(fg.nn.RNNCellResidualWrapper(Cell(), fg.subtract), is_traced)[0], -ones)


@pytest.mark.parametrize("is_traced", [False, True])
def test_dropout_scales_what_it_keeps_and_spares_what_the_visitor_says(is_traced):
    def first_only(state):
        return (True, False) if isinstance(state, tuple) else True

    cell = fg.nn.RNNCellDropoutWrapper(
        Cell(), 0.5, 0.5, 0.25, seed=1, dropout_state_filter_visitor=first_only
    )
    outputs, state = step(cell, is_traced)
    assert [np.unique(x).tolist() for x in (outputs, *state)] == [[0, 8], [0, 4], [1]]
    np.testing.assert_allclose([np.mean(outputs), np.mean(state[0])], [2, 1], 0.2)


def test_variational_dropout_has_one_mask_for_all_rows_and_steps():
    options = {"output_keep_prob": 0.5, "variational_recurrent": True, "seed": 1}
    cell = fg.nn.RNNCellDropoutWrapper(Cell(), dtype=fg.float32, **options)
    first, second = step(cell)[0], step(cell)[0]
    assert_same(first[0], second[1])
    assert np.unique(first).tolist() == [0, 4]
    with pytest.raises(ValueError, match="needs a dtype"):
        fg.nn.RNNCellDropoutWrapper(Cell(), **options)
