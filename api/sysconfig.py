"""How this build was made."""

from funcgraph._absent import explaining
from funcgraph.library.testing.platform import get_build_info

__all__ = ["get_build_info"]
_FOR_NATIVE_OPS = ("get_compile_flags", "get_include", "get_lib", "get_link_flags")
__getattr__ = explaining(__name__, dict.fromkeys(_FOR_NATIVE_OPS, "Building native ops"))
