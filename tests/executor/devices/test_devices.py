import pytest

import funcgraph as fg
from support.errors import fails

LOCAL = "/job:localhost/replica:0/task:0/device:"
InvalidArgument = fg.errors.InvalidArgumentError


def test_new_context_lists_its_cpus_and_uses_the_first():
    with fg.EagerContext() as ctx:
        assert ctx.list_devices() == [f"{LOCAL}CPU:0"]
    with fg.EagerContext(num_cpus=2) as ctx:
        assert ctx.list_devices() == [f"{LOCAL}CPU:0", f"{LOCAL}CPU:1"]
        assert fg.constant(1).device == f"{LOCAL}CPU:0"


def test_logical_cpus_can_be_added_once():
    with fg.EagerContext() as ctx:
        ctx.add_cpu_devices(3)
        assert ctx.list_devices() == [f"{LOCAL}CPU:{index}" for index in range(3)]
        ctx.add_cpu_devices(2, prefix="/job:other/task:4")
        other = "/job:other/replica:0/task:4/device:"
        assert ctx.list_devices()[3:] == [f"{other}CPU:0", f"{other}CPU:1"]
        assert ctx.execute("Neg", [1], device=f"{other}CPU:1")[0].device == f"{other}CPU:1"
        for count, prefix in [(2, ""), (1, ""), (4, "/job:other/task:4"), (0, "")]:
            with pytest.raises(InvalidArgument):
                ctx.add_cpu_devices(count, prefix)
        assert len(ctx.list_devices()) == 5


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("/device:CPU:1", 1),
        ("/cpu:1", 1),
        ("CPU:1", 1),
        ("/job:localhost/device:CPU:*", 0),
        ("", 0),
    ],
)
def test_partial_names_place_ops_and_copies(ctx, name, index):
    x = fg.constant(2.0)
    with fg.device(name):
        scoped = [x + x, fg.constant(1), fg.function(lambda: x * 2)(), fg.Variable(1)]
    for result in [ctx.execute("Neg", [x], device=name)[0], ctx.copy_to_device(x, name), *scoped]:
        assert result.device == f"{LOCAL}CPU:{index}"


@pytest.mark.parametrize(
    "name", ["CPU:7", "/job:nobody", "TPU:0", "bogus", "/task:x", "/cpu:0/cpu:1", "CPU:-1"]
)
def test_malformed_or_absent_device_is_refused(ctx, name):
    x = fg.constant(1.0)
    with pytest.raises(InvalidArgument):
        ctx.execute("Neg", [x], device=name)
    with pytest.raises(InvalidArgument):
        ctx.copy_to_device(x, name)


def test_inner_scope_refines_the_outer_and_none_undoes_it(ctx):
    with fg.device("CPU:1"), fg.device("/job:localhost"):
        assert fg.ones([]).device.endswith("CPU:1")
        with fg.device(None):
            assert fg.ones([]).device.endswith("CPU:0")


def test_silent_policy_copies_inputs(ctx):
    there = ctx.copy_to_device(fg.constant(2.0), "CPU:1")
    total = there + fg.constant(3.0)
    assert (total.numpy(), total.device) == (5, f"{LOCAL}CPU:0")


@pytest.mark.parametrize("is_async", [False, True])
def test_explicit_policy_refuses_to_copy_unless_asked(is_async):
    with fg.EagerContext(2, is_async, placement="explicit") as ctx:
        there = ctx.copy_to_device(fg.constant(2.0), "CPU:1")
        with fails(ctx, InvalidArgument, "input 0 is on .*CPU:1"):
            there + 1
        with fg.device("CPU:1"):
            assert (there + 1).numpy() == 3
            variable = fg.Variable(there)
        assert variable.assign_add(1.0).numpy() == 3


def test_result_stays_on_the_device_that_its_node_was_pinned_to(ctx, engine):
    @fg.function
    def split(x):
        with fg.device("CPU:1"):
            there = x * 2
        return there, there + 1

    there, back = split(fg.constant(1.0))
    assert (there.numpy(), there.device) == (2, f"{LOCAL}CPU:1")
    assert (back.numpy(), back.device) == (3, f"{LOCAL}CPU:0")


def test_first_call_makes_variables_on_its_device_from_one_random_draw(ctx):
    made = []

    @fg.function
    def twins():
        if not made:
            start = fg.random.normal([2])
            made.extend([fg.Variable(start), fg.Variable(start)])
        return fg.reduce_all(made[0] == made[1])

    with fg.device("CPU:1"):
        assert twins().numpy()
    assert made[0].device == f"{LOCAL}CPU:1"


def test_function_that_names_an_absent_device_is_refused(ctx):
    @fg.function
    def lost(x):
        with fg.device("CPU:9"):
            return x + 1

    with fails(ctx, InvalidArgument, "CPU:9"):
        lost(fg.constant(1))
