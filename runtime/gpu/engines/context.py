"""An engine's execution context, with all that TensorRT needs to outlive it."""

from typing import Any

from ...base.cache import cache_folder, recall, remember
from ...bundle.reader import Bundle
from ..device import Device
from .builder import failure, is_rtx
from .store import engine_key, load_engine


class Execution:
    def __init__(self, bundle: Bundle, graph: str, device: Device) -> None:
        self.context: Any = None  # first, so that it is destroyed first
        self._config = self._kernels = None
        self.engine, self._key = load_engine(bundle, graph, device), engine_key(graph, device)
        if is_rtx():  # it compiles an engine's kernels at each start, unless it is given them
            self._config = self.engine.create_runtime_config()
            self._kernels = self._config.create_runtime_cache()
            self._stored = recall(cache_folder("engines"), self._key, "kernels")
            if self._stored:
                self._kernels.deserialize(self._stored)
            self._config.set_runtime_cache(self._kernels)
            self.context = self.engine.create_execution_context(self._config)
        else:
            self.context = self.engine.create_execution_context()
        if self.context is None:
            raise failure(f"{bundle.folder / graph}: TensorRT cannot start it")

    def is_capturable(self, stream_handle: int) -> bool:
        return not is_rtx() or bool(self.context.is_stream_capturable(stream_handle))

    def keep_kernels(self) -> None:
        """Call this after the first run, when all have been compiled."""
        if self._kernels is not None and (new := bytes(self._kernels.serialize())) != self._stored:
            remember(cache_folder("engines"), self._key, "kernels", new)
