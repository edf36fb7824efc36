"""Event files under kills, full disks, threads and forks."""

import concurrent.futures
import gc
import os
import shutil

import pytest

import funcgraph as fg
from support.events import summaries_in
from support.scripts import printed_by


def steps_in(folder):
    return [step for _, step, _ in summaries_in(folder)]


def log(writer, *steps):
    with writer.as_default():
        for step in steps:
            fg.summary.scalar("x", 1.0, step)


def test_full_disks_forks_and_kills_lose_no_other_event(tmp_path):
    code = """
        import resource
        fg.summary.create_file_writer(sys.argv[1]).set_as_default()
        fg.summary.text("x", "fits", 0)
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        for limit in (500, 10):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, most))
            try:
                fg.summary.text("x", "too long" * 100, 1)
            except fg.errors.ResourceExhaustedError:
                print("full", flush=True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        fg.summary.text("x", "fits", 2)
        if not os.fork():
            fg.summary.text("x", "child", 3)
            os.kill(os.getpid(), signal.SIGKILL)
        os.wait()
        fg.summary.text("x", "never flushed", 4)
    """
    assert printed_by(code, tmp_path) == ["full", "full"]
    files = [list(fg.compat.v1.io.tf_record_iterator(path)) for path in tmp_path.iterdir()]
    assert sorted(map(len, files)) == [2, 2, 3]
    assert sorted(steps_in(tmp_path)) == [0, 2, 3, 4]


def test_tensorboard_reads_past_a_file_that_ends_inside_an_event(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    log(fg.summary.create_file_writer(tmp_path), 0, 1, 2)
    (path,) = tmp_path.iterdir()
    os.truncate(path, path.stat().st_size - 9)
    log(fg.summary.create_file_writer(tmp_path), 3)
    assert [x.step for x in EventAccumulator(str(tmp_path)).Reload().Tensors("x")] == [0, 1, 3]


def test_threads_share_a_writer_but_not_their_defaults(tmp_path):
    writer = fg.summary.create_file_writer(tmp_path)
    with concurrent.futures.ThreadPoolExecutor(4) as pool, writer.as_default(0):
        assert not pool.submit(fg.summary.scalar, "x", 1.0).result()
        list(pool.map(lambda start: log(writer, *range(start, 200, 4)), range(4)))
    assert sorted(steps_in(tmp_path)) == list(range(200))


def test_writers_have_files_of_their_own_and_close_them_when_collected(tmp_path):
    traced = fg.function(lambda: fg.summary.scalar("x", 1.0, 0))
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    for _ in range(12):
        with fg.summary.create_file_writer(tmp_path, filename_suffix=".mine").as_default():
            traced()
    gc.collect()
    assert len(os.listdir("/dev/fd")) <= before
    assert len(list(tmp_path.glob("*.mine"))) == len(steps_in(tmp_path)) == 12


def test_a_writer_outlives_its_folder_and_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = fg.summary.create_file_writer(fg.constant("logs"))
    monkeypatch.chdir(tmp_path.parent)
    shutil.rmtree(tmp_path / "logs")
    log(writer, 1)
    assert steps_in(tmp_path / "logs") == [1]


def test_a_closed_writer_is_refused_and_a_noop_writer_does_nothing(tmp_path):
    writer = fg.summary.create_file_writer(tmp_path)
    with writer.as_default():
        writer.close()
        with pytest.raises(fg.errors.NotFoundError, match="closed"):
            fg.summary.scalar("x", 1.0, 0)
    writer.close()
    writer.flush()
    with pytest.raises(RuntimeError, match="already closed"):
        writer.as_default()
    with fg.summary.create_noop_writer().as_default():
        assert not fg.summary.scalar("x", 1.0, 0)
