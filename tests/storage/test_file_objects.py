"""GFile, and the rest of gfile beside TensorFlow's."""

import os
import pickle

import numpy as np
import pytest

import funcgraph as fg

GFile = fg.io.gfile.GFile


def reading(g, mode):
    with g.GFile("a", mode) as file:
        seen = [file.name, file.mode, file.size(), file.read(3), file.tell(), file.readline()]
        file.seek(-2, 2)
        seen += [file.read(), file.read(), file.seek(1), file.seek(2, 1), next(file), file.closed]
        return [*seen, file.readlines(), file.seek(0), list(file), file.seekable()], file


def writing(g, mode):
    with g.GFile("a", mode) as file:
        file.write("é\n")
        file.write(b"\0")
        file.flush()
        return file.tell(), file.size(), "+" in mode and file.read()


def pruned_walk(g):
    for top, folders, _ in g.walk("d"):
        folders.clear()
        yield top


STEPS = [
    *(lambda g, mode=mode: reading(g, mode)[0] for mode in ("r", "rb")),
    *(lambda g, mode=mode: writing(g, mode) for mode in ("w", "wb", "a", "r+", "w+", "ab+")),
    lambda g: reading(g, "r")[1].closed,
    lambda g: g.GFile("new", "w").close(),
    lambda g: g.GFile("new", "w").write("never closed"),
    lambda g: g.GFile("absent").name,
    lambda g: g.GFile("absent").read(),
    lambda g: g.GFile("d").read(),
    lambda g: g.GFile("absent/new", "w").write(""),
    lambda g: g.GFile("a", "rt"),
    lambda g: g.GFile("a", "w").read(),
    lambda g: g.GFile("a").write(""),
    lambda g: g.GFile("a").seek(100),
    lambda g: g.GFile("a").seek(-1),
    lambda g: [g.mkdir("d"), g.mkdir("new"), g.makedirs("new/x/y"), g.makedirs("")],
    lambda g: g.mkdir("absent/new"),
    lambda g: g.makedirs("a"),
    lambda g: [g.rename("d", "new"), g.rename("a", "new/x", overwrite=True)],
    lambda g: g.rename("a", "d/x"),
    lambda g: g.rename("a", "d", overwrite=True),
    lambda g: g.rename("absent", "new"),
    lambda g: g.remove("d"),
    lambda g: [g.rmtree("a"), g.rmtree("d/e/")],
    lambda g: g.rmtree("absent"),
    lambda g: g.listdir("a"),
    lambda g: [g.stat("a").length, g.stat("a").is_directory, g.stat("d").is_directory],
    lambda g: g.stat("a").mtime_nsec,
    lambda g: g.stat("absent"),
    lambda g: [*g.walk("d"), *g.walk("d", topdown=False), *g.walk("absent"), *pruned_walk(g)],
    lambda g: [g.join("a", "b"), g.join("a", "/b"), g.join("other://a", "b")],
    lambda g: g.glob(["d/x", "a"]),
    lambda g: g.exists("other://a"),
]


def test_results_errors_and_files_are_tensorflows(tf, tmp_path, monkeypatch):
    def outcome(lib, step, folder):
        (folder / "d" / "e").mkdir(parents=True)
        for name in ("a", "d/x", "d/e/y"):
            (folder / name).write_bytes("héllo\r\nand\rso\n\non".encode())
        os.utime(folder / "a", (1000, 1000))
        monkeypatch.chdir(folder)
        try:
            result = step(lib.io.gfile)
        except lib.errors.OpError as error:
            result = type(error).__name__
        return result, {
            x.relative_to(folder): x.is_dir() or x.read_bytes() for x in folder.rglob("*")
        }

    for number, step in enumerate(STEPS):
        ours, theirs = (outcome(x, step, tmp_path / x.__name__ / str(number)) for x in (fg, tf))
        assert ours == theirs, number


def test_numpy_and_pickle_take_a_gfile(tmp_path):
    path = tmp_path / "a"
    with GFile(path, "wb") as file:
        np.save(file, [1, 2])
        pickle.dump("text", file)
    with GFile(path, "rb") as file:
        assert (np.load(file).tolist(), pickle.load(file)) == ([1, 2], "text")
    with GFile(path, "wb") as file:
        np.savez(file, x=[3])
    assert np.load(GFile(path, "rb"))["x"] == [3]


def test_a_write_after_close_is_refused_and_destroys_nothing(tmp_path):
    with GFile(tmp_path / "a", "w") as file:
        file.write("kept")
    with pytest.raises(ValueError, match="closed"):
        file.write("late")
    file.close()
    assert (tmp_path / "a").read_text() == "kept"


def test_rmtree_deletes_a_link_and_not_its_target(tmp_path):
    fg.io.write_file(tmp_path / "d" / "kept", "")
    (tmp_path / "link").symlink_to("d")
    fg.io.gfile.rmtree(f"{tmp_path}/link/")
    assert [x.name for x in tmp_path.rglob("*")] == ["d", "kept"]
