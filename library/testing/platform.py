"""What tests ask about the machine before they run or skip."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any


def is_gpu_available(
    cuda_only: bool = False, min_cuda_compute_capability: tuple[int, int] | None = None
) -> bool:
    """False: funcgraph runs on CPUs."""
    return False


def gpu_device_name() -> str:
    """The empty string, which stands for no GPU."""
    return ""


def is_built_with_gpu_support() -> bool:
    """False: funcgraph runs on CPUs."""
    return False


is_built_with_cuda = is_built_with_rocm = is_built_with_gpu_support


def is_built_with_xla() -> bool:
    """True: XLA compiles every function."""
    return True


def disable_with_predicate(pred: Callable[[], Any], skip_message: str) -> Callable[..., Any]:
    """Decorate a test method so that it is skipped if `pred()` holds when it is about to run."""

    def decorate(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def unless_disabled(self: Any, *args: Any, **kwargs: Any) -> Any:
            if pred():
                self.skipTest(skip_message)
            return method(self, *args, **kwargs)

        return unless_disabled

    return decorate


def get_build_info() -> dict[str, bool]:
    """That this is a build for no accelerator."""
    return dict.fromkeys(("is_cuda_build", "is_rocm_build", "is_tensorrt_build"), False)
