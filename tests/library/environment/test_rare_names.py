"""Names that few programs use either work or say why they are missing."""

import operator

import pytest

import funcgraph as fg


@pytest.mark.parametrize(
    "name",
    ["Operation", "xla", "io.decode_jxl", "debugging.experimental", "sysconfig.get_lib"],
)
def test_a_name_that_is_left_out_says_so(name):
    with pytest.raises(AttributeError, match=f"fg.{name}: .* is out of funcgraph's scope"):
        operator.attrgetter(name)(fg)


def test_summary_messages_have_tensorflows_bytes(tf):
    def serialized(v1):
        value = v1.Summary.Value
        values = [
            value(tag="a", simple_value=0.0, metadata=v1.SummaryMetadata(display_name="A")),
            value(
                histo=v1.HistogramProto(min=1, max=2, num=3, sum=4, bucket=[3], bucket_limit=[2])
            ),
            value(image=v1.Summary.Image(height=1, width=2, encoded_image_string=b"png")),
            value(audio=v1.Summary.Audio(sample_rate=8, length_frames=2, content_type="wav")),
        ]
        return v1.Event(step=3, summary=v1.Summary(value=values)).SerializeToString()

    assert serialized(fg.compat.v1) == serialized(tf.compat.v1)


def test_a_batch_function_runs_and_has_no_gradient():
    square = fg.nondifferentiable_batch_function(1, 8, 100)(lambda x: x * x)
    x = fg.Variable([3.0])
    with fg.experimental.async_scope(), fg.GradientTape() as tape:
        y = square(x)
    assert y.numpy() == 9 and tape.gradient(y, x) is None


def test_the_build_is_for_no_accelerator():
    assert not any(fg.sysconfig.get_build_info().values())
