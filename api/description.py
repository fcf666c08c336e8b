"""What a run or a bundle is. For a bundle, this needs only what the runtime needs."""

import json
from pathlib import Path
from typing import Any

from ..calibration.report import report_of
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.manifest import MANIFEST
from ..runtime.bundle.reader import Bundle
from ..runtime.bundle.settings import ModelSpec
from ..runtime.bundle.starter import find_bundle
from ..train.lineage import recorded_data, run_folder

# Of the weights that recipes download. Those of any other network are the user's to know.
LICENCES = {
    "facebook/detr-resnet-50": "Apache-2.0; trained on COCO",
    "mobilenetv4_conv_small.e2400_r224_in1k": "Apache-2.0; trained on ImageNet",
    "resnet18.a1_in1k": "Apache-2.0; trained on ImageNet",
    "inception_v3.tv_in1k": "Apache-2.0; trained on ImageNet",
    "vgg16_bn.tv_in1k": "from torchvision, which is BSD-3-Clause; trained on ImageNet",
    "deeplabv3_resnet50": "from torchvision, which is BSD-3-Clause; trained on COCO",
    "xclip-base-patch32": "MIT; trained on Kinetics-400",
}


def model_folder(model: str | Path) -> Path:
    """The run or bundle that was named, which may be "starter"."""
    return Path(model) if Path(model).exists() else find_bundle(model)


def info(model: str | Path) -> dict[str, Any]:
    """Labels, input, networks with their licences, and what has been measured."""
    folder = model_folder(model)
    if (folder / MANIFEST).exists():
        bundle = Bundle(folder)
        forms = list(bundle.manifest.variants)
        return {"kind": "bundle", **_described(bundle.spec), "forms": forms, **report_of(bundle)}
    if not folder.is_file() and not any(folder.glob("checkpoint.*")):
        raise GroupactError(f"{folder}: is neither a finished run nor a bundle. Check the path.")
    from ..train.checkpoint import load_checkpoint

    return {
        "kind": "run",
        **_described(load_checkpoint(folder).spec),
        "data": [str(place) for place in recorded_data(folder)],
        "validation_accuracy": _validation_accuracy(run_folder(folder) / "history.json"),
    }


def _described(spec: ModelSpec) -> dict[str, Any]:
    weights = {str(name): one.backbone for name, one in spec.branches.items()}
    weights |= {name: getattr(spec, name).model for name in spec.auxiliaries}
    shown = {"recipe", "trained", "activities", "actions", "input", "notice"}
    networks = {name: {"model": one, "licence": LICENCES.get(one)} for name, one in weights.items()}
    return spec.model_dump(mode="json", include=shown) | {"networks": networks}


def _validation_accuracy(history: Path) -> dict[str, float]:
    """Each branch's, on key frames, in its best epoch."""
    try:
        epochs = json.loads(history.read_bytes())["epochs"] if history.exists() else {}
        found = {
            name: {row["validation_accuracy"] for row in rows} for name, rows in epochs.items()
        }
    except (ValueError, KeyError, TypeError) as error:
        raise GroupactError(f"{history}: is damaged. Copy it again, or remove it.") from error
    return {name: max(known) for name, values in found.items() if (known := values - {None})}
