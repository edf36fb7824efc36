import logging
import types

import pytest

import funcgraph as fg
from support.scripts import printed_by
from support.workers import Worker

LOCAL = "/job:localhost/replica:0/task:0/device:"
InvalidArgument = fg.errors.InvalidArgumentError
config, experimental = fg.config, fg.config.experimental
(CPU,) = config.list_physical_devices()


def doubled_on(device):
    def double(x):
        with fg.device(device):
            return x * 2

    return double


@pytest.mark.parametrize(
    "name", ["/GPU:0", "gpu:3", "GPU", "/device:gpu:1", "/device:XLA_GPU:0", f"{LOCAL}GPU:1"]
)
def test_a_gpu_stands_for_the_first_cpu(ctx, name):
    x, double = fg.constant(2.0), doubled_on(name)
    with fg.device("CPU:1"), fg.device(name):
        variable = fg.Variable(3.0)
        results = [variable.assign_add(1.0), fg.constant(4.0)]
    results += [double(x), fg.function(double, jit_compile=False)(x)]
    assert [(float(y), y.device) for y in results] == [(4, f"{LOCAL}CPU:0")] * 4


def test_gradients_and_loops_work_under_a_gpu_scope():
    @fg.function
    def cube_and_slope(x):
        with fg.device("/GPU:0"), fg.GradientTape() as tape:
            tape.watch(x)
            y = x
            for _ in fg.range(2):
                y *= x
        return y, tape.gradient(y, x)

    assert list(map(float, cube_and_slope(fg.constant(2.0)))) == [8, 12]


@pytest.mark.parametrize("name", ["/job:wroker/device:GPU:0", "/task:7/GPU:0"])
def test_a_misspelt_job_or_task_is_not_softened(name):
    for double in (doubled_on(name), fg.function(doubled_on(name))):
        with pytest.raises(InvalidArgument, match="No device matches"):
            double(fg.constant(1))


def test_without_soft_placement_a_gpu_is_an_error_even_for_an_old_trace():
    double, x = doubled_on("GPU:0"), fg.constant(1)
    calls = [double, fg.function(double, jit_compile=False)]
    assert [int(call(x)) for call in calls] == [2, 2] and config.get_soft_device_placement()
    config.set_soft_device_placement(False)
    try:
        assert not config.get_soft_device_placement()
        for call in calls:
            with pytest.raises(InvalidArgument, match="GPU:0"):
                call(x)
    finally:
        config.set_soft_device_placement(True)


def test_the_first_lines_of_a_script():
    assert printed_by("""
        sys.stderr = sys.stdout
        import funcgraph.compat.v2 as tf
        tf.enable_v2_behavior()
        tf.get_logger().setLevel("INFO")
        tf.random.set_seed(1)
        tf.test.TestCase, tf.nn, tf.train, tf.saved_model
        tf.config.set_visible_devices([], "GPU")
        (cpu,) = tf.config.get_visible_devices()
        for count in (4, 3):
            tf.config.set_logical_device_configuration(
                cpu, [tf.config.LogicalDeviceConfiguration()] * count
            )
        for _ in range(2):
            with tf.device("/GPU:0"):
                tf.constant(1) + 1
        tf.compat.v1.logging.info("%d devices", len(tf.config.list_logical_devices()))
        import logging
        logging.basicConfig(format="mine: %(message)s")
        tf.get_logger().info("once")
        print("jax" in sys.modules, "grpc" in sys.modules)
    """) == [
        "WARNING:funcgraph:funcgraph has no GPUs, so what is placed on one runs on the CPU. "
        "fg.config.set_soft_device_placement(False) makes this an error.",
        "INFO:funcgraph:3 devices",
        "mine: once",
        "False False",
    ]


