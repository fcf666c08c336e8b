"""The range of every tensor in a graph, over many inputs, in constant memory."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from ..runtime.backends.sessions import cpu_session

Ranges = dict[str, tuple[float, float]]


class RangeRecorder:
    """Stands in for a graph's session, and remembers the extremes of all that it computes."""

    def __init__(self, graph: onnx.ModelProto) -> None:
        model = onnx.shape_inference.infer_shapes(graph)
        self._outputs = len(model.graph.output)
        values = (*model.graph.input, *model.graph.value_info, *model.graph.output)
        computed = {name for node in model.graph.node for name in node.output}
        computed |= {value.name for value in model.graph.input}
        floats = {v.name for v in values if v.type.tensor_type.elem_type == TensorProto.FLOAT}
        self._names = sorted(floats & computed)
        for name in self._names:
            for reduction in ("ReduceMin", "ReduceMax"):
                extreme = f"{name}.{reduction}"
                model.graph.node.append(helper.make_node(reduction, [name], [extreme], keepdims=0))
                model.graph.output.append(
                    helper.make_tensor_value_info(extreme, TensorProto.FLOAT, [])
                )
        self._session = cpu_session(model.SerializeToString())
        self._low = self._high = np.zeros(len(self._names))

    def run(self, _outputs: None, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        results = self._session.run(None, feed)
        low, high = np.array(results[self._outputs :]).reshape(-1, 2).T
        self._low, self._high = np.minimum(self._low, low), np.maximum(self._high, high)
        return results[: self._outputs]

    def ranges(self) -> Ranges:
        """Each includes zero, which padding needs."""
        return dict(zip(self._names, zip(self._low, self._high, strict=True), strict=True))
