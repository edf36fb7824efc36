"""The --cluster flag, which several commands take."""

from __future__ import annotations

from collections.abc import Sequence

from funcgraph.graph.errors import InvalidArgumentError


def parse_jobs(flags: Sequence[str]) -> dict[str, list[str]]:
    jobs: dict[str, list[str]] = {}
    for entry in filter(str.strip, ";".join(flags).split(";")):
        job, equals, addresses = (part.strip() for part in entry.partition("="))
        if not equals or job in jobs:
            raise InvalidArgumentError(
                f"Cannot use --cluster {entry!r}. Give each job once, "
                "as in worker=127.0.0.1:2222,127.0.0.1:2223."
            )
        jobs[job] = [address.strip() for address in addresses.strip(",").split(",")]
    return jobs
