"""Stock exports made by the libraries themselves, each beside the people that its library finds.

A script, because importing Ultralytics patches OpenCV and PyTorch. The weights are random.
"""

import os
import sys
from pathlib import Path

import numpy as np
import torch

SIZE = (128, 160)
PICTURE = np.random.default_rng(0).integers(0, 256, (16, 20, 3), np.uint8).repeat(8, 0).repeat(8, 1)
BGR = np.ascontiguousarray(PICTURE[..., ::-1])
PIXELS = torch.from_numpy(PICTURE).permute(2, 0, 1)[None] / 255


def settled(network, pixels):
    """Random weights need BatchNorm statistics that fit them, or the picture has no effect."""
    network.eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train().momentum = 1.0
    network(torch.cat([pixels, pixels.flip(1), pixels.flip(2), pixels.flip(3)]))
    return network.eval()


def save(name, boxes, scores):
    np.savez(f"{name}.npz", picture=PICTURE, boxes=boxes, scores=scores)


def ultralytics_exports():
    from ultralytics import RTDETR, YOLO

    for name, kind, plan, options in (
        ("yolo", YOLO, "yolo11n.yaml", {}),
        ("yolo-nms", YOLO, "yolo11n.yaml", {"nms": True}),
        ("yolo-dynamic", YOLO, "yolo11n.yaml", {"dynamic": True, "opset": 20}),
        ("yolo-half", YOLO, "yolo11n.yaml", {"half": True, "opset": 12}),
        ("yolo-pose", YOLO, "yolo11n-pose.yaml", {}),
        ("yolo-end-to-end", YOLO, "yolov10n.yaml", {"nms": False}),
        ("ultralytics-rt-detr", RTDETR, "yolov8n-rtdetr.yaml", {"opset": 20}),
    ):
        model = kind(plan)
        for key, bias in model.model.model[-1].named_parameters():
            if "cv2" in key and key.endswith(".2.bias"):  # or every box fills the picture
                bias.copy_(-torch.arange(16.0).repeat(4))
        settled(model.model, PIXELS)
        asked = {
            "imgsz": SIZE,
            "conf": 1e-6,
            "nms": False if "v10" in plan else None,
            "verbose": False,
        }
        if kind is RTDETR:  # its predictor takes only squares
            rows = model.model(PIXELS)[0][0]
            corners = torch.cat([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2], 1)
            found = torch.cat([corners * torch.tensor(SIZE[::-1] * 2), rows[:, 4:]], 1)
        else:
            found = model.predict(BGR, **asked)[0].boxes.data
        person = int(found[:, 5].mode().values)
        model.model.names = {n: "person" if n == person else "thing" for n in model.model.names}
        found = found[found[:, 5] == person]
        save(name, found[:, :4], found[:, 4])
        file = model.export(format="onnx", imgsz=SIZE, simplify=False, **options)
        Path(file).rename(f"{name}.onnx")


def yolox_exports():
    from yolox.config import YoloxConfig
    from yolox.data.data_augment import preproc
    from yolox.utils import postprocess

    pixels = torch.from_numpy(preproc(BGR, SIZE)[0])[None]
    network = settled(YoloxConfig.get_named_config("yolox_nano").get_model(), pixels)
    [found] = postprocess(network(pixels), 80, conf_thre=1e-6)
    found = found[found[:, 6] == 0]
    for name, is_decoded in (("yolox", False), ("yolox-decoded", True)):
        network.head.decode_in_inference = is_decoded
        names = {"input_names": ["images"], "output_names": ["output"]}
        torch.onnx.export(network, pixels, f"{name}.onnx", opset_version=11, dynamo=False, **names)
        save(name, found[:, :4], found[:, 4] * found[:, 5])


def transformers_export():
    import transformers

    config = transformers.DFineConfig(id2label={0: "dog", 1: "person"}, decoder_layers=2)
    network = settled(transformers.DFineForObjectDetection(config), PIXELS)
    processor = transformers.RTDetrImageProcessor(size={"height": SIZE[0], "width": SIZE[1]})
    pixels = processor(PICTURE, return_tensors="pt")["pixel_values"]
    [found] = processor.post_process_object_detection(network(pixels), 0.0, [SIZE])
    save("d-fine", *(found[key][found["labels"] == 1] for key in ("boxes", "scores")))
    config.save_pretrained(".")
    processor.save_pretrained(".")

    class Outputs(torch.nn.Sequential):
        def forward(self, pixel_values):
            output = self[0](pixel_values)
            return output.logits, output.pred_boxes

    torch.onnx.export(
        Outputs(network).eval(), pixels, "d-fine.onnx", opset_version=17, dynamo=False,
        input_names=["pixel_values"], output_names=["logits", "pred_boxes"],
        dynamic_axes={"pixel_values": {0: "batch", 1: "channels", 2: "height", 3: "width"}},
    )  # fmt: skip


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    sys.path.append(os.environ["GROUPACT_TEST_PEERS"])
    # Or Ultralytics sends analytics, installs packages and writes to the home folder.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=sys.argv[1])
    os.environ["TRANSFORMERS_DISABLE_TORCH_CHECK"] = "1"
    torch.manual_seed(0)
    with torch.no_grad():
        transformers_export()
        yolox_exports()
        ultralytics_exports()
