"""The bundle's known input and outputs, against which a backend is checked before it is used.

The stored input is a small tile, repeated to fill the picture.
"""

from typing import TYPE_CHECKING

import av
import numpy as np

from ..base.errors import GroupactError
from ..bundle.inputs import INPUTS
from ..bundle.manifest import REMEDY
from ..bundle.reader import Bundle
from ..bundle.settings import BranchName, InputSettings
from ..frames.frame import Frame
from ..frames.windows import Window
from ..people.actors import Slots
from .host.inputs import HostInputs
from .protocol import Backend, BranchOutput

if TYPE_CHECKING:
    from .device.backend import DeviceBackend

FLOW_TOLERANCE = 0.02  # pixels, on average
PICTURE_TOLERANCE = 0.5  # levels, on average
YUV_TOLERANCE = 2.0  # FFmpeg rounds differently on Arm
UNSPECIFIED = 2  # FFmpeg's number for that colour space
# Relative error. Rounding differs between devices, and each INT8 layer rounds afresh.
TOLERANCE = {"fp32": 1e-3, "fp16": 3e-2, "int8": 0.2}
SMALLEST_NORM = 0.05  # values that happen to cancel must not make the error look large
# A lower precision moves a logit as far where the model is unsure of the probe as where it is sure.
SURE_LOGITS = 2.0


def probe_frames(
    probe: dict[str, np.ndarray], settings: InputSettings, branch: BranchName
) -> np.ndarray:
    step = INPUTS[branch].step
    frames = _tiled(probe["field" if step == "field" else "picture"], settings.shape(branch))
    if step == "crop":
        frames[:, 3] = 255 * (frames[:, 3] > 127)
    return frames


def _tiled(tile: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    axes = zip(shape, tile.shape, strict=True)
    return tile[np.ix_(*(np.arange(size) % period for size, period in axes))]


def probe_slots(probe: dict[str, np.ndarray]) -> Slots:
    return Slots(
        probe["boxes"],
        probe["mask"],
        probe.get("motion", np.zeros((len(probe["mask"]), 2), np.float32)),
    )


def summarise(branch: BranchName, output: BranchOutput, slots: Slots) -> dict[str, np.ndarray]:
    """What is stored and compared: each channel's mean, and the logits of those present."""
    means = [one.mean(axis=(0, 2, 3), dtype=np.float64) for one in output.maps]
    summary = {"maps": np.concatenate([*means, np.empty(0)]), "activity": output.logits.activity}
    if output.logits.actions is not None:
        summary["actions"] = output.logits.actions[slots.mask > 0]
    return {f"{branch}.{name}": values.astype(np.float32) for name, values in summary.items()}


def run_probe(backend: Backend, bundle: Bundle) -> dict[str, np.ndarray]:
    probe = bundle.probe()
    slots = probe_slots(probe)
    summary: dict[str, np.ndarray] = {}
    for branch in bundle.spec.branches:
        frames = probe_frames(probe, bundle.spec.input, branch)
        summary |= summarise(branch, backend.run(branch, frames, slots), slots)
    return summary


def relative_error(found: np.ndarray, expected: np.ndarray, least: float = SMALLEST_NORM) -> float:
    """The norm of the difference over the norm expected; infinite for NaN or another shape."""
    if found.shape != expected.shape or not np.isfinite(found).all():
        return np.inf
    difference = np.linalg.norm(found.astype(np.float64) - expected)
    return float(difference / max(float(np.linalg.norm(expected)), least))


def check_input_kernels(backend: "DeviceBackend", bundle: Bundle) -> None:
    """Compare the device's conversion, resizing and flow with the CPU's."""
    spec = bundle.spec
    branches = [b for b in spec.branches if spec.input.ticks(b) and INPUTS[b].step != "crop"]
    if not branches:  # a crop is made on the host
        return
    height, width = max(spec.input.height * 3 // 8, 1) * 2, spec.input.width // 2 * 2
    pictures = _tiled(bundle.probe()["picture"], (2, 3, height, width)).transpose(0, 2, 3, 1)
    first, second = (Frame(n, n / spec.input.frame_rate, one) for n, one in enumerate(pictures))
    change = spec.input.ticks("rgb")[0]
    frames = tuple(second if n > change else first for n in range(spec.input.window))
    _compare_inputs(backend, Window(frames, second), branches, PICTURE_TOLERANCE)
    decoded = av.VideoFrame.from_ndarray(np.ascontiguousarray(first.pixels), "rgb24")
    decoded = decoded.reformat(format="yuv420p")
    decoded.colorspace = UNSPECIFIED
    video = Frame(0, 0, decoded.to_ndarray(format="rgb24"), decoded=decoded, is_as_decoded=True)
    _compare_inputs(backend, Window((video,) * len(frames), video), branches, YUV_TOLERANCE)


def _compare_inputs(
    backend: "DeviceBackend", window: Window, branches: list[BranchName], tolerance: float
) -> None:
    inputs, device = backend.open_scorer(branches).inputs, backend.device
    with device.active():
        found = {
            name: device.read(one.values[0], backend.stream) for name, one in inputs.steps(window)
        }
    for name, expected in HostInputs(backend.bundle.spec.input, branches).steps(window).items():
        error = np.abs(found[name].astype(np.float32) - expected.values[0]).mean()
        if not error <= (FLOW_TOLERANCE if INPUTS[name].step == "field" else tolerance):
            raise GroupactError(
                f"The kernels on {backend.hardware} get the {name} input wrong by {error:.3f}. "
                "Report this with the output of `groupact doctor`."
            )


def check_probe(backend: Backend, bundle: Bundle) -> None:
    found = run_probe(backend, bundle)
    spec, first = bundle.spec, next(iter(bundle.spec.branches))
    classes = [
        found.get(f"{first}.{name}", np.empty(0)).shape[-1] for name in ("activity", "actions")
    ]
    if classes != [len(spec.activities), len(spec.actions)]:
        raise GroupactError(
            f"{bundle.folder}: its list of labels does not fit its graphs. {REMEDY}"
        )
    check_answers(found, backend, bundle)


def probe_picture(probe: dict[str, np.ndarray], height: int, width: int) -> Frame:
    return Frame(0, 0, _tiled(probe["picture"][0], (3, height, width)).transpose(1, 2, 0))


def check_answers(found: dict[str, np.ndarray], backend: Backend, bundle: Bundle) -> None:
    expected = bundle.tensors(bundle.variant(backend.form).expected)
    for name, values in found.items():
        is_rounded_logit = backend.precision != "fp32" and name.endswith((".activity", ".actions"))
        least = SURE_LOGITS if is_rounded_logit else SMALLEST_NORM
        error = relative_error(values, expected.get(name, np.empty(0)), least)
        if error > TOLERANCE[backend.precision]:
            raise GroupactError(
                f"{bundle.folder}: {backend.name} in {backend.precision} gets {name} of the probe "
                f"wrong by {error:.1%}. Try another backend or precision, or export it again."
            )
