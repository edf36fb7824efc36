"""What each kind of summary writes, beside TensorFlow and as TensorBoard reads it."""

import importlib
import json

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same
from support.events import events_in, summaries_in

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.uniform(-0.2, 1.2, (4, 5, 6, 3)).astype(np.float32)
SOUND = RANDOM.uniform(-1.2, 1.2, (4, 7, 2)).astype(np.float32)


def every_kind(tf, pixels, sound):
    summary, total = tf.summary, tf.reduce_max(pixels)
    written = [
        summary.scalar("max", total, description="The *largest*."),
        summary.scalar("count", 3, step=2**40),
        summary.scalar("", True),
        summary.text("words", [["a", "é"], ["b", ""]]),
        summary.text("one", tf.as_string(total)),
        summary.histogram("pixels", pixels),
        summary.histogram("integers", [1, 2, 2, 9], buckets=tf.constant(4)),
        summary.histogram("same", [3.0, 3.0], buckets=3),
        summary.histogram("empty", pixels[:0], buckets=2),
        summary.histogram("no buckets", pixels, buckets=0),
        summary.histogram("nan", [1.0, np.nan], buckets=2),
        summary.histogram("inf", [1.0, np.inf], buckets=2),
        summary.image("colour", pixels),
        summary.image("grey", tf.cast(abs(pixels[..., :1]) * 99, tf.uint8), max_outputs=9),
        summary.image("none", pixels, max_outputs=0),
        summary.audio("clips", sound, 8000, max_outputs=2),
        summary.audio("silence", sound[:0], 8000),
    ]
    with tf.name_scope("outer"), summary.experimental.summary_scope("a b") as (tag, scope):
        assert (tag, scope) == ("outer/a b", "outer/ab/")
        written.append(summary.write(tag, lambda: tf.cast(sound, tf.float16)))
        written.append(summary.scalar("inner", 1.0))
    with summary.record_if(False):
        written += [summary.scalar("skipped", 1.0), summary.should_record_summaries()]
    return [*written, summary.should_record_summaries()]


def decoded(tf, folder):
    for event in events_in(folder)[1:]:
        (value,) = event.summary.value
        proto = tf.make_tensor_proto(0)
        proto.ParseFromString(value.tensor.SerializeToString())
        parts = [tf.make_ndarray(proto)]
        if value.metadata.plugin_data.plugin_name == "images":
            parts = [parts[0][:2], *map(tf.io.decode_png, parts[0][2:])]
        yield (value.tag, event.step, value.metadata), parts


@pytest.mark.parametrize("sizes", ["eager", "known", "unknown"])
def test_every_kind_is_what_tensorflow_writes(tf, tmp_path, sizes):
    specs = [fg.TensorSpec([None] * 4), fg.TensorSpec([None] * 3)] if sizes == "unknown" else None
    ours = lambda pixels, sound: every_kind(fg, pixels, sound)  # noqa: E731
    ours = ours if sizes == "eager" else fg.function(ours, specs)
    with tf.summary.create_file_writer(str(tmp_path / "tf")).as_default(7):
        expected = every_kind(tf, tf.constant(PIXELS), tf.constant(SOUND))
    with fg.summary.create_file_writer(tmp_path / "fg").as_default(7):
        assert_same(ours(fg.constant(PIXELS), fg.constant(SOUND)), expected)
    pairs = zip(decoded(tf, tmp_path / "fg"), decoded(tf, tmp_path / "tf"), strict=True)
    for (label, got), (expected_label, want) in pairs:
        assert label == expected_label
        assert_same(got, want, label[0])


def dashboards(folder):
    from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer

    multiplexer = plugin_event_multiplexer.EventMultiplexer({"run": str(folder)})
    multiplexer.Reload()
    return multiplexer, data_provider.MultiplexerDataProvider(multiplexer, str(folder))


def test_each_of_tensorboards_plugins_finds_its_summaries(tmp_path):
    with fg.summary.create_file_writer(tmp_path).as_default(7):
        every_kind(fg, fg.constant(PIXELS), fg.constant(SOUND))
    multiplexer, _ = dashboards(tmp_path)
    tags = {"scalar": "max", "histogram": "pixels", "image": "colour", "text": "one"}
    for plugin, tag in (tags | {"audio": "clips"}).items():
        metadata = importlib.import_module(f"tensorboard.plugins.{plugin}.metadata")
        content = multiplexer.PluginRunToTagToContent(metadata.PLUGIN_NAME)["run"][tag]
        assert metadata.parse_plugin_metadata(content).version == 0
        assert [x.step for x in multiplexer.Tensors("run", tag)] == [7]