def test_devices_are_listed_as_tensorflow_lists_them(tf):
    for name in ("list_physical_devices", "get_visible_devices"):
        for kind in (None, "CPU", "GPU", "TPU"):
            assert getattr(config, name)(kind) == getattr(tf.config, name)(kind)
    assert config.list_logical_devices("CPU")[0] == tf.config.list_logical_devices("CPU")[0]
    assert experimental.get_device_details(CPU) == {}
    assert experimental.get_memory_info("CPU:0").keys() == {"current", "peak"}


@pytest.mark.parametrize(
    "use", [lambda: fg.constant(1), lambda: fg.raw_ops.NoOp(), config.list_logical_devices]
)
def test_logical_cpus_are_configured_until_the_runtime_is_in_use(use):
    two = [config.LogicalDeviceConfiguration()] * 2
    with fg.EagerContext():
        assert config.get_logical_device_configuration(CPU) is None
        config.set_logical_device_configuration(CPU, two)
        use()
        config.set_logical_device_configuration(CPU, two)
        with pytest.raises(RuntimeError, match="in use"):
            config.set_logical_device_configuration(CPU, two * 2)
        assert config.get_logical_device_configuration(CPU) == two
        devices = config.list_logical_devices()
        assert devices == [("/device:CPU:0", "CPU"), ("/device:CPU:1", "CPU")]
        for device in (devices[1], fg.DeviceSpec(device_type="cpu", device_index=1)):
            for double in (doubled_on(device), fg.function(doubled_on(device), jit_compile=False)):
                assert double(fg.constant(1)).device == f"{LOCAL}CPU:1"


@pytest.mark.parametrize(
    "call",
    [
        lambda: config.set_visible_devices(config.PhysicalDevice("/physical_device:GPU:0", "GPU")),
        lambda: config.set_visible_devices(CPU, "GPU"),
        lambda: config.set_visible_devices("CPU:0"),
        lambda: config.set_logical_device_configuration(CPU, []),
        lambda: config.set_logical_device_configuration(
            CPU, [config.LogicalDeviceConfiguration(memory_limit=100)]
        ),
        lambda: config.threading.set_intra_op_parallelism_threads(-1),
        lambda: experimental.set_memory_growth("GPU:0", True),
        lambda: experimental.get_memory_info("GPU:0"),
        lambda: experimental.reset_memory_stats("CPU"),
        lambda: experimental.set_device_policy("loud"),
        lambda: config.experimental_connect_to_host(),
        lambda: config.experimental_connect_to_cluster(None),
        lambda: fg.DeviceSpec.from_string("/job:a/b"),
    ],
)
def test_a_bad_setting_is_a_value_error(call):
    with pytest.raises(ValueError):
        call()


@pytest.mark.parametrize(
    ("get", "put", "value"),
    [
        (config.threading.get_inter_op_parallelism_threads, "set_inter_op_parallelism_threads", 3),
        (config.threading.get_intra_op_parallelism_threads, "set_intra_op_parallelism_threads", 2),
        (config.optimizer.get_jit, "set_jit", "autoclustering"),
        (experimental.tensor_float_32_execution_enabled, "enable_tensor_float_32_execution", False),
    ],
)
def test_a_setting_is_read_back_also_by_an_old_trace(get, put, value):
    modules = config.threading, config.optimizer, experimental
    put = next(getattr(module, put) for module in modules if hasattr(module, put))
    traced, before = fg.function(lambda: fg.constant(get() == value)), get()
    assert not traced()
    put(value)
    assert get() == value and traced()
    put(before)


def test_memory_growth_and_visibility_are_read_back():
    for is_on in (True, False):
        experimental.set_memory_growth(CPU, is_on)
        config.set_visible_devices([] if is_on else CPU)
        assert experimental.get_memory_growth(CPU) is is_on
        assert config.get_visible_devices() == ([] if is_on else [CPU])


def test_without_synchronous_execution_an_error_comes_later():
    with fg.EagerContext():
        experimental.set_synchronous_execution(False)
        assert not experimental.get_synchronous_execution()
        total = fg.constant(1) + 1
        experimental.set_synchronous_execution(None)
        assert experimental.get_synchronous_execution() and int(total + 1) == 3
        experimental.set_synchronous_execution(False)
        failed = fg.raw_ops.CheckNumerics(tensor=float("nan"), message="late")
        with pytest.raises(InvalidArgument, match="late"):
            failed.numpy()


