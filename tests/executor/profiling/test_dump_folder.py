"""Dump folders, written by this process, by several at once, and for workers."""

import html.parser
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.host import pass_manager
from funcgraph.executor.profiling.dump_folder import DumpFolder
from funcgraph.executor.profiling.dumper import Section
from funcgraph.executor.remote.transport.server_def import make_server_def
from funcgraph.executor.remote.worker import profile_buffer
from support.viewer_programs import data_of
from support.workers import MM, M, server_def, task

PASSES = {
    *(f"{n:02}-{name}.txt" for n, name in enumerate(["traced", *pass_manager.BUILT_IN.passes])),
    "passes.html",
}
COMPILED = PASSES | {"regions.txt", "stablehlo.mlir"}
ON_A_WORKER = COMPILED - PASSES | {"00-optimized.txt", "passes.html"}


class Index(html.parser.HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed((folder / "index.html").read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for key, value in attrs if key == "href"]

    def handle_data(self, data):
        self.text += data


def contents(folder):
    """The files in each function's folder. The index must link to each of them once."""
    files = sorted(str(path.relative_to(folder)) for path in folder.glob("*/*"))
    assert sorted(Index(folder).links) == files
    return {path.name: set(os.listdir(path)) for path in sorted(folder.glob("*/"))}


def text(folder, pattern):
    (path,) = folder.glob(pattern)
    return path.read_text()


def square(x):
    fg.exp(x)
    return fg.matmul(x, x)


def test_passes_regions_and_stablehlo_are_written_once(ctx, tmp_path):
    traced = fg.function(square)
    with fg.dump_to(tmp_path / "new" / "dumps"):
        for _ in range(2):
            traced(fg.constant(M))
    folder = tmp_path / "new" / "dumps"
    assert contents(folder) == {"0001-square": COMPILED}
    assert "Exp" in text(folder, "*/00-traced.txt")
    assert "Exp" not in text(folder, "*/*-prune.txt")
    assert "# square is compiled" in text(folder, "*/regions.txt")
    assert "stablehlo.dot_general" in text(folder, "*/stablehlo.mlir")


def test_what_is_traced_or_first_run_inside_is_dumped_and_nothing_else(tmp_path):
    early = fg.function(square).get_concrete_function(fg.TensorSpec([2, 2]))
    with fg.dump_to(tmp_path):
        fg.function(fg.sin).get_concrete_function(fg.TensorSpec([]))
        early(fg.constant(M))
    fg.function(fg.cos)(fg.constant(1.0))
    assert contents(tmp_path) == {"0001-sin": PASSES, "0002-square": COMPILED}


def test_each_host_op_has_its_reason_even_one_that_lowering_finds(tmp_path):
    @fg.function
    def mixed(x, count):
        return fg.strings.as_string(x * x), fg.range(count * 2) + 1

    with fg.dump_to(tmp_path):
        mixed(fg.constant(2.0), fg.constant(2))
    regions = "".join(path.read_text() for path in tmp_path.glob("*-mixed/regions*.txt"))
    assert "(AsString): " in regions
    assert "(Range): the shape of its result depends on a computed value" in regions
    assert "depends on a computed value" in str(data_of(text(tmp_path, "*/regions-2.html")))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"jit_compile": False}, "jit_compile is False"),
        ({"input_signature": [fg.TensorSpec([None, None])]}, "shapes may vary"),
    ],
)
def test_function_that_is_not_compiled_says_why(tmp_path, options, reason):
    with fg.dump_to(tmp_path):
        fg.function(square, **options)(fg.constant(M))
    assert contents(tmp_path) == {"0001-square": PASSES | {"regions.txt"}}
    assert f"(MatMul): {reason}" in text(tmp_path, "*/regions.txt")


def test_workers_send_their_dumps_back(cluster, tmp_path):
    @fg.function
    def relay(x):
        with fg.device(task(1)):
            y = fg.matmul(x, x)
        with fg.device(task(2)):
            return fg.tanh(y)

    with fg.dump_to(tmp_path):
        relay(fg.constant(M)), relay(fg.constant(M))
    client, *workers = contents(tmp_path).values()
    assert client == PASSES | {"partitions.txt", "partitions.html"}
    assert workers == [ON_A_WORKER, ON_A_WORKER]
    assert f"# relay_part_1 runs on {task(2)}" in text(tmp_path, "*/partitions.txt")
    assert "dot_general" in text(tmp_path, "*-on-localhost-1/stablehlo.mlir")
    assert "tanh" in text(tmp_path, "*-on-localhost-2/stablehlo.mlir")