def test_messages_from_tensorboard_pass_through_whole(tmp_path):
    from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata

    parts = [Summary(value=[{"tag": tag, "simple_value": 2}]) for tag in "ab"]
    metadata = SummaryMetadata(display_name="shown", data_class="DATA_CLASS_TENSOR")
    with fg.summary.create_file_writer(tmp_path).as_default(1):
        assert fg.summary.experimental.write_raw_pb([x.SerializeToString() for x in parts])
        assert fg.summary.write("own", [1, 2], metadata=metadata)
        with pytest.raises(fg.errors.DataLossError, match="no serialized Summary"):
            fg.summary.experimental.write_raw_pb(b"xx1")
    _, raw, own = events_in(tmp_path)
    assert list(raw.summary.value) == [x.value[0] for x in parts]
    assert own.summary.value[0].metadata == metadata


def shown_ops(folder, tag):
    from google.protobuf import text_format
    from tensorboard import context
    from tensorboard.compat.proto.graph_pb2 import GraphDef
    from tensorboard.plugins import base_plugin
    from tensorboard.plugins.graph.graphs_plugin import GraphsPlugin

    plugin = GraphsPlugin(base_plugin.TBContext(data_provider=dashboards(folder)[1]))
    text, _ = plugin.graph_impl(context.RequestContext(), "run", tag, False, "experiment")
    return {node.op for node in text_format.Parse(text, GraphDef()).node}


def test_the_graph_dashboard_shows_the_functions_that_were_called(ctx, tmp_path):
    warm, new, uncalled = (fg.function(op, jit_compile=False) for op in (fg.sin, fg.cos, fg.tanh))
    x = fg.constant(1.0)
    warm(warm(uncalled(x)))
    with fg.summary.create_file_writer(tmp_path).as_default():
        fg.summary.trace_on(profiler=True, profiler_outdir=tmp_path / "profile")
        fg.exp(new(warm(x)))
        fg.summary.trace_export("calls", step=0)
        assert fg.summary.graph(uncalled.get_concrete_function(x).graph)
    assert shown_ops(tmp_path, "calls") == {"Placeholder", "Sin", "Cos", "Identity"}
    assert shown_ops(tmp_path, None) == {"Placeholder", "Tanh", "Identity"}
    (profile,) = (tmp_path / "profile").iterdir()
    assert json.loads(profile.read_text())
    with pytest.raises(ValueError, match="trace_on"):
        fg.summary.trace_export("again", step=0)


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: fg.summary.scalar("x", 1.0), ValueError, "needs a step"),
        (lambda: fg.summary.scalar("x", [1.0], 0), ValueError, "takes a scalar"),
        (lambda: fg.summary.scalar("x", 1.0, 1.5), TypeError, "int64"),
        (lambda: fg.summary.scalar("x", 1.0, fg.constant(1.0)), ValueError, "one integer"),
        (lambda: fg.summary.experimental.set_step([1, 2]), ValueError, "one integer"),
        (lambda: fg.summary.text("x", 1, 0), TypeError, "string"),
        (lambda: fg.summary.histogram("x", ["a"], 0), TypeError, "real numbers"),
        (lambda: fg.summary.image("x", PIXELS[0], 0), ValueError, "height, width"),
        (lambda: fg.summary.image("x", PIXELS, 0, -1), fg.errors.InvalidArgumentError, "negative"),
        (lambda: fg.summary.audio("x", SOUND, 1, 0, encoding="mp3"), ValueError, "wav"),
        (lambda: fg.summary.graph(fg.function(fg.sin)), ValueError, "get_concrete_function"),
        (lambda: fg.summary.flush("logs"), ValueError, "SummaryWriter"),
        (lambda: fg.summary.create_file_writer(None), ValueError, "logdir"),
        (lambda: fg.summary.create_file_writer("gs://a"), fg.errors.UnimplementedError, "local"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(tmp_path, call, error, match):
    with fg.summary.create_file_writer(tmp_path).as_default(), pytest.raises(error, match=match):
        call()
    assert summaries_in(tmp_path) == []
