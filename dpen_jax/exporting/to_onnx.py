"""Translates a traced JAX function to ONNX, one primitive at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import ClosedJaxpr, JaxprEqn, Var

from dpen_jax.exporting.onnx_graph import Graph, Tensor, Value
from dpen_jax.exporting.onnx_rules import translate

# Primitives that only wrap a function, and the parameter that holds it.
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


def to_onnx(
    function: Callable[[Any, Any], dict[str, jax.Array]], weights: Any, inputs: Mapping[str, jax.ShapeDtypeStruct]
) -> onnx.ModelProto:
    """`function(weights, inputs)`, with the weights built in and the inputs and outputs under their own names."""
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(weights, dict(inputs))
    graph = Graph(inputs)
    # JAX flattens a dict in the order of its keys.
    arguments: list[Value] = [*map(np.asarray, jax.tree.leaves(weights)), *map(Tensor, sorted(inputs))]
    return graph.finish(dict(zip(sorted(shapes), _walk(graph, traced, arguments), strict=True)), shapes)


def _walk(graph: Graph, traced: ClosedJaxpr, arguments: Sequence[Value]) -> list[Value]:
    program = traced.jaxpr
    values: dict[Any, Value] = dict(zip(program.invars, arguments, strict=True))
    values |= zip(program.constvars, map(np.asarray, traced.consts), strict=True)

    def read(variable: Any) -> Value:
        return values[variable] if isinstance(variable, Var) else np.asarray(variable.val, variable.aval.dtype)

    for equation in program.eqns:
        values |= zip(equation.outvars, _apply(graph, equation, list(map(read, equation.invars))), strict=True)
    return list(map(read, program.outvars))


def _apply(graph: Graph, equation: JaxprEqn, operands: list[Value]) -> list[Value]:
    if parameter := _CALLS.get(equation.primitive.name):
        return _walk(graph, equation.params[parameter], operands)
    fixed_shape = all(isinstance(size, int) for result in equation.outvars for size in result.aval.shape)  # type: ignore[attr-defined]
    if fixed_shape and not any(isinstance(operand, Tensor) for operand in operands):
        results = equation.primitive.bind(*operands, **equation.params)
        return list(map(np.asarray, results if equation.primitive.multiple_results else [results]))
    return [translate(graph, equation, operands)]
