"""Compiled code is found again on disk, and nothing that is wrong with the folder is an error."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.xla import (
    cache_folder,
    code_sharing,
    compiler,
    disk_cache,
    executable,
    graph_keys,
)
from support.scripts import printed_by


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FUNCGRAPH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def is_hit(monkeypatch):
    """Compiles and checks a new function, and says whether its code came from disk."""
    found, read = [], disk_cache.read_entry
    monkeypatch.setattr(disk_cache, "read_entry", lambda *x: found.append(read(*x)) or found[-1])

    def run(scale=3.0):
        found.clear()
        code_sharing.forget_templates()
        function = fg.function(lambda x: x * scale, jit_compile=True)
        assert function(fg.constant([1.0, 2.0])).numpy().tolist() == [scale, 2 * scale]
        return any(found)

    return run


def files_in(folder):
    return {path.name: path.stat().st_ino for path in folder.iterdir()}


def test_a_second_process_compiles_nothing_and_behaves_alike(folder):
    code = """
        total = fg.Variable([0.0, 0.0])

        @fg.function
        def step(x, at):
            for _ in fg.range(3):
                total.assign_add(fg.linalg.cholesky(x)[1])
            return fg.gather(total, at)

        x = fg.constant([[4.0, 2.0], [2.0, 10.0]])
        print(float(step(x, fg.constant(1))))
        try:
            step(x, fg.constant(5))
        except fg.errors.InvalidArgumentError as error:
            print("5 is not in" in str(error), total.numpy().tolist())
    """
    assert printed_by(code) == ["9.0", "True [6.0, 18.0]"]
    stored = files_in(folder)
    assert printed_by("\n" + code) == ["9.0", "True [6.0, 18.0]"]
    assert stored and files_in(folder) == stored


def test_code_that_is_found_before_lowering_can_call_lapack(folder):
    code = """
        from funcgraph.executor.xla import executable, graph_keys
        graph_keys.MIN_NODES, graph_keys._source_digest = 0, lambda: b"ours"
        if sys.argv[1] == "again":
            del executable.Executable._lower
        solve = fg.function(fg.linalg.solve, jit_compile=True)
        print(solve(fg.constant([[2.0, 0.0], [2.0, 4.0]]), fg.constant([[2.0], [10.0]])).numpy().T)
    """
    assert printed_by(code, "first") == printed_by(code, "again") == ["[[1. 2.]]"]


@pytest.fixture
def lowerings(folder, monkeypatch):
    """Grows whenever a graph is lowered. Graphs of any size are looked for on disk."""
    seen, lower = [], executable.Executable._lower
    monkeypatch.setattr(executable.Executable, "_lower", lambda *x: seen.append(1) or lower(*x))
    monkeypatch.setattr(graph_keys, "MIN_NODES", 0)
    monkeypatch.setattr(graph_keys, "_source_digest", lambda: b"ours")
    return seen


def anew(function, *arguments):
    code_sharing.forget_templates()
    return fg.function(lambda *x: function(*x), jit_compile=True)(*arguments)


def test_a_graph_that_is_found_is_not_lowered_and_behaves_alike(lowerings):
    def step(total, at):
        for _ in fg.range(3):
            total.assign_add([1.0, 2.0])
        picked = fg.gather(total, at)
        total.assign_add([10.0, 10.0])
        return picked, fg.constant(7)

    for _ in range(2):
        total = fg.Variable([0.0, 0.0])
        assert list(map(int, anew(step, total, fg.constant(1)))) == [6, 7]
        with pytest.raises(fg.errors.InvalidArgumentError, match=r"(?s)5 is not in.*, in step"):
            anew(step, total, fg.constant(5))
        assert total.numpy().tolist() == [16, 22]
    assert len(lowerings) == 1


def test_so_does_one_that_takes_and_gives_lists(lowerings):
    def squares(text):
        numbers = fg.strings.to_number(fg.strings.split(text))
        return fg.map_fn(lambda x: x * x, numbers)

    counts = []
    for _ in range(2):
        assert anew(squares, fg.constant("1 2 3")).numpy().tolist() == [1, 4, 9]
        counts.append(len(lowerings))
    assert counts[0] == counts[1] > 0


def test_a_graphs_key_covers_all_that_lowering_reads(lowerings, monkeypatch):
    def lowers(expected, function=lambda x: x - 1.0, x=(3.0,)):
        lowerings.clear()
        assert anew(function, fg.constant(x)).numpy().tolist() == expected
        return bool(lowerings)

    assert [lowers([2]), lowers([2])] == [True, False]
    assert lowers([2, 3], x=(3.0, 4.0))
    assert lowers([1], lambda x: x - 2.0)
    assert lowers([-2], lambda x: 1.0 - x)
    assert lowers([3], fg.cumsum) and lowers([0], lambda x: fg.cumsum(x, exclusive=True))
    monkeypatch.setitem(compiler.COMPILER_OPTIONS, "xla_cpu_enable_fast_min_max", True)
    assert lowers([2])
    for name, value in {
        "numpy.__version__": "99.0",
        f"{graph_keys.__name__}._source_digest": lambda: b"edited",
        f"{disk_cache.__name__}._this_machine": lambda: ("another",),
    }.items():
        monkeypatch.setattr(name, value)
        assert [lowers([2]), lowers([2])] == [True, False]


def test_source_counts_by_its_contents_and_only_if_it_is_what_was_imported(tmp_path, monkeypatch):
    digest, kernel = graph_keys._source_digest.__wrapped__, tmp_path / "ops" / "nn" / "kernel.py"
    monkeypatch.setattr(graph_keys, "_ROOT", tmp_path)
    kernel.parent.mkdir(parents=True)
    assert digest() is None
    kernel.write_text("a + b")
    assert digest() is None
    monkeypatch.setattr(graph_keys, "_BEFORE_IMPORT", float("inf"))
    before = digest()
    kernel.write_text("a - b")
    assert before and digest() not in (None, before)


def test_only_its_owner_can_use_the_folder_and_no_setting_of_jax_changes(folder, is_hit):
    before = dict(jax.config.values)
    assert [is_hit(), is_hit()] == [False, True]
    assert [stat.S_IMODE(x.stat().st_mode) for x in [folder, *folder.iterdir()]] == [0o700, 0o600]
    assert jax.config.values == before


def test_the_key_covers_module_options_version_and_processor(folder, is_hit, monkeypatch):
    assert [is_hit(), is_hit(4.0)] == [False, False]
    monkeypatch.setitem(compiler.COMPILER_OPTIONS, "xla_cpu_enable_fast_min_max", True)
    assert not is_hit()
    monkeypatch.setattr("jaxlib.__version__", "99.0")
    assert not is_hit()
    monkeypatch.setattr(disk_cache, "_this_machine", lambda: ("another",))
    assert [is_hit(), is_hit()] == [False, True]


def test_a_damaged_entry_is_a_miss_and_is_replaced(folder, is_hit):
    is_hit(4.0)
    (other,) = folder.iterdir()
    is_hit()
    (entry,) = set(folder.iterdir()) - {other}
    sound = entry.read_bytes()
    for damaged in (b"", sound[:-1], sound[:99] + bytes([sound[99] ^ 1]) + sound[100:]):
        entry.write_bytes(damaged)
        assert not is_hit()
    entry.write_bytes(other.read_bytes())
    assert [is_hit(), is_hit()] == [False, True]
    cache_folder.write_entry(str(folder), entry.stem, b"XLA cannot load this")
    is_hit()
    assert entry.stat().st_size > 1000


def test_what_others_could_have_written_is_not_read(folder, is_hit, monkeypatch):
    is_hit()
    next(folder.iterdir()).chmod(0o606)
    assert [is_hit(), is_hit()] == [False, True]
    stored = files_in(folder)
    for mode in (0o770, 0o1777):
        folder.chmod(mode)
        assert not is_hit()
    folder.chmod(0o700)
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert not is_hit()
    assert files_in(folder) == stored


def test_a_folder_that_cannot_be_made_is_a_miss(folder, is_hit):
    folder.write_text("a file")
    assert [is_hit(), is_hit()] == [False, False]


def test_it_is_on_by_default_and_an_empty_name_turns_it_off(tmp_path, is_hit, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("FUNCGRAPH_CACHE_DIR", "")
    assert not is_hit() and not files_in(tmp_path)
    monkeypatch.delenv("FUNCGRAPH_CACHE_DIR")
    assert not is_hit() and len(files_in(tmp_path / ".cache" / "funcgraph")) == 1


def test_a_module_that_is_mostly_constants_is_not_stored(folder):
    table = np.arange(1 << 22, dtype=np.float32)
    shift = fg.function(lambda x: x + fg.raw_ops.Const(value=table, dtype=fg.float32))
    assert shift(fg.constant(7.0)).numpy()[1] == 8
    assert not files_in(folder)


@pytest.mark.parametrize(("limit", "most"), [("MAX_SHARD_ENTRIES", 3), ("MAX_SHARD_BYTES", 3500)])
def test_the_least_recently_used_entries_make_room(tmp_path, monkeypatch, limit, most):
    monkeypatch.setattr(cache_folder, limit, most)
    path, keys = str(tmp_path), [f"{number:064x}" for number in range(4)]
    (tmp_path / "0 is not ours").write_bytes(bytes(9000))
    for age, key in enumerate(keys[:3]):
        cache_folder.write_entry(path, key, bytes(1000))
        os.utime(tmp_path / f"{key}.xla", (age, age))
    cache_folder.read_entry(path, keys[0])
    cache_folder.write_entry(path, keys[3], bytes(1000))
    assert [bool(cache_folder.read_entry(path, key)) for key in keys] == [True, False, True, True]
    assert (tmp_path / "0 is not ours").exists()


def test_readers_among_writers_see_whole_entries(tmp_path):
    path, key, versions = str(tmp_path), "a" * 64, [bytes([n]) * 100_000 for n in range(4)]

    def write_and_read(contents):
        cache_folder.write_entry(path, key, contents)
        return cache_folder.read_entry(path, key)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, versions * 20)) <= set(versions)
    assert list(files_in(tmp_path)) == [f"{key}.xla"]
