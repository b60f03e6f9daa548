"""The ONNX operators for each JAX primitive that the plain layers use. Anything else is refused, never guessed."""

import functools
import string
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from dpen_jax.exporting.onnx_graph import TO_CHANNELS_FIRST, Graph, Tensor, Value, element_type


def _require(supported: bool, equation: JaxprEqn) -> None:
    if not supported:
        raise NotImplementedError(f"no ONNX translation for {equation.primitive} with {equation.params}")


def _integers(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def _shape(variable: Any) -> tuple[Any, ...]:
    return variable.aval.shape


def _same_layout(graph: Graph, operands: tuple[Value, ...]) -> tuple[list[Value], bool]:
    channels_first = any(isinstance(value, Tensor) and value.channels_first for value in operands)
    return [graph.in_layout(value, channels_first) for value in operands], channels_first


def _elementwise(operator: str, graph: Graph, equation: JaxprEqn, *operands: Value, **attributes: Any) -> Tensor:
    values, channels_first = _same_layout(graph, operands)
    return graph.add(operator, *values, channels_first=channels_first, **attributes)


def _subtract(graph: Graph, equation: JaxprEqn, x: Value, y: Value) -> Tensor:
    # Runtimes fold an Add into the convolution before it, but not a Sub.
    if isinstance(y, np.ndarray):
        return _elementwise("Add", graph, equation, x, np.asarray(-y))
    return _elementwise("Sub", graph, equation, x, y)


def _maximum(graph: Graph, equation: JaxprEqn, x: Value, y: Value) -> Tensor:
    if isinstance(y, np.ndarray) and y.ndim == 0 and y == 0:
        return _elementwise("Relu", graph, equation, x)
    return _elementwise("Max", graph, equation, x, y)


def _power(graph: Graph, equation: JaxprEqn, x: Value, exponent: float | None = None) -> Tensor:
    return _elementwise("Pow", graph, equation, x, np.array(exponent or equation.params["y"], np.float32))


def _cast(graph: Graph, equation: JaxprEqn, x: Value) -> Tensor:
    return _elementwise("Cast", graph, equation, x, to=element_type(equation.params["new_dtype"]))


def _concatenate(graph: Graph, equation: JaxprEqn, *operands: Value) -> Tensor:
    values, channels_first = _same_layout(graph, operands)
    axis = equation.params["dimension"]
    axis = TO_CHANNELS_FIRST.index(axis) if channels_first else axis
    return graph.add("Concat", *values, axis=axis, channels_first=channels_first)


def _convolve(graph: Graph, equation: JaxprEqn, x: Value, kernel: Value) -> Tensor:
    options = equation.params
    layout = options["dimension_numbers"]
    plain = layout.lhs_spec == layout.out_spec == TO_CHANNELS_FIRST and set(options["lhs_dilation"]) == {1}
    _require(plain and options["batch_group_count"] == 1 and isinstance(kernel, np.ndarray), equation)
    return graph.add(
        "Conv",
        graph.in_layout(x, channels_first=True),
        np.transpose(kernel, layout.rhs_spec),  # type: ignore[arg-type]
        channels_first=True,
        strides=options["window_strides"],
        dilations=options["rhs_dilation"],
        group=options["feature_group_count"],
        pads=np.transpose(options["padding"]).ravel().tolist(),
    )


def _max_pool(graph: Graph, equation: JaxprEqn, x: Value) -> Tensor:
    options = equation.params
    window, strides, padding = options["window_dimensions"], options["window_strides"], options["padding"]
    ones = (*window[::3], *strides[::3], *options["base_dilation"], *options["window_dilation"])
    _require(len(window) == 4 and set(ones) == {1} and not np.any(padding[::3]), equation)
    return graph.add(
        "MaxPool",
        graph.in_layout(x, channels_first=True),
        channels_first=True,
        kernel_shape=window[1:3],
        strides=strides[1:3],
        pads=np.transpose(padding[1:3]).ravel().tolist(),
    )


def _dot(graph: Graph, equation: JaxprEqn, x: Value, y: Value) -> Tensor:
    (x_summed, y_summed), (x_batch, y_batch) = equation.params["dimension_numbers"]
    x_rank, y_rank = (len(_shape(variable)) for variable in equation.invars)
    if y_rank == 2 and not x_batch and (tuple(x_summed), tuple(y_summed)) == ((x_rank - 1,), (0,)):
        return graph.add("MatMul", x, y)
    left, right = list(string.ascii_lowercase[:x_rank]), list(string.ascii_lowercase[-y_rank:])
    for x_axis, y_axis in zip((*x_summed, *x_batch), (*y_summed, *y_batch), strict=True):
        right[y_axis] = left[x_axis]
    kept = [left[axis] for axis in x_batch]
    kept += [letter for letter in left + right if (letter in left) != (letter in right)]
    return graph.add("Einsum", x, y, equation=f"{''.join(left)},{''.join(right)}->{''.join(kept)}")


def _reshape_to(graph: Graph, x: Value, sizes: Any) -> Tensor:
    return graph.add("Reshape", x, _integers([size if isinstance(size, int) else -1 for size in sizes]))


def _reshape(graph: Graph, equation: JaxprEqn, x: Value) -> Tensor:
    _require(not equation.params.get("dimensions") or equation.primitive.name == "squeeze", equation)
    return _reshape_to(graph, x, _shape(equation.outvars[0]))


def _broadcast(graph: Graph, equation: JaxprEqn, x: Value) -> Tensor:
    target = _shape(equation.outvars[0])
    sizes = dict(zip(equation.params["broadcast_dimensions"], _shape(equation.invars[0]), strict=True))
    aligned = [sizes.get(axis, 1) for axis in range(len(target))]
    result = _reshape_to(graph, x, aligned)
    repeats = [1 if own == size else size for own, size in zip(aligned, target, strict=True)]
    return result if set(repeats) == {1} else graph.add("Expand", result, graph.shape(repeats))


def _stack(graph: Graph, equation: JaxprEqn, *operands: Value) -> Tensor:
    axis = equation.params["axis"]
    return graph.add("Concat", *(graph.add("Unsqueeze", x, _integers([axis])) for x in operands), axis=axis)


def _cut(graph: Graph, x: Value, shape: tuple[Any, ...], cuts: Iterable[tuple[Any, Any, int]]) -> Tensor:
    """`cuts` has each axis's start, end and step."""
    rows = [(*cut[:2], axis, cut[2]) for axis, cut in enumerate(cuts) if cut != (0, shape[axis], 1)]
    return graph.add("Slice", x, *_integers(rows).T) if rows else graph.add("Identity", x)


def _slice(graph: Graph, equation: JaxprEqn, x: Value) -> Tensor:
    options, shape = equation.params, _shape(equation.invars[0])
    steps = options["strides"] or [1] * len(shape)
    return _cut(graph, x, shape, zip(options["start_indices"], options["limit_indices"], steps, strict=True))


def _gather(graph: Graph, equation: JaxprEqn, x: Value, indices: Value) -> Tensor:
    """When the batch size is open, JAX traces plain indexing as a gather: one block, or a list along one axis."""
    numbers, sizes = equation.params["dimension_numbers"], equation.params["slice_sizes"]
    shape, axes = _shape(equation.invars[0]), numbers.start_index_map
    _require(isinstance(indices, np.ndarray) and not numbers.operand_batching_dims, equation)
    assert isinstance(indices, np.ndarray)
    if indices.ndim == 1:
        first = dict(zip(axes, indices.tolist(), strict=True))
        cuts = [(first.get(axis, 0), first.get(axis, 0) + size, 1) for axis, size in enumerate(sizes)]
        return _reshape_to(graph, _cut(graph, x, shape, cuts), _shape(equation.outvars[0]))
    others = tuple(axis for axis in range(len(shape)) if axis not in axes)
    whole = all(sizes[axis] == shape[axis] for axis in others)
    _require(whole and indices.shape[1:] == (1,) and numbers.offset_dims == others, equation)
    return graph.add("Gather", x, _integers(indices[:, 0]), axis=axes[0])


def _reverse(graph: Graph, equation: JaxprEqn, x: Value) -> Tensor:
    rows = [(-1, -_shape(equation.invars[0])[axis] - 1, axis, -1) for axis in equation.params["dimensions"]]
    return graph.add("Slice", x, *_integers(rows).T)


Rule = Callable[..., Tensor]

# These take their operands in either layout.
_LAYOUT_AWARE: dict[str, Rule] = {
    "add": functools.partial(_elementwise, "Add"),
    "sub": _subtract,
    "mul": functools.partial(_elementwise, "Mul"),
    "div": functools.partial(_elementwise, "Div"),
    "max": _maximum,
    "exp": functools.partial(_elementwise, "Exp"),
    "stop_gradient": functools.partial(_elementwise, "Identity"),
    "integer_pow": _power,
    "rsqrt": functools.partial(_power, exponent=-0.5),
    "convert_element_type": _cast,
    "concatenate": _concatenate,
    "conv_general_dilated": _convolve,
    "reduce_window_max": _max_pool,
}
# These name axes, so they take their operands as JAX lays them out.
_CHANNELS_LAST: dict[str, Rule] = {
    "dot_general": _dot,
    "reshape": _reshape,
    "squeeze": _reshape,
    "broadcast_in_dim": _broadcast,
    "stack": _stack,
    "slice": _slice,
    "gather": _gather,
    "rev": _reverse,
    "transpose": lambda graph, equation, x: graph.add("Transpose", x, perm=equation.params["permutation"]),
    "reduce_sum": lambda graph, equation, x: graph.add("ReduceSum", x, _integers(equation.params["axes"]), keepdims=0),
    "reduce_max": lambda graph, equation, x: graph.add("ReduceMax", x, axes=equation.params["axes"], keepdims=0),
}


def translate(graph: Graph, equation: JaxprEqn, operands: list[Value]) -> Tensor:
    name = equation.primitive.name
    if name in _LAYOUT_AWARE:
        return _LAYOUT_AWARE[name](graph, equation, *operands)
    _require(name in _CHANNELS_LAST, equation)
    return _CHANNELS_LAST[name](graph, equation, *(graph.in_layout(x, channels_first=False) for x in operands))
