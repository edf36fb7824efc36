"""Each public function of `keras.ops` and `keras.random`, with its gradients."""

import inspect

import keras
import numpy as np
from cases import case, eagerly_and_traced, floats, ints, tensors, with_gradients
from keras import ops

np.random.seed(0)
A, B, V, W = floats(3, 3), floats(3, 3), floats(4), floats(4)
POSITIVE = A @ A.T + np.eye(3, dtype=np.float32)
IMAGES, SEQUENCES, M, N = floats(2, 4, 4, 3), floats(2, 4, 3), ints(3, 3, high=9), ints(3, 3) + 1
IDS, CORNERS = np.int32([0, 0, 2]), np.float32([[[0, 0], [0, 3], [3, 0], [3, 3]]] * 2)
SPECTRUM = floats(3, 3), floats(3, 3)

BY_PARAMETER = {
    **dict.fromkeys(["x", "x1", "a", "array", "y", "variable", "output", "abs_", "logits"], A),
    **dict.fromkeys(["x2", "b", "target", "angle", "predictions"], B),
    **dict.fromkeys(["images", "inputs", "image1"], IMAGES),
    **dict.fromkeys(
        ["output_size", "pool_size", "k", "n", "N", "repeats", "size", "kernel_size"], 2
    ),
    **dict.fromkeys(["kth", "axis", "shift", "source", "axis1", "start", "minval"], 1),
    **dict.fromkeys(["destination", "axis2"], 0),
    **dict.fromkeys(["stop", "maxval", "num_classes", "num_samples", "indices_or_sections"], 3),
    **dict.fromkeys(["q", "fill_value", "x_min", "threshold", "default_value", "rate"], 0.4),
    **dict.fromkeys(["x_max", "max_val", "alpha", "beta"], 0.7),
    **dict.fromkeys(["query", "key", "value"], IMAGES),
    **dict.fromkeys(["segment_ids", "targets", "indices"], IDS),
    "shape": (3, 3),
    "newshape": (9,),
    "xs": [A, B],
    "dtype": "int8",
    "axes": [0],
    "data": A,
    "kernel": floats(2, 2, 3, 3),
    "pad_width": ((1, 0), (0, 2)),
    "bins": np.sort(V),
}
GIVEN = {
    "arccosh": [A + 1],
    "bincount": [IDS],
    "blackman hamming hanning": [5],
    "kaiser": [5, 2.0],
    "bitwise_invert bitwise_not": [M],
    "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift": [M, N],
    "left_shift right_shift gcd lcm": [M, N],
    "ldexp": [A, N],
    "cholesky eigh inv logdet": [POSITIVE],
    "correlate": [V, W],
    "fft fft2 ifft2 irfft": [SPECTRUM],
    "glu view_as_complex": [floats(3, 2)],
    "vander meshgrid histogram": [V],
    "dsplit": [SEQUENCES, 3],
    "associative_scan": [ops.add, A],
    "batch_normalization": [A, B[0], B[1], 1],
    "sparse_categorical_crossentropy": [IDS, A],
    "cdist": [A, B],
    "cond": [np.bool_(True), lambda: ops.ones(2), lambda: ops.zeros(2)],
    "ctc_decode": [SEQUENCES, np.int32([4, 3])],
    "ctc_loss": [np.int32([[1, 2], [2, 0]]), SEQUENCES, np.int32([2, 1]), np.int32([4, 3])],
    "depth_to_space space_to_depth": [floats(1, 2, 2, 4), 2],
    "einsum": ["ij,jk->ki", A, B],
    "extract_sequences": [floats(8), 4, 2],
    "fold": [floats(1, 8, 4), 3, 2],
    "fori_loop": [0, 3, lambda i, x: x * x, A],
    "get_item": [A, 1],
    "stft": [floats(16), 4, 2, 4],
    "istft": [SPECTRUM, 4, 2, 4],
    "jvp": [ops.sin, (A,), (B,)],
    "map vectorized_map": [ops.sin, A],
    "multi_hot": [N, 4],
    "one_hot": [IDS, 3],
    "rearrange": [A, "a b -> (b a)"],
    "scan": [lambda total, x: (total * x, total), B[0], A],
    "scatter": [IDS[:, None], A, (4, 3)],
    "scatter_update": [A, np.int32([[0], [2]]), B[:2]],
    "searchsorted": [np.sort(V), W],
    "segment_sum": [A, IDS, 3],
    "select": [[A > 0.5, B > 0.5], [A, B]],
    "separable_conv": [IMAGES, floats(2, 2, 3, 1), floats(1, 1, 3, 2)],
    "slice": [A, (1, 0), (2, 2)],
    "slice_update": [A, (1, 0), B[:2, :2]],
    "switch": [np.int32(1), [ops.sin, ops.cos], A],
    "take_along_axis": [A, N - 1, 1],
    "stack": [[A, B]],
    "unfold": [IMAGES, 2],
    "unravel_index": [IDS, (2, 2)],
    "where": [A > 0.5, A, B],
    "while_loop": [lambda x: ops.sum(x) < 20, lambda x: (x * 2,), (A,)],
    "affine_transform": [IMAGES, np.float32([[1, 0.2, 0, 0.1, 1, 0, 0, 0]] * 2)],
    "crop_images pad_images": [IMAGES, 1, 1, 1, 1],
    "resize": [IMAGES, (3, 5)],
    "extract_patches_3d": [floats(1, 4, 4, 4, 1), 2],
    "map_coordinates": [A, B[:2] * 2, 1],
    "perspective_transform": [IMAGES, CORNERS, CORNERS + floats(2, 4, 2)],
    "reconstruct_patches": [floats(1, 2, 2, 4), 2],
    "scale_and_translate": [A, (4, 4), V[:2] + 1, W[:2], (0, 1), "linear"],
    "ssim": [floats(1, 12, 12, 1), floats(1, 12, 12, 1)],
    "binomial": [(3, 3), 9.0, 0.3],
}
GIVEN = {name: args for names, args in GIVEN.items() for name in names.split()}
MADE = {
    "custom_gradient": ops.custom_gradient(lambda x: (x * 2, lambda upstream: upstream * 5)),
    "grad": ops.grad(lambda x: ops.sum(x**3)),
    # The signs and order of these factors are free, and TensorFlow has no gradient for some.
    "eig": lambda x: ops.sort(ops.abs(ops.eig(ops.stop_gradient(x))[0])),
    "eigh": lambda x: [ops.abs(part) for part in ops.eigh(x + ops.transpose(x))],
    "svd": lambda x: [ops.abs(part) for part in ops.svd(x)],
}
# The first two give no tensors, and TensorFlow cannot run or trace the others.
LEFT_OUT = {"convert_to_numpy", "dtype", "bartlett", "digitize", "isin", "vectorize"}
# TensorFlow has no gradient for an op that these use.
WITHOUT_GRADIENTS = {"lu_factor", "slice_update", "unique", "view"}


def check(name, function):
    parameters = inspect.signature(function).parameters
    required = [key for key, x in parameters.items() if x.default is x.empty and key != "kwargs"]
    args = [A] if name in MADE else GIVEN.get(name) or [BY_PARAMETER[key] for key in required]
    seed = {"seed": 7} if "seed" in parameters else {}
    function, args = MADE.get(name, function), tensors(args)
    # Only tensors are arguments of the trace.
    flat = keras.tree.flatten(args)
    places = [i for i, x in enumerate(flat) if ops.is_tensor(x)]

    def call(*given):
        leaves = (dict(enumerate(flat)) | dict(zip(places, given, strict=True))).values()
        return function(*keras.tree.pack_sequence_as(args, list(leaves)), **seed)

    step = call if name in WITHOUT_GRADIENTS else lambda *given: with_gradients(call, given)
    return eagerly_and_traced(step, *[flat[i] for i in places])


for _module in (ops.linalg, ops.image, keras.random, ops):
    for _name, _function in inspect.getmembers(_module, inspect.isfunction):
        if _name not in LEFT_OUT:
            case(check, _name, _name, _function)
