import collections
import os
import unittest

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.protos.cluster_pb2 import JobDef
from support.scripts import printed_by

NAN, INF = float("nan"), float("inf")
Pair = collections.namedtuple("Pair", "x y")


def rows(tf):
    """For each assertion, arguments with which it holds, and others with which it fails."""
    c = tf.constant
    half, brain = c([1.0], tf.float16), c([1.0], tf.bfloat16)
    equal = [
        *[(c([1, 2]), [1.0, 2.0]), (c([NAN]), [NAN]), (c(["é"]), ["é"]), (c("a"), b"a")],
        *[([c(1), c(2)], (1, 2)), (tf.Variable([1]), c([1])), (tf.TensorShape([None]), [None])],
        *[(brain, [1]), (c([True]), [1]), (tf.zeros([0]), []), (c([[1]]).shape, (1, 1))],
    ]
    unequal = [
        *[(c([1, 2]), [1, 3]), (c([1]), 1), (c([1, 1]), [1]), (c(0.1), 0.1), (c(["a"]), ["b"])],
        *[(c([NAN]), [0.0]), (c(["1"]), [1]), (c(2**53 + 1), 2**53), (tf.zeros([0, 1]), [])],
    ]
    near = [
        *[(c(0.1), 0.1), (c([NAN, INF]), [NAN, INF]), (100.0, 101.0, 0.01, 0), (c(1j), 1j)],
        *[({"a": c(1.0), "b": [c([1.0]), 2]}, {"a": 1, "b": [[1], 2]}), (brain, [1.0])],
        *[(Pair(c(1.0), c([2.0])), {"x": 1, "y": [2]}), (1.0, 2.0, 0.5, 0)],
    ]
    far = [
        *[(c(1.0), 1.00001), (c([NAN]), [1.0]), (INF, -INF), (2.0, 1.0, 0.5, 0), (c([1.0]), 1.0)],
        *[({"a": c(1.0)}, {"a": 2}), ({"a": 1}, {"b": 1}), ([c([1.0]), 2], [[1], 3])],
        *[(c(1j), -1j), (c([1], tf.uint8), c([2], tf.uint8)), ([{"a": 1}], [{"a": 2}])],
    ]
    return {
        "AllEqual": (equal, unequal),
        "NotAllEqual": (unequal, equal),
        "AllClose": (near, far),
        "NotAllClose": (far, near),
        "AllCloseAccordingToType": (
            [(half, [1.001]), ([1.01], brain)],
            [(half, [1.01]), (c([1.0]), [1.001]), (brain, [1.1])],
        ),
        "Near": ([(c([1.0]), 1.5, 0.5), (INF, INF, 0)], [(1, 1.6, 0.5), (NAN, NAN, 1)]),
        "ArrayNear": ([([1, 2], c([1.1, 2]), 0.2)], [([100], [101], 0.5)]),
        "NDArrayNear": ([(np.ones(4), np.zeros(4), 2.1)], [(np.ones(4), np.zeros(4), 2)]),
        "AllGreater": ([(c([2, 3]), 1)], [(c([1, 3]), 1), ([NAN], 1)]),
        "AllGreaterEqual": ([(c([1, 3]), c(1))], [(c([0, 3]), 1)]),
        "AllLess": ([(c([2, 3]), 4)], [(c([1, 3]), 3)]),
        "AllLessEqual": ([(c([1, 3]), 3)], [(c([0, 4]), 3)]),
        "AllInRange": (
            [(c([0, 1]), 0, 1)],
            [([0, 1], 0, 1, True), ([0, 1], 0, 1, False, True), ([NAN], 0, 1), ([True], 0, 1)],
        ),
        "AllInSet": ([(c([[1, 2]]), {1, 2, 3})], [(c([1, 4]), [1, 2])]),
        "DTypeEqual": ([(c(1), np.int32), (c(1.0), tf.float32)], [(c(1), np.int64)]),
        "ShapeEqual": ([(np.ones([2]), c([1, 2]))], [(np.ones([1, 2]), c([1, 2]))]),
        "DictEqual": (
            [({"a": c([0.1, 2])}, {"a": [0.1, 2]}), ({"a": None}, {"a": None})],
            [({"a": c([1, 2])}, {"a": [1, 3]}), ({"a": 1}, {"b": 1}), ({"a": "x"}, {"a": "y"})],
        ),
        "DeviceEqual": ([("/cpu:0", "/device:CPU:0")], [("/cpu:0", "/cpu:1")]),
        "Len": ([(c([1, 2]), 2)], [([1], 2), (3, 1)]),
        "Empty": ([([],)], [([0],), (None,)]),
        "NotEmpty": ([([0],)], [([],)]),
        "Between": ([(1, 1, 2)], [(0, 1, 2), (3, 1, 2)]),
        "StartsWith": ([("ab", "a")], [("ab", "b")]),
        "NotStartsWith": ([("ab", "b")], [("ab", "a")]),
        "EndsWith": ([("ab", "b")], [("ab", "a")]),
        "NotEndsWith": ([("ab", "a")], [("ab", "b")]),
        "RegexMatch": ([("a\nb", ["x", "^b"])], [("ab", ["x"]), ("ab", "a")]),
        "ContainsInOrder": ([(["a", "c"], "abc")], [(["c", "a"], "abc")]),
        "MultiLineEqual": ([("a\nb", "a\nb")], [("a\nb", "a\nc")]),
        "ItemsEqual": ([([1, 2], [2, 1])], [([1, 1], [1])]),
        "SameElements": ([([1, 1, 2], [2, 1])], [([1], [1, 2]), ([1, 2], [1]), ("a", "a")]),
        "ContainsSubset": ([([1], [1, 2])], [([3], [1, 2])]),
        "NoCommonElements": ([([1], [2])], [([1], [1, 2])]),
        "ContainsSubsequence": ([([1, 2, 3], [1, 3])], [([1, 2, 3], [3, 1])]),
        "ContainsExactSubsequence": ([([1, 2, 3], [2, 3]), ([], [])], [([1, 2, 3], [1, 3])]),
        "SequenceStartsWith": ([([1], [1, 2])], [([2], [1, 2]), ([], [1])]),
        "SequenceAlmostEqual": ([([1], [1 + 1e-9])], [([1], [1.1]), ([1], [1, 1])]),
        "JsonEqual": ([('{"a":1}', '{ "a": 1 }')], [("[1]", "[2]")]),
        "RaisesRegexp": ([(ValueError, "x", int, "x")], [(ValueError, "y", int, "x")]),
        "RaisesWithLiteralMatch": (
            [(KeyError, "'a'", {}.__getitem__, "a")],
            [(KeyError, "a", {}.__getitem__, "a"), (KeyError, "a", str)],
        ),
    }


