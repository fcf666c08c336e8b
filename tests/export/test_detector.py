from functools import partial

import numpy as np
import onnx
import pytest
import torch

import detection
from figure_detector import write_detector
from groupact.export.detector import cpu_detector, detector_graph
from groupact.runtime import GroupactError
from groupact.runtime.bundle.settings import DetectorSettings
from groupact.runtime.frames.windows import default_hop
from groupact.runtime.people.follower import Follower
from groupact.train.recipe import load_recipe
from support import texture


def test_a_file_that_breaks_the_contract_is_refused(tmp_path):
    model = onnx.load(write_detector(tmp_path / "mine.onnx"))
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"
    onnx.save(model, tmp_path / "dynamic.onnx")
    (tmp_path / "text.onnx").write_text("not a graph")
    for name, message in (
        ("dynamic", r"has picture \[1, 3, 0, 320\]"),
        ("text", "not a readable"),
        ("gone", "not a readable"),
    ):
        with pytest.raises(GroupactError, match=message):
            detector_graph(DetectorSettings(model=str(tmp_path / f"{name}.onnx")))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["RTDetrV2", "DFine"])
def test_sigmoid_detectors_export_as_transformers_computes_them(family, tmp_path):
    import transformers

    torch.manual_seed(0)
    # A query for every anchor: random weights tie, and the two would break the ties differently.
    config = getattr(transformers, f"{family}Config")(
        id2label={0: "dog", 1: "person"}, num_queries=189, decoder_layers=2
    )
    network = getattr(transformers, f"{family}ForObjectDetection")(config)
    picture = np.dstack([texture(96, 96, seed=seed) for seed in range(3)])
    processor = transformers.RTDetrImageProcessor(size={"height": 96, "width": 96})
    pixels = processor(picture, return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        for _ in range(30):  # random weights need BatchNorm statistics that fit them
            network.train().model.backbone(pixels.expand(2, -1, -1, -1), torch.ones(2, 96, 96))
        expected = network.eval()(pixels).logits[0, :, 1].sigmoid()
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    graph, settings = detector_graph(DetectorSettings(model=str(tmp_path), height=96, width=96))
    found = cpu_detector(graph, settings).candidates(picture)
    assert np.sort(found.scores) == pytest.approx(np.sort(expected), rel=0.02)


@pytest.mark.slow
def test_the_default_detector_finds_people_in_the_street(real_data):
    edge = load_recipe("edge")
    follower = partial(Follower, cpu_detector(*detector_graph(edge.detector)))
    hop = default_hop(edge.input, stride=3)  # its flow has three segments of three fields
    recall, precision = detection.score(detection.streets(real_data), follower, edge.input, hop)
    assert recall >= 0.85
    assert precision >= 0.8