def test_the_device_policy_decides_which_inputs_are_copied(caplog):
    with fg.EagerContext(num_cpus=2):
        with fg.device("CPU:1"):
            whole, real = fg.constant(1), fg.constant(1.0)
        for policy, refused in [("explicit", 2), ("silent_for_int32", 1), ("warn", 0), (None, 0)]:
            experimental.set_device_policy(policy)
            assert experimental.get_device_policy() == (policy or "silent")
            for x in [real, whole][:refused]:
                with pytest.raises(InvalidArgument, match="copy_to_device"):
                    fg.negative(x)
            assert all(fg.negative(x).numpy() == -1 for x in [real, whole][refused:])
    assert [record.levelno for record in caplog.records] == [logging.WARNING] * 2


def test_a_connected_worker_is_listed_and_its_gpu_is_its_cpu():
    remote = "/job:worker/replica:0/task:0/device:CPU:0"
    with Worker() as worker:
        with fg.EagerContext():
            config.experimental_connect_to_host(f"grpc://{worker.address}")
            assert [x.name for x in config.list_logical_devices()] == ["/device:CPU:0", remote]
            double, x = doubled_on("/job:worker/task:0/device:GPU:1"), fg.constant(1)
            results = [double(x), fg.function(double, jit_compile=False)(x)]
            with fg.device("/job:worker"):
                results.append(fg.function(doubled_on("GPU:0"), jit_compile=False)(x))
            assert [(int(y), y.device) for y in results] == [(2, remote)] * 3
        cluster = fg.train.ClusterSpec({"worker": [worker.address]})
        for master, home in [("", f"{LOCAL}CPU:0"), (worker.address, remote)]:
            resolver = types.SimpleNamespace(cluster_spec=lambda: cluster, master=master.__str__)
            with fg.EagerContext():
                config.experimental_connect_to_cluster(resolver)
                assert (fg.constant(1) + 1).device == home


def test_device_specs_are_tensorflows(tf):
    def program(tf):
        parse = tf.DeviceSpec.from_string
        specs = [parse(x) for x in ("", "/job:ps/task:2", "/gpu:1", "CPU", f"{LOCAL}CPU:*")]
        specs += [tf.DeviceSpec("w", "1", 2, "gpu", 0), tf.DeviceSpec(device_index=1)]
        specs += [a.make_merged_spec(b) for a in specs for b in specs]
        specs += [x.replace(job=None, task=5) for x in specs]
        return [(repr(x), x.to_string(), x.job, x == specs[0]) for x in specs], len(set(specs))

    assert program(fg) == program(tf)


def test_the_debug_stripper_drops_checks_of_numerics_and_prints_but_no_raise(capsys):
    @fg.function
    def checked(x):
        fg.print("checking")
        if x < 0:
            raise ValueError("negative")
        return fg.debugging.check_numerics(x, "bad")

    switch = fg.config.optimizer.set_experimental_options
    switch({"debug_stripper": True, "layout_optimizer": False})
    try:
        assert checked(fg.constant(float("inf"))) == float("inf")
        assert "checking" not in capsys.readouterr().err
        with pytest.raises(ValueError, match="negative"):
            checked(fg.constant(-1.0))
    finally:
        switch({"debug_stripper": False})
        fg.passes.unregister("debug_stripper")
    with pytest.raises(fg.errors.InvalidArgumentError, match="bad"):
        checked(fg.constant(float("inf")))


def test_an_error_can_be_made_again_with_its_code_as_keras_does():
    first = fg.errors.NotFoundError(None, None, "gone")
    again = type(first)(first.node_def, first.op, "gone, in a layer", first.error_code)
    assert (again.message, again.error_code) == ("gone, in a layer", first.error_code)