def holds(assertion, *arguments):
    try:
        assertion(*arguments)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("name", rows(fg))
def test_an_assertion_holds_and_fails_as_tensorflows_does(tf, name):
    for library in (tf, fg):
        assertion = getattr(library.test.TestCase(), f"assert{name}")
        good, bad = rows(library)[name]
        with np.errstate(all="ignore" if library is tf else "warn"):
            outcomes = [holds(assertion, *arguments) for arguments in good + bad]
        assert outcomes == [True] * len(good) + [False] * len(bad), library.__name__


def test_a_proto_is_compared_with_another_or_with_text():
    check = fg.test.TestCase().assertProtoEquals
    others = ["name: 'a'", JobDef(name="a"), "name: 'b'", JobDef(name="b"), 3]
    assert [holds(check, x, JobDef(name="a")) for x in others] == [True, True, False, False, False]


def test_a_failure_says_where_and_what():
    with pytest.raises(AssertionError, match=r"(?s)a\['w'\].* 1 of 2 .*\[1\]: 2.0 and 2.5 : mine"):
        fg.test.TestCase().assertAllClose({"w": fg.constant([1.0, 2])}, {"w": [1, 2.5]}, msg="mine")


def test_assertions_about_errors_need_the_right_error():
    def outcomes(manager):
        def run(action):
            with manager():
                action()

        actions = [lambda: fg.ones([2]) + fg.ones([3]), lambda: fg.reshape([1], [2]), str]
        return [holds(run, action) for action in [*actions, lambda: int("broadcast")]]

    case = fg.test.TestCase()
    assert outcomes(case.assertRaisesIncompatibleShapesError) == [True, False, False, False]
    assert outcomes(lambda: case.assertRaisesOpError("Reshape")) == [False, True, False, False]
    by_test = outcomes(lambda: case.assertRaisesWithPredicateMatch(ValueError, lambda e: e.args))
    assert by_test == [False, False, False, True]


def test_an_assertion_in_a_traced_function_is_made_in_each_call():
    case = fg.test.TestCase()
    check = fg.function(lambda x: case.assertAllClose({"y": x * 2}, b={"y": [2, 4]}))
    check(fg.constant([1.0, 2.0]))
    with pytest.raises(fg.errors.OpError, match="differ in 1 of 2"):
        check(fg.constant([1.0, 3.0]))


