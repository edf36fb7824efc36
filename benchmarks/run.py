"""Runs each group of benchmarks, or those named, in a process of its own."""

import subprocess
import sys
from pathlib import Path

GROUPS = ["local", "transforms", "loading", "deployed", "scaling", "remote", "data_parallel"]

print(f"{'':<44}{'funcgraph':>10}{'peer':>10}", flush=True)
scripts = [Path(__file__).with_name(f"{group}.py") for group in sys.argv[1:] or GROUPS]
sys.exit(max(subprocess.run([sys.executable, script]).returncode for script in scripts))
