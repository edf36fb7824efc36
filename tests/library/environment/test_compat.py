import importlib
import pathlib

import numpy as np
import pytest

import funcgraph as fg

v1 = fg.compat.v1


def test_the_helpers_give_what_tensorflows_give(tf):
    def outcome(function, value):
        try:
            return function(value)
        except TypeError:
            return TypeError

    def program(tf):
        compat = tf.compat
        functions = compat.as_bytes, compat.as_str, compat.as_text, compat.as_str_any
        values = ["é", "é".encode(), bytearray(b"a"), 3, None, pathlib.Path("a/b")]
        found = [outcome(f, x) for f in (*functions, compat.path_to_str) for x in values]
        found += [compat.integral_types, compat.real_types, compat.complex_types]
        for shape in map(tf.TensorShape, ([2, 3], [None], None)):
            found.append(compat.dimension_value(compat.dimension_at_index(shape, 0)))
        with compat.forward_compatibility_horizon(2040, 5, 2):
            found += [compat.forward_compatible(2040, 5, day) for day in (1, 2)]
        found += [compat.forward_compatible(year, 1, 1) for year in (2020, 2040)]
        found += [x.limits for x in (tf.float32, tf.int8, tf.uint8, tf.bool)]
        return [*found, compat.as_bytes("é", "latin-1"), tf.dtypes.cast(1.5, tf.int32).numpy()]

    assert program(fg) == program(tf)


def test_v2_is_the_top_level():
    v2 = importlib.import_module("funcgraph.compat.v2")
    v2.enable_v2_behavior()
    assert (v2.function, v2.nn, v2.compat.v2) == (fg.function, fg.nn, fg.compat.v2)
    assert v2.__version__ == v2.version.VERSION == fg.__version__ and "matmul" in dir(v2)
    assert int(v2.function(lambda x: v2.math.square(x), jit_compile=False)(v2.constant(3))) == 9


def test_the_names_of_v1_mean_what_they_do_in_tensorflow(tf):
    def program(tf):
        v1 = tf.compat.v1
        with v1.name_scope(None, "outer", []), v1.name_scope("inner", "unused") as prefix:
            variable = tf.Variable(1.0, name="v")
        v1.assign_sub(v1.assign_add(v1.assign(variable, 5.0), 2.0), 1.0)
        v1.set_random_seed(3)
        outside = tf.function(lambda: tf.constant(v1.executing_eagerly_outside_functions()))
        draw = np.round(tf.random.uniform([]).numpy(), 5)
        return prefix, variable.name, float(variable), bool(outside()), draw

    assert program(fg) == program(tf)


@pytest.mark.parametrize(
    "name", ["Session", "placeholder", "Graph", "variable_scope", "disable_eager_execution"]
)
def test_graph_mode_says_that_it_is_out_of_scope(name):
    with pytest.raises(AttributeError, match="out of funcgraph's scope"):
        getattr(v1, name)


def test_logging_goes_through_the_logger_with_the_callers_line(caplog):
    logging = v1.logging
    with caplog.at_level(logging.DEBUG, "funcgraph"):
        logging.set_verbosity(logging.INFO)
        assert logging.get_verbosity() == fg.get_logger().level == logging.INFO
        logging.debug("hidden")
        logging.warn("%s", "shown")
        for i in range(5):
            logging.log_every_n(logging.INFO, "every %d", 3, i)
            logging.log_first_n(logging.INFO, "first %d", 1, i)
            logging.log_if(logging.ERROR, "if %d", i == 4, i)
    assert caplog.messages == ["shown", "every 0", "first 0", "every 3", "if 4"]
    assert {record.pathname for record in caplog.records} == {__file__}


def test_the_former_names_for_files_do_what_tensorflows_do(tf, tmp_path):
    def program(v1, root):
        gfile = v1.gfile
        gfile.MakeDirs(f"{root}/a")
        gfile.MkDir(dirname=f"{root}/b")
        with v1.python_io.TFRecordWriter(f"{root}/a/x") as writer:
            writer.write(b"record")
        gfile.Copy(f"{root}/a/x", f"{root}/a/y")
        gfile.Rename(f"{root}/a/y", newname=f"{root}/b/z")
        gfile.Remove(f"{root}/a/x")
        with gfile.Open(f"{root}/b/z", "rb") as file:
            found = [file.read(), list(v1.io.tf_record_iterator(f"{root}/b/z"))]
        found += [gfile.Stat(f"{root}/b/z").length, len(gfile.Glob(f"{root}/*/*"))]
        gfile.DeleteRecursively(f"{root}/a")
        found += [gfile.Exists(f"{root}/a"), gfile.IsDirectory(root), gfile.ListDirectory(root)]
        return found, [files for _, _, files in gfile.Walk(root, in_order=False)]

    assert program(v1, f"{tmp_path}/ours") == program(tf.compat.v1, f"{tmp_path}/theirs")


def test_the_older_where_chooses_rows(tf):
    def program(tf):
        x, rows = tf.reshape(tf.range(4), [2, 2]), tf.constant([True, False])
        results = tf.compat.v1.where(rows, x, -x), tf.compat.v1.where(x > 1)
        return [result.numpy().tolist() for result in results]

    assert program(fg) == program(tf)


@pytest.mark.parametrize("name", ["qint8", "qint16", "qint32", "quint8", "quint16"])
def test_a_quantized_dtype_can_be_named_but_no_tensor_has_it(tf, name):
    dtype = getattr(fg, name)
    assert dtype.is_quantized and dtype.as_datatype_enum == getattr(tf, name).as_datatype_enum
    for make in (fg.constant, fg.zeros, fg.cast):
        with pytest.raises((TypeError, fg.errors.UnimplementedError), match=name):
            make([1], dtype)
