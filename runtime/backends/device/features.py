"""The parts of the GPU pipeline that have a plainer way."""

from enum import Enum


class Feature(Enum):
    GRAPHS = "CUDA graphs"  # or else, work is enqueued afresh each time
    FUSED_HEAD = "the fused head"  # its ONNX graph
    FLOW = "the GPU's flow"  # the CPU's
    YUV = "the GPU's colour conversion"  # FFmpeg's


ALL_FEATURES = frozenset(Feature)
