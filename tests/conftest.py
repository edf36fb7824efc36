import gc
import importlib.util
import os
import shlex

import pytest

import funcgraph as fg
from funcgraph.executor.eager.context import current_context
from funcgraph.executor.xla.code_sharing import forget_templates
from funcgraph.graph.util.collector import collector_paused

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN reorders sums, and differs from TensorFlow's own kernels at the edges.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Idle BLAS threads would spin in each process that is started, on cores that others need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def pytest_configure(config):
    """Keep compiled code from run to run, in a folder that children inherit."""
    os.environ["FUNCGRAPH_CACHE_DIR"] = str(config.cache.mkdir("compiled") / "funcgraph")
    if found := importlib.util.find_spec("tensorflow"):
        # TensorFlow's keys do not cover its own version.
        theirs = config.cache.mkdir(f"tensorflow-{os.stat(found.origin).st_ctime_ns}")
        os.environ["TF_XLA_FLAGS"] = (
            f"--tf_xla_persistent_cache_directory={shlex.quote(str(theirs))}"
        )
    gc.set_threshold(30_000)  # With the default, a tenth of the time goes to collecting.


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks every module and every test again.


@pytest.fixture(autouse=True, scope="module")
def _no_objects_from_earlier_modules():
    """Caches keep what a module leaves, and each later collection would walk all of it."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _no_code_from_earlier_tests():
    """Or what a test compiles would depend on whether their functions had been collected."""
    forget_templates()


@pytest.fixture(autouse=True)
def _no_code_from_disk_when_patched(request):
    """The keys on disk cover our source, and know nothing of what a test has put in its place."""
    if "monkeypatch" in request.fixturenames:
        request.getfixturevalue("monkeypatch").setenv("FUNCGRAPH_CACHE_DIR", "")


@pytest.fixture(autouse=True)
def _no_seed_from_earlier_tests():
    yield
    if current_context().random.seed is not None:
        fg.random.set_seed(None)


@pytest.fixture(scope="session")
def tf():
    gc.collect()
    with collector_paused():
        import tensorflow

        gc.freeze()
    return tensorflow


@pytest.fixture(params=["graphdef", "mlir"])
def engine(request):
    fg.set_tracing_implementation(request.param)
    yield request.param
    fg.set_tracing_implementation("graphdef")


@pytest.fixture(params=["sync", "async"])
def ctx(request):
    """A fresh current context with two CPUs, in each execution mode."""
    with fg.EagerContext(num_cpus=2, async_execution=request.param == "async") as context:
        yield context
