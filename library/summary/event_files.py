"""Event files: TFRecord files of Event messages, which TensorBoard finds by their names."""

from __future__ import annotations

import contextlib
import itertools
import os
import socket
import time
import weakref

from ...graph.errors import NotFoundError
from ...graph.util.files import trying_to
from ...graph.util.forking import new_lock, reset_in_child
from ...protos.event_pb2 import Event
from ..io.records import framed

_VERSION = "brain.Event:2"
_serial_numbers = itertools.count()


class _File:
    """A new file of whole records. It has no buffer, so a kill or a fork finds nothing pending."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._size = 0
        weakref.finalize(self, os.close, self._descriptor).atexit = False

    @property
    def is_deleted(self) -> bool:
        return os.fstat(self._descriptor).st_nlink == 0

    def append(self, event: Event) -> None:
        record, written = memoryview(framed(event.SerializeToString())), 0
        try:
            while written < len(record):
                written += os.write(self._descriptor, record[written:])
        except BaseException:
            with contextlib.suppress(OSError):
                os.ftruncate(self._descriptor, self._size)
                if not self._size:
                    os.unlink(self._path)
            raise
        self._size += written


class EventLog:
    """One writer's events. They go to one file, and to a new one if that cannot be continued."""

    def __init__(self, folder: str, suffix: str) -> None:
        self.folder = os.path.abspath(folder)
        self.is_closed = False
        self._suffix = suffix
        self._lock = new_lock()
        self._file: _File | None = None
        reset_in_child(self, EventLog.release)
        with trying_to(f"make an event file in {self.folder}"):
            self._file = self._new_file()

    def append(self, event: Event) -> None:
        """Write an event, with the present time."""
        with self._lock, trying_to(f"write a summary in {self.folder}"):
            if self.is_closed:
                raise NotFoundError(f"The summary writer for {self.folder} has been closed.")
            # A failure ends the file, since a reader may already have taken half of the record.
            file, self._file = self._file, None
            if file is None or file.is_deleted:
                file = self._new_file()
            event.wall_time = time.time()
            file.append(event)
            self._file = file

    def release(self) -> None:
        """Close the file. A later event would start another."""
        self._file = None

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
            self.release()

    def _new_file(self) -> _File:
        os.makedirs(self.folder, exist_ok=True)
        now = time.time()
        # TensorBoard reads a folder's files in the order of their names.
        stem = f"events.out.tfevents.{int(now):010}.{socket.gethostname()}.{os.getpid()}"
        while True:
            name = f"{stem}.{next(_serial_numbers):06}{self._suffix}"
            with contextlib.suppress(FileExistsError):
                file = _File(os.path.join(self.folder, name))
                file.append(Event(wall_time=now, file_version=_VERSION))
                return file
