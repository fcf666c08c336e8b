"""Networks as TensorRT engines."""

from collections.abc import Mapping

from ...base.errors import GroupactError
from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...gpu.device import Buffer, Device, Queue
from ...gpu.engines.builder import load_tensorrt
from ...gpu.engines.store import load_engine


class TensorRtNetwork:
    def __init__(
        self,
        device: Device,
        bundle: Bundle,
        form: Form,
        network: str,
        inputs: Mapping[str, Buffer],
        queue: Queue,
    ) -> None:
        trt = load_tensorrt()
        engine = self._engine = load_engine(bundle, bundle.variant(form).graphs[network], device)
        self._context = engine.create_execution_context()
        if self._context is None:
            raise GroupactError(
                f"{bundle.folder}: the GPU has no room for {network}. Free some memory."
            )
        self.outputs: dict[str, Buffer] = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            shape = tuple(engine.get_tensor_shape(name))
            if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
                self.outputs[name] = device.empty(shape, trt.nptype(engine.get_tensor_dtype(name)))
            else:
                bundle.check_fit(network, shape, inputs[name].shape if name in inputs else None)
            self._context.set_tensor_address(name, {**inputs, **self.outputs}[name].pointer)

        def execute() -> None:
            if not self._context.execute_async_v3(queue.handle):
                raise GroupactError(f"TensorRT could not run {network}. Run `groupact doctor`.")

        self._execute, self._finish = execute, lambda: device.finish(queue)
        self.enqueue = device.record(execute, queue)

    def layer_times(self) -> dict[str, float]:
        """Each fused layer's milliseconds in one run, outside the CUDA graph."""
        times: dict[str, float] = {}

        class Listener(load_tensorrt().IProfiler):  # type: ignore[misc]
            def report_layer_time(self, layer: str, milliseconds: float) -> None:
                times[layer] = milliseconds

        self._context.profiler = self._listener = Listener()
        self._execute()
        self._finish()
        return times
