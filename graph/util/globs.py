"""Finds files by a pattern, as TensorFlow does: `*`, `?` and `[...]` match within one name."""

from __future__ import annotations

import glob
import os
import re

from ..errors import UnimplementedError
from .files import AnyPath, local_path

_ESCAPE_OR_SET = re.compile(r"\\(.)|\[([!^]?)(.[^]]*)\]", re.DOTALL)
_SPECIAL = re.compile(r"[*?[\\]")


def _in_pythons_syntax(match: re.Match[str]) -> str:
    escaped, negation, members = match.groups()
    if escaped:
        return match[0] if os.sep == "\\" else glob.escape(escaped)
    if "[:" in members or "\\" in members:
        raise UnimplementedError(
            f"The pattern {match.string!r} has a named class or a backslash between brackets. "
            "List the characters, as in [0-9]."
        )
    return f"[!{members}]" if negation else f"[{members}]"


def matching_paths(pattern: AnyPath) -> list[str]:
    """The files and folders that match, hidden ones too, in the order of the file system."""
    local = local_path(pattern)
    prefix = os.fsdecode(pattern).removesuffix(local)
    if _SPECIAL.search(local):
        local = local.rstrip("/")
        # Programs see TensorFlow's spelling, which names the folder where the search began.
        if _SPECIAL.search(local.partition("/")[0]):
            local = os.path.join(os.curdir, local)
    found = glob.glob(_ESCAPE_OR_SET.sub(_in_pythons_syntax, local), include_hidden=True)
    return [prefix + path for path in found]
