"""Starting and stopping a profile, and naming a block in it."""

from funcgraph.library.environment.profiler import Profile, ProfilerOptions, Trace, start, stop

__all__ = ["Profile", "ProfilerOptions", "Trace", "start", "stop"]
