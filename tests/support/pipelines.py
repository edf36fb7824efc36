"""Pipelines that run under either library, and their elements as plain Python."""

import collections

import numpy as np

Pair = collections.namedtuple("Pair", "a b")
IMAGES = np.arange(60, dtype=np.uint8).reshape(10, 2, 3)


def plain(value):
    """An element, or its spec, in a form that compares across the libraries."""
    kind = type(value).__name__
    if isinstance(value, dict):
        return kind, {key: plain(x) for key, x in value.items()}
    if isinstance(value, tuple):
        return kind, *map(plain, value)
    if kind.endswith("Spec"):
        if kind == "DatasetSpec":
            return kind, plain(value.element_spec)
        if kind == "NoneTensorSpec":
            return kind
        shape = value.shape.as_list() if value.shape.rank is not None else None
        return kind, value.dtype.name, shape, getattr(value, "ragged_rank", None)
    if hasattr(value, "element_spec"):
        return list(map(plain, value))
    if kind == "SparseTensor":
        return plain((value.indices, value.values, value.dense_shape))
    if kind == "RaggedTensor":
        return kind, value.dtype.name, value.to_list()
    if value is None:
        return None
    return value.dtype.name, value.shape.as_list(), np.asarray(value.numpy()).tolist()


def outcomes(iterator, limit=40):
    """Each element, or the class of the error in its place."""
    found = []
    while len(found) < limit:
        try:
            found.append(plain(next(iterator)))
        except StopIteration:
            break
        except Exception as error:
            found.append(type(error).__name__)
    return found


def growing(tf, D, count=7):
    return D.range(count).map(lambda n: tf.range(n * 3 % 5))


def failing(tf, D):
    values = D.from_tensor_slices([1.0, np.nan, 2.0, np.inf, 3.0, 4.0])
    return values.map(lambda x: tf.debugging.check_numerics(x, "bad"))


def ragged(tf):
    return tf.ragged.constant([[1, 2], [], [3], [4, 5, 6]])


def sparse(tf):
    return tf.SparseTensor([[0, 1], [2, 0], [2, 2]], [1.0, 2.0, 3.0], [3, 4])


def signed(x):
    if x % 2 == 0:
        return x
    return -x


def looked_up(tf, D):
    table = tf.data.experimental.index_table_from_dataset(D.from_tensor_slices(["a", "b"]), 3)
    scale = tf.Variable(2, dtype=tf.int64)
    return D.from_tensor_slices(["b", "x", "a", "y"]).map(lambda word: table.lookup(word) * scale)


def reducer(tf, D):
    sums = tf.data.experimental.Reducer(lambda _: np.int64(0), lambda a, b: a + b, lambda x: x * 2)
    return D.range(9, 0, -1).apply(tf.data.experimental.group_by_reducer(lambda x: x % 3, sums))


def bucketed(tf, D, **options):
    return growing(tf, D, 11).bucket_by_sequence_length(
        lambda x: tf.shape(x)[0], [2, 6], [2, 3, 1], **options
    )


def tens(D, n):
    return D.range(n * 10, n * 10 + n % 4)


