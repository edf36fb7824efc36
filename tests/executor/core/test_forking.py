"""A forked child works, or says that it was forked. It never hangs, and its parent is unharmed."""

from support.scripts import printed_by

IN_CHILD = """
def in_child(work):
    if not os.fork():
        signal.alarm(60)
        try:
            print(work(), flush=True)
        except fg.errors.FailedPreconditionError as error:
            print("refused" if "forked" in str(error) and "spawn" in str(error) else error)
        sys.exit(0)
    assert os.wait()[1] == 0
"""


def test_child_runs_functions_without_the_parents_xla():
    code = """
v = fg.Variable(fg.zeros([1500, 1500]))
step = fg.function(lambda x: v.assign_add(x @ x, read_value=False), jit_compile=True)
total = fg.function(lambda x: fg.while_loop(lambda y: y < 99, lambda y: [y * 2], [x])[0])
x = fg.ones([1500, 1500])
total(fg.constant(1)), step(x), step(x), step(x)
in_child(lambda: (step(x), v.numpy()[-1, -1])[1])
in_child(lambda: int(total(fg.constant(3.0))))
in_child(lambda: fg.nn.conv2d(fg.ones([1, 3, 3, 1]), fg.ones([2, 2, 1, 1]), 1, "SAME"))
step(x), step(x)
print(v.numpy()[0, 0])
"""
    assert printed_by(IN_CHILD + code) == ["6000.0", "192", "refused", "7500.0"]


def test_child_has_xla_unless_the_parent_or_its_jax_started_it():
    code = """
pool = lambda: float(fg.nn.max_pool2d(fg.ones([1, 2, 2, 1]), 2, 2, "VALID"))
in_child(pool)
import jax
jax.numpy.ones(3) * 2
in_child(pool)
in_child(lambda: float(fg.function(lambda x: x * 2, jit_compile=True)(fg.constant(2.0))))
"""
    assert printed_by(IN_CHILD + code, PYTHONWARNINGS="ignore") == ["1.0", "refused", "4.0"]


def test_children_draw_their_own_numbers_unless_a_seed_is_set():
    code = """
traced = fg.function(lambda: fg.random.normal([], dtype=fg.float64))
unseeded, seeded = fg.random.get_global_generator(), fg.random.Generator.from_seed(1)
sources = [traced, lambda: fg.random.uniform([], dtype=fg.float64), lambda: unseeded.normal([])]
draw = lambda: " ".join(str(float(x())) for x in [*sources, lambda: seeded.normal([])])
draw()
for _ in range(2):
    in_child(draw)
print(draw())
fg.random.set_seed(1)
unseeded.reset_from_seed(2)
for _ in range(2):
    in_child(draw)
"""
    rows = [line.split() for line in printed_by(IN_CHILD + code)]
    assert [len(set(column)) for column in zip(*rows[:3], strict=True)] == [3, 3, 3, 1]
    assert rows[3] == rows[4]


def test_child_is_not_held_up_by_what_other_threads_were_doing():
    code = """
busy, idle, is_tracing = fg.Variable(1.0), fg.Variable(2.0), threading.Event()
def spin():
    return fg.while_loop(lambda x: x > 0, lambda x: [busy.assign(x)], [busy.read_value()])
@fg.function(autograph=False)
def slow_to_trace(x):
    if threading.current_thread().name == "tracer":
        is_tracing.set()
        time.sleep(600)
    return x + 1
threading.Thread(target=slow_to_trace, args=[fg.ones([])], name="tracer", daemon=True).start()
threading.Thread(target=fg.function(spin, autograph=False), daemon=True).start()
is_tracing.wait()
lock = busy.handle.host.cell().lock
while lock.acquire(blocking=False):
    lock.release()
    time.sleep(0.01)
in_child(lambda: float(slow_to_trace(idle.read_value())))
in_child(lambda: float(busy))
os._exit(0)
"""
    assert printed_by(IN_CHILD + code) == ["3.0", "refused"]


def test_child_has_the_results_of_an_async_context():
    code = """
with fg.EagerContext(async_execution=True):
    v = fg.Variable(0)
    for _ in range(500):
        v.assign_add(1)
    in_child(lambda: int(v.assign_add(1)))
    print(int(v))
"""
    assert printed_by(IN_CHILD + code) == ["501", "500"]
