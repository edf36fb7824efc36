"""Products and sums keep their values in the forms that XLA is given."""

import numpy as np
import pytest

import funcgraph as fg

SIZES = {"a": 1, "b": 3, "h": 4, "i": 20, "j": 24, "k": 64, "l": 5, "z": 0}
EQUATIONS = [
    "aik,khj->aihj",
    "aihk,ajhk->ahij",
    "bhij,bjhk->bihk",
    "aihk,hkj->aij",
    "bik,bkj->jbi",
    "bilk,bilj->kj",
    "bilj,bilk->kj",
    "lkij,jk->li",
    "kijl,ijlk->k",
    "ijk,ijk->",
    "ijk,k->ji",
    "ijk,b->bijk",
    "ijk,kz->ijz",
]


def whole_numbers(*dims, dtype=np.float32):
    """Their sums are exact in any order."""
    return np.random.default_rng(dims).integers(-3, 4, dims).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products(dtype):
    terms = [equation.partition("->")[0].split(",") for equation in EQUATIONS]
    pairs = [[whole_numbers(*map(SIZES.get, x), dtype=dtype) for x in pair] for pair in terms]

    def products(einsum, pairs):
        return [einsum(equation, *pair) for equation, pair in zip(EQUATIONS, pairs, strict=True)]

    found = fg.function(products)(fg.einsum, fg.nest.map_structure(fg.constant, pairs))
    for ours, expected in zip(found, products(np.einsum, pairs), strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)


def test_weights_are_not_copied():
    project = fg.function(lambda x, w: fg.einsum("aik,khj->aihj", x, w))
    hlo = project.get_concrete_function(fg.zeros([1, 20, 64]), fg.zeros([64, 4, 24])).dump("hlo")
    assert " transpose(" not in hlo and " copy(" not in hlo


def test_sums_and_what_is_added_to_them():
    cases = [
        ((100, 64), (1,)),
        ((100, 1, 64), (0,)),
        ((40, 1000), (0, 1)),
        ((1, 7, 70, 16), (1, 2)),
        ((3, 70, 40), (1,)),
        ((70, 3, 40), (0, 2)),
        ((3, 4, 400), (0, 1)),
        ((5, 1009), (1,)),
        ((2, 64 * 1009), (1,)),
    ]
    arrays = [whole_numbers(*dims) for dims, _ in cases]
    arrays[0][:3, 0] = np.inf, -np.inf, np.nan

    def sums(total, arrays):
        # Terms that were added to so large a number one by one would be lost.
        totals = [total(x, axes) for x, (_, axes) in zip(arrays, cases, strict=True)]
        return [*totals, total(abs(arrays[1]), (0, 1)) + 2.0**26]

    found = fg.function(sums)(fg.reduce_sum, list(map(fg.constant, arrays)))
    for ours, expected in zip(found, sums(np.sum, arrays), strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)


def test_softmax_of_long_rows_is_shifted_by_their_largest():
    logits = np.full((100, 100), -1000, np.float32) - 1000 * (1 - np.eye(100, dtype=np.float32))
    np.testing.assert_array_equal(fg.function(fg.nn.softmax)(logits), np.eye(100))
