"""Every op has a sample, unless its tests need state, functions or devices around it."""

import fnmatch
from pathlib import Path

import pytest

from funcgraph.graph.registry import op_types
from support.sample_table import SAMPLES

TESTED_ELSEWHERE = {
    "executor/parallel/test_parallel_device.py": "AllGather AllReduce Broadcast ReplicaRank",
    "executor/eager/test_variables.py": "Assign*VariableOp DestroyResourceOp ReadVariableOp Var*Op",
    "library/distribute/test_mirrored.py": "ReplicatedCall",
    "graph/test_ir.py": "Const NoOp Placeholder",
    "library/control/test_callbacks.py": "*PyFunc* PrintV2",
    "library/data/test_traced.py": "*Iterator* DatasetCall",
    "library/extension/test_extension_types.py": "Optional*",
    "library/image/test_augmentation.py": "SampleDistortedBoundingBoxV2",
    "library/image/test_regions.py": "GenerateBoundingBoxProposals",
    "library/io/test_files.py": "MatchingFiles WriteFile",
    "library/random/test_distributions.py": "*Sampler RandomGamma RandomPoissonV2 Stateful*",
    "library/nn/test_rare_layers.py": "Timestamp",
    "library/random/test_generator.py": "RngReadAndSkip",
    "library/random/test_random.py": "Multinomial Random*Normal RandomSh* RandomUni* Trunc*Normal",
    "ops/image/test_image_files.py": "EncodePng",
    "ops/nn/test_recurrent.py": "CudnnRNN",
    "ops/parsing/test_assets.py": "InitializeTableFromTextFileV2 ReadFile",
    "ops/lists/test_lists.py": "*TensorList*",
    "ops/ragged/test_variants.py": "RaggedTensor*Variant*",
    "ops/state/test_optimizers.py": "Resource*Apply*",
    "ops/math/test_sums.py": "AccumulateNV2",
    "ops/state/test_tables.py": "*Table*",
    "ops/state/test_variable_slices.py": "Resource* VariableShape",
    "ops/control/test_xla_slices.py": "XlaDynamic*Slice XlaSharding",
    "storage/models/load/test_stored_gradients.py": "PreventGradient",
    "storage/graphdef/test_legacy_ops.py": "ListDiff Print Unique*V2",
    "tracing/core/test_engines.py": "XlaCallModule",
    "tracing/autodiff/test_gradients.py": "*Case *If *While *PartitionedCall",
}
BUILT_IN = {name for name in op_types() if not name.startswith("Test")}


def matching(patterns):
    return {name for pattern in patterns.split() for name in fnmatch.filter(BUILT_IN, pattern)}


def test_every_op_has_a_sample_or_a_test_file_of_its_own():
    sampled = {sample.op for sample in SAMPLES.values() if not sample.fails}
    assert BUILT_IN - sampled == matching(" ".join(TESTED_ELSEWHERE.values()))


@pytest.mark.parametrize("path", TESTED_ELSEWHERE)
def test_the_list_of_exceptions_is_current(path):
    assert (Path(__file__).parents[1] / path).is_file()
    assert all(map(matching, TESTED_ELSEWHERE[path].split()))
