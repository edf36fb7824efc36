"""Reads event files with TensorBoard's own loader."""

from pathlib import Path


def events_in(folder):
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    paths = sorted(Path(folder).glob("events.out.tfevents.*"))
    return [event for path in paths for event in LegacyEventFileLoader(str(path)).Load()]


def summaries_in(folder):
    """The tag, step and value of each, in order."""
    from tensorboard.util.tensor_util import make_ndarray

    return [
        (value.tag, event.step, make_ndarray(value.tensor).tolist())
        for event in events_in(folder)
        for value in event.summary.value
    ]
