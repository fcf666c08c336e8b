"""The still-image model through the same commands as the others."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from figure_detector import write_detector, write_segmenter
from groupact.calibration.calibrate import calibrate
from groupact.export.segmenter import cpu_segmenter, segmenter_graph
from groupact.export.to_onnx import export_bundle
from groupact.export.to_tensorrt import build_engines
from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.bundle.settings import GroupSettings, SegmenterSettings
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.people import People
from groupact.runtime.people.groups import cluster
from groupact.runtime.sources import open_source
from groupact.runtime.sources.images import read_image
from groupact.train.batches import epoch_keys
from groupact.train.checkpoint import load_checkpoint, untrained_model
from groupact.train.data.key_frames import with_key_frames
from groupact.train.data.layouts import read_dataset
from groupact.train.data.masking import Masking
from groupact.train.fitting import learning_rate, median_frequency
from groupact.train.recipe import load_recipe
from groupact.train.samples import Samples
from groupact.train.synthetic import Episode
from host_device import on_host
from support import groupact, records, refusal, unsettle, write_video

RECIPE = """
base = "sgd-light"
input = {height = 48, width = 64}
head.features = 32
detector.model = "figures.onnx"
segmenter.model = "shirts.onnx"
groups = {reach = 2.5}
group = {backbone = "test_efficientnet", weights = "random", epochs = 8, learning_rate = 3e-3}
"""


def drawn(activity, seed):
    episode = Episode.random(activity, np.random.default_rng(seed))
    boxes = episode.boxes(24)
    return episode.draw(24), [
        *(boxes[:, :2].min(0) - 7),
        *((boxes[:, :2] + boxes[:, 2:]).max(0) + 7),
    ]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Each picture has a queue on one side and a ring on the other."""
    folder, rows = tmp_path_factory.mktemp("photos"), ["Image;Activity;x1;y1;x2;y2"]
    for number in range(40):
        picture = Image.new("RGB", (1280, 360))
        for side, activity in enumerate(("queue", "gather")[:: 1 if number % 2 else -1]):
            half, box = drawn(activity, number)
            picture.paste(half, (640 * side, 0))
            corners = np.add(box, (640 * side, 0) * 2)
            rows.append(";".join(map(str, (f"{number}.jpg", activity, *corners))))
        picture.save(folder / f"{number}.jpg", quality=92)
    (folder / "groups.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory, photos):
    folder = tmp_path_factory.mktemp("still")
    write_detector(folder / "figures.onnx")
    write_segmenter(folder / "shirts.onnx")
    (folder / "still.toml").write_text(RECIPE)
    groupact("train", photos, "--recipe", folder / "still.toml", "--out", folder / "run")
    export_bundle(load_checkpoint(folder / "run"), folder / "bundle")
    return folder


@pytest.fixture(scope="module")
def still(trained):
    return Recognizer(trained / "bundle", backend="cpu")


def test_it_learns_and_the_bundle_scores_as_the_run_does(trained, photos):
    run, bundle = (
        json.loads(groupact("evaluate", trained / one, photos, "--json").stdout)
        for one in ("run", "bundle")
    )
    assert run["mca"] >= 0.9
    assert 8 <= run["clips"] <= 26
    assert bundle["confusion"] == run["confusion"]


def test_given_boxes_give_a_record_for_each_group_and_a_picture_for_each_photo(
    trained, photos, tmp_path
):
    options = ["--bundle", trained / "bundle", "--boxes", photos / "groups.csv"]
    found = records(groupact("run", photos, *options, "--render", tmp_path / "drawn").stdout)
    truth = list(csv.DictReader((photos / "groups.csv").read_text().splitlines(), delimiter=";"))
    assert [(r["image"], r["group"], r["box"][0]) for r in found] == [
        (str(photos / row["Image"]), n % 2, int(row["x1"])) for n, row in enumerate(truth)
    ]
    assert (
        np.mean([r["activity"] == row["Activity"] for r, row in zip(found, truth, strict=True)])
        > 0.9
    )
    changed = abs(read_image(tmp_path / "drawn/3.jpg").astype(int) - read_image(photos / "3.jpg"))
    assert 0.01 < (changed.max(axis=2) > 30).mean() < 0.2
    assert "is also an input" in refusal("run", photos, *options, "--render", photos)


def test_detected_people_are_clustered_in_photos_video_and_pushed_frames(still, tmp_path):
    picture, box = drawn("queue", 99)
    picture.save(tmp_path / "one.png")
    Image.new("RGB", picture.size, "grey").save(tmp_path / "two.png")
    queue, empty = still.run(tmp_path, output=tmp_path / "out.csv")
    assert (queue.activity, queue.group, len(queue.actors) >= 4) == ("queue", 0, True)
    assert queue.box == pytest.approx(box, abs=12)
    assert (empty.activity, empty.group, empty.box, empty.frame) == (None, None, None, 1)
    assert [row["x1"] for row in csv.DictReader((tmp_path / "out.csv").open())] == [
        str(queue.box[0]),
        "",
    ]
    video = write_video(tmp_path / "clip.mp4", [np.array(picture)] * 20)
    decisions = list(still.run(video, render=tmp_path / "drawn.mp4"))
    assert [(d.frame, d.activity, d.image) for d in decisions] == [
        (n, "queue", None) for n in (0, 8, 16)
    ]
    assert open_source(tmp_path / "drawn.mp4").length == 20
    pushed = still.push(np.array(picture), 0, [queue.box, [0, 0, 50, 50]]) + still.flush()
    assert [one.group for one in pushed] == [0, 1]
    assert pushed[0].scores == queue.scores


@pytest.mark.parametrize("form", ["rotated", "grey", "alpha", "cmyk", "16-bit", "palette"])
def test_every_kind_of_photo_is_read_alike(form, still, tmp_path):
    picture, box = drawn("queue", 5)
    picture = (
        picture.convert("L").convert("RGB") if form in ("grey", "16-bit", "palette") else picture
    )
    picture.save(tmp_path / "plain.png")
    exif = Image.Exif()
    exif[0x0112] = 6 if form == "rotated" else 1
    other = {
        "rotated": lambda: picture.rotate(90, expand=True),
        "grey": lambda: picture.convert("L"),
        "alpha": lambda: picture.convert("RGBA"),
        "cmyk": lambda: picture.convert("CMYK"),
        "16-bit": lambda: Image.fromarray(np.array(picture)[..., 0].astype(np.uint16) * 257),
        "palette": lambda: picture.convert("L").convert("P"),
    }[form]()
    other.save(path := tmp_path / f"other.{'tif' if form == 'cmyk' else 'png'}", exif=exif)
    (tmp_path / "box.txt").write_text(f"1,1,{box[0]},{box[1]},{box[2] - box[0]},{box[3] - box[1]}")
    (found,), (plain,) = (
        still.run(one, boxes=tmp_path / "box.txt") for one in (path, tmp_path / "plain.png")
    )
    assert found.scores == plain.scores


def test_a_mask_file_replaces_the_segmenter(trained, still, photos, tmp_path):
    bare = load_checkpoint(trained / "run").with_segmenter(model="none").with_detector("none")
    bare = Recognizer(export_bundle(bare, tmp_path / "bare").folder)
    photo = shutil.copy(photos / "0.jpg", tmp_path)
    with pytest.raises(GroupactError, match=r"0\.mask\.png: is missing"):
        list(bare.run(photo))
    scores = []
    for level in (0, 1, 255):
        Image.new("L", (1280, 360), level).save(tmp_path / "0.MASK.png")
        (decision,) = bare.run(tmp_path)
        scores.append(decision.scores)
    assert decision.box == (0, 0, 1280, 360)
    assert scores[0] != scores[1] == scores[2]
    Image.new("L", (360, 1280)).save(tmp_path / "0.MASK.png")
    with pytest.raises(GroupactError, match="is 360×1280, but its picture is 1280×360"):
        list(bare.run(photo))


@pytest.mark.parametrize("name", ["torch", "host"])
def test_the_other_backends_agree(name, trained, still, photos, host_device):
    other = Recognizer(trained / "bundle", backend="torch")
    if name == "host":
        other.backend = on_host(host_device, "fp16", trained / "bundle")
        other.auxiliaries = type(other.auxiliaries)(other.backend)
    found, expected = (
        list(one.run(photos / "1.jpg", boxes=photos / "groups.csv")) for one in (other, still)
    )
    assert len(found) == 2
    for new, old in zip(found, expected, strict=True):
        assert new.scores == pytest.approx(old.scores, abs=0.01)


@pytest.mark.slow
def test_it_calibrates_and_profiles(trained, photos, tmp_path):
    bundle = shutil.copytree(trained / "bundle", tmp_path / "bundle")
    rows = json.loads(
        groupact("calibrate", bundle, photos, "--agreement", 0.5, "--drift", 0.5, "--json").stdout
    )
    assert {row["outcome"] for row in rows["precisions"]} == {"reference", "unproven"}
    report = groupact("profile", bundle, photos, "--precision", "int8", "--decisions", 2, "--json")
    assert {"masks", "group.backbone"} < set(json.loads(report.stdout)["runs"][0]["stages"])


def test_masks_are_cached_and_each_epoch_holds_each_mirror(photos, trained):
    recipe = load_recipe(trained / "still.toml")
    spec, opened = recipe.spec(("gather", "queue"), (), trained=True), []

    def open_segmenter():
        opened.append(1)
        return cpu_segmenter(*segmenter_graph(spec.segmenter))

    for _ in range(2):
        data = with_key_frames(read_dataset(photos), 1, Masking(spec, str(trained), open_segmenter))
    assert opened == [1]
    samples = Samples(data.clips[:4], spec, "group", recipe.augment)
    seen = [
        samples[key].inputs for batch in epoch_keys(samples.epoch_length, 4, 0, 0) for key in batch
    ]
    for index in range(4):
        plain = samples[index, None].inputs
        assert 0 < plain[0, 3].float().mean() < 128
        for wanted in (plain, plain.flip(-1)):
            assert sum(torch.equal(wanted, one) for one in seen) == 1


def test_the_papers_schedule_and_class_weights():
    plan = load_recipe("sgd").group
    assert (plan.optimiser, plan.batch_size, plan.epochs, plan.balanced) == ("sgd", 8, 250, True)
    rates = [learning_rate(plan, epoch) for epoch in (0, 19.9, 20, 41)]
    assert rates == pytest.approx([4e-4, 4e-4, 3.6e-4, 3.24e-4])
    assert median_frequency([0] * 8 + [1] * 4 + [2], 3).tolist() == [0.5, 1, 4]


def test_distance_counts_in_heights():
    near = [[0, 0, 80, 200], [200, 0, 280, 200]]
    far = [[600, 0, 620, 50], [650, 0, 670, 50], [850, 0, 870, 50]]
    groups = cluster(People(np.array(near + far, float), np.arange(5)), GroupSettings())
    assert [group.ids.tolist() for group in groups] == [[0, 1], [2, 3]]


@pytest.mark.slow
def test_deeplab_loads_torchvisions_file_and_gives_its_person_class(tmp_path):
    name = "deeplabv3_mobilenet_v3_large"
    source = unsettle(torchvision.models.get_model(name, weights_backbone=None, aux_loss=True))
    pixels = np.array(drawn("queue", 0)[0].resize((96, 64)))
    normal = (
        torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
        - torch.tensor([0.485, 0.456, 0.406])[:, None, None]
    ) / torch.tensor([0.229, 0.224, 0.225])[:, None, None]
    with torch.no_grad():
        features = source.backbone(normal)["out"]
        last = source.classifier[-1]
        last.weight *= 1000
        logits = source.classifier(features)[0]
        last.bias[15] += (logits.amax(0) - logits[15]).quantile(0.5)
        expected = source.classifier(features)[0].argmax(0) == 15
    torch.save(source.state_dict(), tmp_path / "coco.pth")
    settings = SegmenterSettings(
        model=name, weights=str(tmp_path / "coco.pth"), height=64, width=96
    )
    found = cpu_segmenter(*segmenter_graph(settings))(Frame(0, 0, pixels), np.array([0, 0, 96, 64]))
    assert 0.3 < expected.float().mean() < 0.7
    assert ((found > 127) == expected.numpy()).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("fusion", ["sparse", "dense", "late", "rgb", "mask", "light"])
def test_onnx_equals_pytorch_and_tensorrt_builds_every_variant(fusion, photos, trained, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    changes = {"detector": {"model": "none"}}
    if fusion != "light":
        changes |= {
            "group": {"fusion": fusion},
            "input": {"height": 32, "width": 64},
            "head": {"features": 64},
        }
        changes["segmenter"] = {"model": str(trained / "shirts.onnx")}
    model = untrained_model(load_recipe("sgd-light" if fusion == "light" else "sgd", **changes))
    unsettle(model.modules())
    bundle = export_bundle(model, tmp_path / "bundle")  # which fails unless it equals PyTorch
    bundle = calibrate(bundle, photos, 2, check_windows=1)
    for precision in ("fp16", "int8"):
        assert len(build_engines(bundle, precision, "sm89")) == (2 if fusion == "rgb" else 3)
