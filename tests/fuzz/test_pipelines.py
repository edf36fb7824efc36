"""Random pipelines give TensorFlow's elements, in Python, in a traced loop and after a restore."""

import random

import numpy as np

import funcgraph as fg
from support.mutations import seeds
from support.pipelines import outcomes, plain


def source(tf, rng, folder):
    """A dataset of int64 scalars."""
    numbers = [rng.randrange(20) for _ in range(rng.choice([0, 1, 5, 12]))]
    match rng.randrange(5):
        case 0:
            return tf.data.Dataset.range(len(numbers))
        case 1:
            kind, path = rng.choice(["", "GZIP", "ZLIB"]), str(folder / f"{rng.random()}.tfrecord")
            with tf.io.TFRecordWriter(path, kind) as writer:
                for number in numbers:
                    writer.write(b"%d" % number)
            text = tf.data.TFRecordDataset([path, path], kind, None, rng.choice([None, 2]))
        case 2:
            path = folder / f"{rng.random()}.txt"
            path.write_text("".join(f"{number}\n" for number in numbers))
            text = tf.data.TextLineDataset(str(path))
        case _:
            return tf.data.Dataset.from_tensor_slices(np.array(numbers, np.int64))
    return text.map(lambda line: tf.strings.to_number(line, tf.int64))


def extended(tf, data, rng, folder):
    """One more step, from scalars to scalars."""
    n, seed, flag = rng.randint(1, 4), rng.randint(1, 99), rng.random() < 0.5
    Dataset, threads, zero = tf.data.Dataset, rng.choice([None, 2]), np.int64(0)

    def digest(rows):
        return tf.reduce_sum(tf.cumsum(rows)) % 101

    def few(x):
        return Dataset.range(x % 3).map(lambda i: i + x)

    steps = [
        lambda: data.map(lambda x: x * n + 1, threads),
        lambda: data.map(lambda x: tf.cast(tf.cast(x, tf.float32) * 0.5, tf.int64)),
        lambda: data.map(lambda x: x * 3 if x % 2 == 0 else x - n),
        lambda: data.filter(lambda x: x % (n + 1) != 0),
        lambda: data.shuffle(3 * n, seed, flag),
        lambda: data.take(3 * n),
        lambda: data.skip(n),
        lambda: data.shard(n, seed % n),
        lambda: data.repeat(n % 3),
        lambda: data.repeat().take(5 * n),
        lambda: data.prefetch(n),
        lambda: data.unique(),
        lambda: data.take_while(lambda x: x != n),
        lambda: data.batch(n, flag).map(digest),
        lambda: data.map(lambda x: x + n).batch(n, flag).shuffle(2, seed).unbatch(),
        lambda: data.batch(n + 1).rebatch(n, flag).map(digest),
        lambda: data.map(lambda x: tf.range(x % 4)).padded_batch(n).map(tf.reduce_sum),
        lambda: data.window(n, 2, 1 + flag).flat_map(lambda rows: rows.batch(n)).map(digest),
        lambda: data.enumerate(n).map(lambda i, x: i * x % 17),
        lambda: data.scan(zero, lambda total, x: ((total + x) % 23, total)),
        lambda: data.flat_map(few),
        lambda: data.interleave(few, n, 1 + flag, threads and 1),
        lambda: data.group_by_window(lambda x: x % 3, lambda _, x: x.batch(n).map(digest), n),
        lambda: data.concatenate(source(tf, rng, folder)),
        lambda: Dataset.zip(source(tf, rng, folder), data).map(lambda a, b: a - b),
    ]
    return rng.choice(steps)()


def pipeline(tf, seed, folder):
    rng = random.Random(seed)
    data = source(tf, rng, folder)
    for _ in range(rng.randint(2, 5)):
        data = extended(tf, data, rng, folder)
    return data


def described(data):
    return plain(data.element_spec), int(data.cardinality()), outcomes(iter(data), 10_000)


@fg.function(jit_compile=False)
def listed(data):
    rows = fg.TensorArray(fg.int64, 0, dynamic_size=True, element_shape=[])
    for row in data:
        rows = rows.write(rows.size(), row)
    return rows.stack()


def test_random_pipelines_are_tensorflows_however_they_are_read(tf, tmp_path):
    for library in (tf, fg):
        library.random.set_seed(None)
    for seed in seeds(40):
        expected = described(pipeline(tf, seed, tmp_path))
        assert described(pipeline(fg, seed, tmp_path)) == expected, seed

        numbers = [number for *_, number in expected[-1]]
        assert listed(pipeline(fg, seed, tmp_path)).numpy().tolist() == numbers, seed

        first, second = (pipeline(fg, seed, tmp_path).as_numpy_iterator() for _ in range(2))
        taken = [next(first) for _ in range(seed % (len(numbers) + 1))]
        second.restore(first.save())
        assert taken + list(second) == numbers, seed
