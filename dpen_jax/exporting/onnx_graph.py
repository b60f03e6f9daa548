"""An ONNX graph under construction."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

BATCH = "batch"
TO_CHANNELS_FIRST, TO_CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)
# Old enough for TensorRT, OpenVINO and OpenCV to read.
_OPSET = 17


@dataclasses.dataclass(frozen=True)
class Tensor:
    """A value that depends on the inputs.

    JAX keeps pictures with their channels last and ONNX convolves them channels first. A tensor stays in the layout
    it was made in until an operator needs the other, so a whole trunk runs without a transpose.
    """

    name: str
    channels_first: bool = False


# Values that depend only on the weights are worked out during the export.
Value = Tensor | np.ndarray


class Graph:
    def __init__(self, inputs: Mapping[str, Any]) -> None:
        """`inputs` have a shape, starting with the batch, and a dtype."""
        self._model = helper.make_model_gen_version(
            helper.make_graph([], "dpen_jax", [_declare(*item) for item in inputs.items()], []),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            producer_name="dpen_jax",
        )
        self._numbers = itertools.count()
        self._transposed: dict[Tensor, Tensor] = {}

    def add(self, operator: str, *operands: Value, channels_first: bool = False, **attributes: Any) -> Tensor:
        name = f"{operator}_{next(self._numbers)}"
        sources = list(map(self._name, operands))
        self._model.graph.node.append(helper.make_node(operator, sources, [name], name, **attributes))
        return Tensor(name, channels_first)

    def in_layout(self, value: Value, channels_first: bool) -> Value:
        order = TO_CHANNELS_FIRST if channels_first else TO_CHANNELS_LAST
        if isinstance(value, np.ndarray):
            return value.transpose(order) if channels_first and value.ndim else value
        if value.channels_first == channels_first:
            return value
        if value not in self._transposed:
            self._transposed[value] = self.add("Transpose", value, channels_first=channels_first, perm=order)
        return self._transposed[value]

    def shape(self, sizes: Sequence[Any]) -> Value:
        """Sizes as an operand. Those that are not plain numbers must be the batch's own."""
        numbers = np.array([size if isinstance(size, int) else 0 for size in sizes], np.int64)
        if all(isinstance(size, int) for size in sizes):
            return numbers
        if any(not isinstance(size, int) and str(size) != BATCH for size in sizes):
            raise NotImplementedError(f"no ONNX translation for the shape {sizes}")
        batch = self.add("Shape", Tensor(self._model.graph.input[0].name), end=1)
        is_batch = np.array([not isinstance(size, int) for size in sizes], np.int64)
        return self.add("Add", self.add("Mul", batch, is_batch), numbers)

    def finish(self, outputs: Mapping[str, Value], shapes: Mapping[str, Any]) -> onnx.ModelProto:
        for name, value in outputs.items():
            source = self._name(self.in_layout(value, channels_first=False))
            self._model.graph.node.append(helper.make_node("Identity", [source], [name], name))
            self._model.graph.output.append(_declare(name, shapes[name]))
        return self._model

    def _name(self, value: Value) -> str:
        if isinstance(value, Tensor):
            return value.name
        name = f"constant_{next(self._numbers)}"
        self._model.graph.initializer.append(numpy_helper.from_array(value, name))
        return name


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _declare(name: str, array: Any) -> onnx.ValueInfoProto:
    sizes = [size if isinstance(size, int) else str(size) for size in array.shape]
    return helper.make_tensor_value_info(name, element_type(array.dtype), sizes)