PIPELINES = {
    "range": lambda tf, D: D.range(9, 1, -3, output_type=tf.float32),
    "empty range": lambda tf, D: D.range(3, 1).repeat(),
    "counter": lambda tf, D: D.counter(3, -2, tf.int32),
    "tensors": lambda tf, D: D.from_tensors(([1, 2], {"b": "x", "a": Pair(1.5, None)})),
    "slices": lambda tf, D: D.from_tensor_slices((IMAGES[:3], {"s": ["a", "b", "c"]})),
    "string batches": lambda tf, D: D.from_tensor_slices(["a", "bb", ""]).cache().batch(2),
    "list": lambda tf, D: tf.data.experimental.from_list([(1, ["a"]), (2, ["b"])]),
    "ragged slices": lambda tf, D: D.from_tensor_slices(ragged(tf)),
    "ragged batches": lambda tf, D: D.from_tensor_slices(ragged(tf)).shuffle(4, 1).batch(3),
    "ragged unbatched": lambda tf, D: D.from_tensors(ragged(tf)).map(lambda x: x + 1).unbatch(),
    "sparse batches": lambda tf, D: D.from_tensor_slices(sparse(tf)).batch(2),
    "sparse unbatched": lambda tf, D: D.from_tensors(sparse(tf)).unbatch().map(tf.sparse.to_dense),
    "datasets": lambda tf, D: D.from_tensor_slices([D.range(2), D.range(5, 8)]).flat_map(
        lambda x: x
    ),
    "random": lambda tf, D: D.random(4).take(3),
    "random anew": lambda tf, D: D.random(4, True).take(3),
    "list result": lambda tf, D: D.range(2).map(lambda x: [x, [x, x], {"k": 1.0}]),
    "named tuple": lambda tf, D: D.range(2).map(lambda x: Pair(x, x + 1)).map(lambda p: p.b),
    "control flow": lambda tf, D: D.range(4).map(signed, tf.data.AUTOTUNE),
    "state": looked_up,
    "py_function": lambda tf, D: D.range(3).map(lambda x: tf.py_function(abs, [-x], tf.int64)),
    "images": lambda tf, D: (
        D.from_tensor_slices((IMAGES, np.arange(10)))
        .map(lambda x, y: (tf.cast(x, tf.float32) * [1.0, 2.0, 4.0], y + 1), 2)
        .shuffle(4, 7)
        .skip(1)
        .batch(4)
    ),
    "rows that broadcast": lambda tf, D: (
        D.from_tensor_slices(([[1, 2], [3, 4]], [10, 20])).map(lambda x, y: x + y).batch(2)
    ),
    "constants that broadcast": lambda tf, D: D.range(4).map(lambda x: tf.add(x, [1, 2])).batch(2),
    "constant result": lambda tf, D: D.range(3).map(lambda x: (x, 1)).batch(2),
    "reduction in a map": lambda tf, D: D.from_tensor_slices(IMAGES).map(tf.reduce_max).batch(5),
    "reshapes in a map": lambda tf, D: (
        D.from_tensor_slices(IMAGES).map(lambda x: tf.reshape(x, [-1])[..., None]).batch(4)
    ),
    "shuffle": lambda tf, D: D.range(20).shuffle(6, 3),
    "shuffle alike": lambda tf, D: D.range(8).shuffle(100, 0, False),
    "shuffle all": lambda tf, D: D.range(8).shuffle(tf.data.UNKNOWN_CARDINALITY, 5),
    "long shuffle": lambda tf, D: D.range(5000).shuffle(700, 2).skip(4995),
    "shuffle, repeat": lambda tf, D: D.range(5).shuffle(3, 1).repeat(3),
    "shuffle, batch, repeat": lambda tf, D: D.range(5).shuffle(5, 1).batch(2).repeat(2),
    "repeat, shuffle": lambda tf, D: D.range(4).repeat(2).shuffle(3, 1),
    "shuffle twice": lambda tf, D: (x := D.range(4).shuffle(4, 9)).take(3).concatenate(x),
    "parts again": lambda tf, D: D.range(9).shuffle(9, 2).take(2).concatenate(D.range(2)).repeat(3),
    "take and skip": lambda tf, D: D.range(4).repeat().skip(3).take(6).take(-1),
    "skip all": lambda tf, D: D.range(4).skip(-1),
    "take of unknown": lambda tf, D: D.range(9).filter(lambda x: x % 2 == 1).take(3),
    "shard": lambda tf, D: D.range(11).shard(3, 2),
    "take_while": lambda tf, D: D.range(6).take_while(lambda x: x != 3),
    "unique": lambda tf, D: D.from_tensor_slices(list("abacbd")).unique(),
    "enumerate": lambda tf, D: D.from_tensor_slices([5, 6]).enumerate(3),
    "enumerate for ever": lambda tf, D: D.range(2).repeat().enumerate(),
    "zip": lambda tf, D: D.zip({"b": D.range(3), "a": (D.counter(), D.range(9).batch(2))}),
    "concatenate": lambda tf, D: D.from_tensors([1]).concatenate(D.from_tensors([2, 3])),
    "scan": lambda tf, D: D.range(4).scan(
        tf.zeros([0], tf.int64), lambda s, x: (tf.concat([s, [x]], 0), (s, x))
    ),
    "batch": lambda tf, D: D.range(7).batch(2, True).batch(2),
    "unbatch": lambda tf, D: D.range(7).batch(3, True).unbatch(),
    "unbatch of unknown": lambda tf, D: growing(tf, D).unbatch(),
    "rebatch": lambda tf, D: D.range(14).batch(4).rebatch([3, 1, 5]),
    "rebatch evenly": lambda tf, D: D.range(9).batch(4, True).rebatch(2),
    "rebatch and drop": lambda tf, D: D.range(7).batch(2).rebatch(3, True),
    "padded": lambda tf, D: growing(tf, D).map(lambda x: (x, tf.as_string(x), 1.0)).padded_batch(3),
    "padded to shapes": lambda tf, D: (
        growing(tf, D).map(lambda x: {"a": x, "b": x[:, None]})
    ).padded_batch(3, {"a": [5], "b": [None, 2]}, {"a": np.int64(-1), "b": None}, True),
    "padded too little": lambda tf, D: growing(tf, D).padded_batch(2, 3),
    "ragged_batch": lambda tf, D: growing(tf, D).map(lambda x: (x, 1)).ragged_batch(3),
    "ragged_batch of matrices": lambda tf, D: (
        growing(tf, D).map(lambda x: x[:, None] + x).ragged_batch(4, True)
    ),
    "sparse_batch": lambda tf, D: growing(tf, D).sparse_batch(3, [6]),
    "buckets": bucketed,
    "buckets to boundaries": lambda tf, D: bucketed(tf, D, pad_to_bucket_boundary=True),
    "window": lambda tf, D: D.range(8).enumerate(1).window(3, 2, 2),
    "window with gaps": lambda tf, D: (
        D.range(9).window(2, 4, 1, True).flat_map(lambda w: w.batch(2))
    ),
    "group_by_window": lambda tf, D: D.range(11, 0, -1).group_by_window(
        lambda x: x % 3, lambda key, window: window.batch(2), 3
    ),
    "group_by_reducer": reducer,
    "flat_map": lambda tf, D: D.range(6).flat_map(lambda n: tens(D, n)),
    "interleave": lambda tf, D: D.range(11).interleave(lambda n: tens(D, n), 3, 2),
    "parallel interleave": lambda tf, D: D.range(11).interleave(lambda n: tens(D, n), 3, 2, 2),
    "cycle tuned": lambda tf, D: D.range(5).interleave(lambda n: tens(D, n), None, None, -1),
    "one by one": lambda tf, D: D.range(12).interleave(lambda n: tens(D, n), 4, None, -1),
    "choose": lambda tf, D: D.choose_from_datasets(
        [D.range(2), D.range(10, 15)], D.range(2).repeat(), False
    ),
    "sample": lambda tf, D: D.sample_from_datasets(
        [D.range(4), D.range(1), D.range(10, 15)], [0.3, 0.0, 0.7], 5
    ),
    "sample and stop": lambda tf, D: D.sample_from_datasets(
        [D.range(3), D.counter(9)], None, 1, True
    ),
    "cache": lambda tf, D: D.range(5).shuffle(5, 1).cache().repeat(2),
    "prefetch": lambda tf, D: D.range(9).prefetch(2).batch(2).prefetch(tf.data.AUTOTUNE),
    "errors": failing,
    "errors ahead": lambda tf, D: failing(tf, D).map(lambda x: x, 2).prefetch(3),
    "errors in a zip": lambda tf, D: D.zip(failing(tf, D), D.range(9)),
    "errors ignored": lambda tf, D: failing(tf, D).ignore_errors(),
    "unequal shapes": lambda tf, D: growing(tf, D, 3).batch(2),
    "cardinality stated": lambda tf, D: (
        D.range(3).filter(lambda x: True).apply(tf.data.experimental.assert_cardinality(3))
    ),
    "padded to cardinality": lambda tf, D: D.from_tensor_slices({"a": [1, 2]}).apply(
        tf.data.experimental.pad_to_cardinality(3)
    ),
    "older forms": lambda tf, D: (
        tf.data.experimental.Counter()
        .apply(tf.data.experimental.take_while(lambda x: x < 5))
        .apply(tf.data.experimental.map_and_batch(lambda x: x * x, 2))
        .apply(tf.data.experimental.enumerate_dataset(1))
    ),
}
