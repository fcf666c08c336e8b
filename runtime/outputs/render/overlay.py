"""What is drawn on a frame: the actors, their actions, the zones, and a panel of scores."""

import numpy as np

from ...frames.frame import Frame
from ...pipeline.decision import Actor, Answer, Decision
from .canvas import MUTED, WHITE, Canvas, Colour

# Easy to tell apart on video, and light enough for dark text.
PALETTE: tuple[Colour, ...] = (
    (86, 180, 233), (255, 176, 46), (64, 214, 160), (240, 128, 176), (240, 228, 66),
    (255, 122, 89), (178, 156, 255), (166, 216, 84), (102, 224, 224),
)  # fmt: skip
EMPTY_BAR = (70, 74, 84)
SCORES_SHOWN = 4


def draw_people(canvas: Canvas, frame: Frame, earlier: Answer, later: Answer, panel: bool) -> None:
    """Boxes and bars glide from one answer to the other. Zones have labels in place of a panel."""
    share = float(np.interp(frame.time, (earlier.decision.time, later.decision.time), (0, 1)))
    pull = min(share, 1 - share)
    placed: dict[object, tuple[Actor, np.ndarray]] = {}
    for pair in zip(earlier.decisions, later.decisions, strict=True):
        near, far = pair if share < 0.5 else pair[::-1]
        if not (near.activity and far.activity):
            near = far = near if near.activity or not frame.people else far
        for actor, box in _placed_actors(frame, near, far, pull):  # once, in two zones or one
            placed.setdefault(actor.box if actor.id is None else actor.id, (actor, box))
    for actor, box in placed.values():
        canvas.outline(box, _colour(actor))
    for actor, box in placed.values():  # after the outlines, so that none strikes a label through
        if label := actor.action or (None if actor.id is None else str(actor.id)):
            canvas.tag(label, box[0], box[1], _colour(actor))
    if panel and near.zone is None:
        scores = {name: v + pull * (far.scores[name] - v) for name, v in near.scores.items()}
        _draw_panel(canvas, near, scores)


def draw_zones(canvas: Canvas, frame: Frame, answer: Answer) -> None:
    """Each zone's outline and name, with its likeliest activity."""
    pairs = zip(answer.subjects, answer.decisions, strict=True)
    ranked = sorted(pairs, key=lambda pair: pair[1].confidence)
    zones = {one.zone: (one.region.polygon(frame.size), d) for one, d in ranked if one.region}
    for corners, decision in zones.values():
        canvas.polygon(corners, activity_colour(decision))
    for name, (corners, decision) in zones.items():
        x, y = corners[corners.sum(axis=1).argmin()]
        note = " (UNTRAINED MODEL)" if decision.untrained else ""
        label = f"{name}: {verdict(decision)}{note}"
        canvas.tag(label, x, y + 1.1 * canvas.unit, activity_colour(decision))


def verdict(decision: Decision) -> str:
    return f"{decision.activity} {decision.confidence:.0%}" if decision.activity else "nobody"


def activity_colour(decision: Decision) -> Colour:
    if decision.activity is None:
        return MUTED
    return PALETTE[list(decision.scores).index(decision.activity) % len(PALETTE)]


def _colour(actor: Actor) -> Colour:
    return PALETTE[sum((actor.action or "").encode()) % len(PALETTE)]


def _placed_actors(
    frame: Frame, near: Decision, far: Decision, pull: float
) -> list[tuple[Actor, np.ndarray]]:
    """Each actor where the frame's own boxes put it, or else on its way between the decisions."""
    targets: dict[int | None, tuple] = {
        actor.id: actor.box for actor in far.actors if actor.id is not None
    }
    placed = []
    for actor in near.actors:
        box = np.array(actor.box, float)
        if frame.people is None or actor.id is None:
            placed.append((actor, box + pull * (np.array(targets.get(actor.id, box)) - box)))
        else:
            placed += [(actor, own) for own in frame.people.boxes[frame.people.ids == actor.id]]
    return placed


def _draw_panel(canvas: Canvas, decision: Decision, scores: dict[str, float]) -> None:
    unit = canvas.unit
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:SCORES_SHOWN]
    # In the model's order, so that rows do not swap places as scores cross.
    rows = [name for name in scores if name in best] if decision.activity else []
    title = decision.activity or "nobody in view"
    names_width = max(canvas.measure(name, 1.0) for name in scores)
    width = max(names_width + 10.5 * unit, canvas.measure(title, 1.7) + 1.6 * unit)
    left, top = 1.6 * unit, 3.7 * unit
    notes = ["UNTRAINED MODEL"] if decision.untrained else []
    canvas.shade(
        (0.8 * unit, 0.8 * unit, 0.8 * unit + width, top + (len(rows + notes) * 1.35 + 0.3) * unit)
    )
    canvas.text(title, left, 1.3 * unit, 1.7, WHITE if rows else MUTED)
    for row, name in enumerate(rows):
        y, start = top + row * 1.35 * unit, left + names_width + 0.6 * unit
        colour = PALETTE[list(scores).index(name) % len(PALETTE)]
        ink = WHITE if name == decision.activity else MUTED
        canvas.text(name, left, y, 1.0, ink)
        for length, fill in ((1.0, EMPTY_BAR), (scores[name], colour)):
            canvas.fill((start, y + 0.35 * unit, start + 5.4 * unit * length, y + 0.9 * unit), fill)
        canvas.text(f"{scores[name]:.0%}", start + 5.9 * unit, y, 1.0, ink)
    for note in notes:
        canvas.text(note, left, top + len(rows) * 1.35 * unit, 1.0, PALETTE[5])