def test_evaluate_keeps_the_structure():
    slices = fg.IndexedSlices(fg.constant([[1.0]]), fg.constant([2]))
    found = fg.test.TestCase().evaluate({"a": Pair(fg.Variable(1), None), "b": lambda: [slices]})
    assert found["a"] == Pair(1, None) and type(found["a"].x) is np.int32
    assert (found["b"][0].indices.tolist(), found["b"][0].dense_shape) == ([2], None)


@pytest.mark.parametrize("absl_first", [False, True])
def test_it_mixes_with_absls_parameterized_and_cleans_up(absl_first):
    from absl.testing import parameterized

    bases, paths, draws = [fg.test.TestCase, parameterized.TestCase], [], []

    class Case(*(reversed(bases) if absl_first else bases)):
        @parameterized.parameters(1, 2, 3)
        def test_small(self, n):
            folder, file = self.create_tempdir("a/b"), self.create_tempfile(content="é")
            paths.extend([self.get_temp_dir(), folder, file, folder.create_file("c", b"x")])
            assert all(map(os.path.exists, paths[-4:])) and file.read_bytes() == "é".encode()
            assert self.get_temp_dir() == paths[-4] and not os.listdir(paths[-4])
            self.enter_context(fg.name_scope("scope"))
            with self.test_session() as session, self.assertRaisesOpError("Reshape"):
                draws.append((session.run(fg.random.uniform([])), np.random.rand()))
                fg.reshape([1], [2])
            self.assertDictEqual({"n": fg.constant([n // 3, 0])}, {"n": [0, 0]})

        @fg.test.disable_with_predicate(lambda: not fg.test.is_gpu_available(), "No GPU")
        def test_on_a_gpu(self):
            self.fail()

    with fg.EagerContext():
        result = unittest.defaultTestLoader.loadTestsFromTestCase(Case).run(unittest.TestResult())
    assert (result.errors, result.testsRun, len(result.failures)) == ([], 4, 1)
    assert len(result.skipped) == len(set(draws)) == 1 and not any(map(os.path.exists, paths))


def test_main_runs_the_tests_and_needs_no_absl():
    assert printed_by("""
        class Case(fg.test.TestCase):
            def test_print(self):
                with self.captureWritesToStream(sys.stderr) as printed:
                    fg.print("caught")
                print(printed.contents().strip(), "absl" in sys.modules)
        fg.test.main()
    """) == ["caught False"]


def test_compute_gradient_gives_tensorflows_jacobians(tf):
    def program(tf):
        def f(table, z, unused):
            rows = tf.gather(table, [1, 1, 0])
            return tf.complex(rows, rows**2) * z

        return tf.test.compute_gradient(f, [np.array([1.0, 2.0]), np.array(1 + 2j), np.ones(1)])

    for ours, theirs in zip(*(sum(program(x), ()) for x in (fg, tf)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9, strict=True)


def test_ragged_and_sparse_values_are_compared_by_their_parts():
    case, rows = fg.test.TestCase(), [[[1.0], []], [[2.0, 3.0]]]
    ragged = fg.RaggedTensor.from_nested_row_lengths([1.0, 2.0, 3.0], [[2, 1], [1, 0, 2]])
    square = fg.RaggedTensor.from_row_lengths([1, 2], [1, 1])
    sparse, moved = (fg.SparseTensor([[i]], [1.0], [3]) for i in (0, 1))
    value = case.evaluate(ragged)
    assert (value.to_list(), value.shape, value.ragged_rank) == (rows, (2, None, None), 2)
    assert case.evaluate(sparse).dense_shape.tolist() == [3]
    alike = [(ragged, rows), (value, ragged), ([square], [[[1], [2]]]), (sparse, sparse)]
    unlike = [(ragged, [[[1.0], [2.0]], [[3.0]]]), (ragged, rows[:1]), (sparse, moved)]
    unlike += [(square, np.array([[1], [2]])), (ragged, [[[1.0], []], [[2.0, 4.0]]])]
    for check in (case.assertAllEqual, case.assertAllClose):
        assert [holds(check, *pair) for pair in alike + unlike] == [True] * 4 + [False] * 5
    fg.function(lambda x: case.assertAllEqual(x, rows))(ragged)


class TestAssertionsWhileTracing(fg.test.TestCase):
    def test_they_cause_no_retrace(self):
        checked = fg.function(lambda x: self.assertIsNotNone(x.shape.rank))
        checked(fg.ones([2])), checked(fg.ones([2]))
        self.assertEqual(checked.experimental_get_tracing_count(), 1)
