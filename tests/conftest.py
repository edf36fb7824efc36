import gc
import os
import tempfile

import pytest

import funcgraph as fg
from funcgraph.executor.eager.context import current_context
from funcgraph.executor.xla.code_sharing import forget_templates

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN reorders sums, and differs from TensorFlow's own kernels at the edges.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


def pytest_configure(config):
    """Cache compiled code in a folder of this run, which workers and children inherit."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="funcgraph-", ignore_cleanup_errors=True)
        os.environ["FUNCGRAPH_CACHE_DIR"] = folder.name
        config.add_cleanup(folder.cleanup)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks every module and every test again.


@pytest.fixture(autouse=True)
def _no_code_from_earlier_tests():
    """Or what a test compiles would depend on whether their functions had been collected."""
    forget_templates()


@pytest.fixture(autouse=True)
def _no_seed_from_earlier_tests():
    yield
    if current_context().random.seed is not None:
        fg.random.set_seed(None)


@pytest.fixture(scope="session")
def tf():
    import tensorflow

    gc.collect()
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
