import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from groupact.models.head import Head, side_masks
from groupact.models.inference import inference_head
from groupact.models.part_graph import FoldedPartGraph, PartGraph
from groupact.models.tracks import TracksHead
from support import random_boxes


def make_head(channels=8, intra=True, visual=True, location=True):
    torch.manual_seed(0)
    graph = PartGraph(channels, 4, intra=intra, visual=visual, location=location)
    if visual:
        graph.mutual.data *= channels
    return Head(graph, parts=3, features=16, sides=True, activities=4, actions=3)


def inputs(count, seed=0, channels=8):
    maps = [torch.randn(1, channels, 9, 16, generator=torch.Generator().manual_seed(seed)).relu()]
    return maps, torch.from_numpy(random_boxes(count, seed))[None], torch.ones(1, count)


@pytest.mark.slow
def test_reproduces_the_worked_case(real_data):
    case = {k: torch.from_numpy(v) for k, v in np.load(real_data / "part_graph_case.npz").items()}
    graph = PartGraph(32, 8, intra=True, visual=True, location=True).double()
    weights = {name: case[name] for name in ("phi", "w_intra", "w_visual", "w_location")}
    graph.load_state_dict(weights | {"h": case["h"].reshape(2, 8), "mutual": case["mutual"] * 32})
    boxes = case["boxes_xyxy"] / case["width_height"].repeat(2)
    arguments = (case["f"][None], boxes[None], torch.ones(1, 5).double())
    output = graph(*arguments)
    torch.testing.assert_close(output.features[0], case["out"])
    torch.testing.assert_close(output.visual[0].permute(1, 2, 0), case["g_visual"])
    torch.testing.assert_close(output.location[0, 0], case["g_location"][..., 0])
    graph.has_visual = graph.has_location = False
    torch.testing.assert_close(graph(*arguments).features[0], case["x"])


@given(st.integers(1, 12).flatmap(lambda n: st.permutations(range(n))), st.integers(0, 99))
def test_the_order_of_actors_changes_nothing(order, seed):
    head, (maps, boxes, mask) = make_head(), inputs(len(order), seed)
    activity, actions = head(maps, boxes, mask)
    torch.testing.assert_close(head(maps, boxes[:, order], mask), (activity, actions[:, order]))


@given(st.lists(st.booleans(), min_size=1, max_size=16).filter(any), st.integers(0, 99))
def test_empty_slots_change_nothing_whatever_they_hold(used, seed):
    head, (maps, boxes, mask) = make_head(), inputs(len(used), seed)
    activity, actions = head(maps, boxes, torch.tensor([used]).float())
    torch.testing.assert_close(
        (activity, actions[:, used]), head(maps, boxes[:, used], mask[:, used])
    )


@given(st.lists(st.tuples(st.integers(100, 106), st.integers(1, 90)), min_size=1, max_size=12))
def test_sides_are_at_most_and_at_least_the_median(people):
    centres, reaches = np.array(people).T
    boxes = np.stack([centres - reaches, 0 * centres, centres + reaches, reaches], axis=1) / 1280
    sides = side_masks(torch.tensor(boxes[None]).float(), torch.ones(1, len(people)))[0].bool()
    assert sides[0].tolist() == (centres <= np.median(centres)).tolist()
    assert sides[1].tolist() == (centres >= np.median(centres)).tolist()


def test_every_choice_of_graphs_differs_and_folds_exactly():
    results = set()
    for switches in itertools.product([False, True], repeat=3):
        head = make_head(8, *switches)
        torch.testing.assert_close(inference_head(head)(*inputs(5)), head(*inputs(5)))
        results.add(head(*inputs(5))[0].sum().item())
    assert len(results) == 8


def test_the_visual_graph_keeps_its_gradient_at_full_width():
    torch.manual_seed(0)
    graph = PartGraph(1056, 256, intra=True, visual=True, location=True)
    parts, (_, boxes, mask) = torch.randn(1, 12, 9, 1056).relu(), inputs(12)
    optimiser = torch.optim.Adam([graph.mutual], 3e-4)
    target, norms = torch.randn_like(parts), []
    for _ in range(10):
        optimiser.zero_grad()
        (graph(parts, boxes, mask).features * target).sum().backward()
        optimiser.step()
        norms.append(graph.mutual.grad.norm().item())
    assert norms[-1] > 0.5 * norms[0] > 0


def test_gated_graphs_start_as_the_identity_learn_and_fold():
    torch.manual_seed(0)
    graph = PartGraph(8, 4, intra=True, visual=True, location=True, gated=True)
    parts, (_, boxes, mask) = torch.randn(1, 5, 9, 8), inputs(5)
    features = graph(parts, boxes, mask).features
    assert (features - parts).norm() < 2e-3 * parts.norm()
    features.square().sum().backward()
    assert graph.gains.grad.abs().min() > 0
    graph.gains.data = torch.tensor([0.5, -1, 2])
    assert (graph(parts, boxes, mask).features - parts).norm() > 0.1 * parts.norm()
    folded = FoldedPartGraph(graph)
    torch.testing.assert_close(folded(parts, boxes, mask), graph(parts, boxes, mask))


def test_tracks_ignore_empty_slots_and_motion_that_they_never_saw():
    torch.manual_seed(0)
    graph = PartGraph(8, 4, intra=False, visual=True, location=True)
    head = TracksHead(graph, parts=1, features=16, sides=True, activities=4, actions=0)
    (_, boxes, mask), motion = inputs(5), torch.randn(1, 5, 2) / 10
    still = head([], boxes, mask, 0 * motion)
    torch.testing.assert_close(head([], boxes, mask, motion), still)
    head.motion.data.normal_()
    moving = head([], boxes, mask, motion)
    assert not torch.allclose(moving[0], still[0], atol=1e-3)
    padded = (torch.cat([one, 0 * one], dim=1) for one in (boxes, mask, motion))
    torch.testing.assert_close(head([], *padded), moving)