@pytest.mark.slow
def test_collective_step_of_a_local_cluster_inside_the_block_is_dumped(tmp_path):
    with fg.dump_to(tmp_path), fg.EagerContext(), fg.LocalCluster(2):
        parallel = fg.ParallelDevice([task(index, "worker") for index in (0, 1)])
        total = fg.function(lambda x: fg.all_reduce(x + 1))(parallel.device_ids)
        assert [x.numpy() for x in parallel.unpack(total)] == [3, 3]
    for index in 0, 1:
        assert "all_gather" in text(tmp_path, f"*-on-worker-{index}/stablehlo.mlir")


def test_worker_with_no_room_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(profile_buffer, "MAX_DUMP_CHARACTERS", 0)
    definition = make_server_def({"worker": ["127.0.0.1:0"]}, "worker", 0)
    with fg.Server(definition) as server, fg.EagerContext() as ctx:
        ctx.set_server_def(server_def(server.address))
        with fg.dump_to(tmp_path), fg.device(task(1)):
            fg.function(square)(fg.constant(M))
    assert contents(tmp_path) == {"0001-square": PASSES}
    assert f"no room for {len(ON_A_WORKER)} files" in caplog.text


PROGRAM = """
import funcgraph as fg

def cube(x):
    return x * x * x

with fg.LocalCluster(1), fg.device("/job:worker"):
    assert fg.function(cube)(fg.constant(2.0)).numpy() == 8
"""


def test_environment_variable_covers_a_program_and_its_workers_and_keeps_earlier_runs(tmp_path):
    folder = tmp_path / "dumps"
    with fg.dump_to(folder):
        fg.function(square).get_concrete_function(fg.TensorSpec([2, 2]))
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = {**os.environ, "FUNCGRAPH_DUMP_DIR": "dumps"}
    subprocess.run([sys.executable, "program.py"], cwd=tmp_path, env=environment, check=True)
    found = contents(folder)
    assert list(found.values()) == [PASSES, PASSES, ON_A_WORKER]
    assert list(found) == ["0001-square", "0002-cube", "0003-cube-on-worker-0"]


def test_writers_that_share_a_folder_lose_nothing(tmp_path):
    def write(writer):
        folder = DumpFolder(tmp_path)
        for number in range(10):
            folder.store(Section(number, "f", "Passes", [("a.txt", f"{writer} {number}")]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert list(contents(tmp_path)) == [f"{number:04}-f" for number in range(1, 41)]
    assert len({path.read_text() for path in tmp_path.glob("*/a.txt")}) == 40


def test_names_stay_text_and_inside_the_folder(tmp_path):
    name, folder = '../../<script>"x"</script>/\0', tmp_path / "a" / "b" / "dumps"
    DumpFolder(folder, name).store(Section(0, name, name, [(name, ""), ("../.sh", "")]))
    (files,) = contents(folder).values()
    assert len(files) == 2
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 3
    assert "script" not in Index(folder).tags
    assert Index(folder).text.count(name[:-1]) == 3


def test_dump_that_cannot_be_written_only_warns(tmp_path, caplog):
    folder = tmp_path / "dumps"
    with fg.dump_to(folder):
        shutil.rmtree(folder)
        folder.touch()
        np.testing.assert_array_equal(fg.function(square)(fg.constant(M)), MM)
    assert "The dump of square is incomplete" in caplog.text


def test_unusable_folder_is_refused(tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(fg.errors.AlreadyExistsError, match=r"index\.html of another kind"):
        fg.dump_to(tmp_path)
    assert (tmp_path / "index.html").read_text() == "my home page"
    with pytest.raises(fg.errors.FailedPreconditionError, match="Cannot dump to"):
        fg.dump_to(tmp_path / "index.html" / "dumps")
    with pytest.raises(fg.errors.InvalidArgumentError, match="empty"):
        fg.dump_to("")
