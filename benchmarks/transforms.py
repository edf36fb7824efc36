"""Graph transforms, beside the fastest peer. Arguments narrow it to the workloads they name."""

import sys

from contenders import JAX, TENSORFLOW, TENSORFLOW_XLA
from local import Row, measure
from memory import measure_recomputation

PEERS = (TENSORFLOW, TENSORFLOW_XLA, JAX)

ROWS = [
    Row("Jacobian, MLP 256-512-512-256", ("jacobian",), PEERS, 1.1),
    Row("vectorized_map, MLP 256-512-512-10", ("vectorized_map",), PEERS, 1.1),
    Row("Per-example gradient norms, 64-128-128-10", ("gradient_norms",), PEERS, 1.0),
    Row("Gradient of a 200-step recurrence, width 64", ("recurrence",), (JAX,), 1.2),
    Row("The same, with a count that changes", ("recurrence_of_any_length",), (JAX,), 1.5),
    Row("An eager tape around the recurrence's call", ("recurrence", "eager_tape"), (JAX,), 1.2),
    Row("The same, with a changing count", ("recurrence_of_any_length", "eager_tape"), (JAX,), 1.5),
]

if __name__ == "__main__":
    wanted = set(sys.argv[1:])
    for row in ROWS:
        if not wanted or wanted & set(row.workload):
            measure(row)
    if not wanted or "recompute_grad" in wanted:
        measure_recomputation()
