"""Networks as TensorRT engines."""

import logging
from collections.abc import Callable, Mapping
from functools import partial

from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...gpu.device import Buffer, Device, Stream
from ...gpu.engines.builder import failure, load_tensorrt
from ...gpu.engines.context import Execution
from ..protocol import Loader

log = logging.getLogger(__name__)


class TensorRtNetwork:
    def __init__(
        self,
        device: Device,
        bundle: Bundle,
        form: Form,
        network: str,
        inputs: Mapping[str, Buffer],
        stream: Stream,
    ) -> None:
        trt, self._device, self._stream = load_tensorrt(), device, stream
        execution = self._execution = Execution(
            bundle, bundle.variant(form).graphs[network], device
        )
        engine, self._inputs = execution.engine, inputs
        self.outputs: dict[str, Buffer] = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            shape = tuple(engine.get_tensor_shape(name))
            if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
                self.outputs[name] = device.empty(shape, trt.nptype(engine.get_tensor_dtype(name)))
            else:
                bundle.check_fit(network, shape, inputs[name].shape if name in inputs else None)
            address = {**inputs, **self.outputs}[name].pointer
            if not execution.context.set_tensor_address(name, address):
                raise failure(f"TensorRT refuses the memory for {name} of {network}")
        self._execute = partial(_execute, execution, network, stream)
        if device.uses_graphs and not execution.is_capturable(stream.handle):
            log.info("TensorRT cannot capture %s, so it runs without a CUDA graph.", network)
            device = device.without_graphs()
        self.enqueue: Callable[[], None] = device.capture(self._execute, stream)
        execution.keep_kernels()

    def layer_times(self) -> dict[str, float]:
        """Each fused layer's milliseconds in one run, outside the CUDA graph."""
        times: dict[str, float] = {}

        class Listener(load_tensorrt().IProfiler):  # type: ignore[misc]
            def report_layer_time(self, layer: str, milliseconds: float) -> None:
                times[layer] = milliseconds

        self._execution.context.profiler = self._listener = Listener()
        self._execute()
        self._device.synchronize(self._stream)
        return times


def _execute(execution: Execution, network: str, stream: Stream) -> None:
    if not execution.context.execute_async_v3(stream.handle):
        raise failure(f"TensorRT could not run {network}")


def tensorrt_loader(device: Device, bundle: Bundle, form: Form) -> Loader:
    return partial(TensorRtNetwork, device, bundle, form)
