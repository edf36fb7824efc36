"""LoadOptions."""

from __future__ import annotations

from ..checkpoints.checkpoint import refuse_options


class LoadOptions:
    """TensorFlow's options for loading a model. Those that are not listed here are refused.

    Args:
        allow_partial_checkpoint: let values in the checkpoint go unused, as they always may.
            Every variable still needs its own.
        experimental_io_device: may name the local job, which is where files are always read.
        experimental_skip_checkpoint: leave variables and tables empty, to be restored later.
    """

    def __init__(
        self,
        allow_partial_checkpoint: bool = False,
        experimental_io_device: str | None = None,
        experimental_skip_checkpoint: bool = False,
        experimental_variable_policy: None = None,
        experimental_load_function_aliases: bool = False,
    ) -> None:
        refuse_options(
            experimental_io_device,
            experimental_variable_policy=experimental_variable_policy,
            experimental_load_function_aliases=experimental_load_function_aliases,
        )
        self.allow_partial_checkpoint = allow_partial_checkpoint
        self.experimental_io_device = experimental_io_device
        self.experimental_skip_checkpoint = experimental_skip_checkpoint
