"""Networks in ONNX Runtime, bound to the pipeline's buffers and stream."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from ...base.errors import GroupactError, require
from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...gpu.device import Buffer, Device, Stream
from ..protocol import Loader

PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


def onnxruntime_has_cuda() -> bool:
    return PROVIDERS["cuda"] in require("onnxruntime").get_available_providers()


class BoundSession:
    def __init__(
        self,
        device: Device,
        bundle: Bundle,
        form: Form,
        network: str,
        inputs: Mapping[str, Buffer],
        stream: Stream,
    ) -> None:
        onnxruntime, provider = require("onnxruntime"), PROVIDERS[device.kind]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # TF32 would round box positions to ten bits.
        tuning = {"user_compute_stream": str(stream.handle), "use_tf32": "0"}
        session = onnxruntime.InferenceSession(
            bundle.graph(form, network), options, [(provider, tuning)]
        )
        if provider not in session.get_providers():  # it would carry on, on the CPU
            raise GroupactError("onnxruntime-gpu cannot load CUDA or cuDNN. Run `groupact doctor`.")
        session.disable_fallback()
        binding = session.io_binding()
        for value in session.get_inputs():
            buffer = inputs[value.name]
            bundle.check_fit(network, value.shape, buffer.shape)
            binding.bind_input(
                value.name, device.kind, 0, buffer.dtype.type, buffer.shape, buffer.pointer
            )
        self.outputs = {
            one.name: device.empty(one.shape, np.float32) for one in session.get_outputs()
        }
        for name, buffer in self.outputs.items():
            binding.bind_output(name, device.kind, 0, np.float32, buffer.shape, buffer.pointer)
        no_wait = onnxruntime.RunOptions()
        no_wait.add_run_config_entry("disable_synchronize_execution_providers", "1")
        self.enqueue: Callable[[], None] = partial(session.run_with_iobinding, binding, no_wait)
        self.enqueue()  # what cannot run fails here, and the next network's inputs are written


def onnxruntime_loader(device: Device, bundle: Bundle, form: Form) -> Loader:
    return partial(BoundSession, device, bundle, form)
