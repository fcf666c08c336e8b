"""Stills with group boxes and masks, from clips that have neither. Both are model-labelled.

python benchmarks/make_stills.py CLIPS OUT

The group is everybody whom the default detector finds, and a mask is GrabCut inside each box.
"""

import csv
from pathlib import Path

import cv2
import numpy as np
import typer
from PIL import Image

from groupact.export.detector import detecting
from groupact.runtime.bundle.settings import DetectorSettings, GroupSettings
from groupact.runtime.people.groups import box_around, whole_pixels
from groupact.train.data.key_frames import ONE_FRAME, with_key_frames
from groupact.train.data.layouts import read_dataset

GRABCUT_ROUNDS = 2


def grabcut(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    labels = np.full(pixels.shape[:2], cv2.GC_BGD, np.uint8)
    for x1, y1, x2, y2 in boxes.round().astype(int).clip(1):
        labels[y1:y2, x1:x2] = cv2.GC_PR_FGD
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(
        np.array(pixels), labels, (0, 0, 0, 0), *models, GRABCUT_ROUNDS, cv2.GC_INIT_WITH_MASK
    )
    return labels == cv2.GC_PR_FGD


def main(clips: Path, out: Path) -> None:
    data = with_key_frames(read_dataset(clips).checked(), 5, detecting(DetectorSettings()))
    out.mkdir(parents=True)
    with (out / "clips.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(("image", "activity", "source", "x1", "y1", "x2", "y2"))
        for number, clip in enumerate(data.clips):
            for key_frame, window in clip.windows_of(ONE_FRAME)[1:-1]:  # clips begin and end idle
                name, pixels = f"{number}-{key_frame.key}", window.key.pixels
                box = whole_pixels(box_around(key_frame.people, GroupSettings()), window.key.size)
                assert box is not None
                Image.fromarray(pixels).save(out / f"{name}.jpg", quality=95)
                Image.fromarray(grabcut(pixels, key_frame.people.boxes)).save(
                    out / f"{name}.mask.png"
                )
                table.writerow((f"{name}.jpg", clip.activity, clip.origin, *box))


if __name__ == "__main__":
    typer.run(main)
