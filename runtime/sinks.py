"""The outputs that a run asks for. Those that need another library load it only when asked."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from .base.errors import GroupactError
from .bundle.settings import ModelSpec
from .outputs.records import DecisionFile, EventFile
from .pipeline.events import Event
from .pipeline.sink import Sink
from .sources import Source
from .sources.container import VIDEO_SUFFIXES
from .sources.images import ImageFolder


class EventCallback(Sink):
    def __init__(self, callback: Callable[[Event], object]) -> None:
        self._callback = callback

    def event(self, event: Event) -> None:
        self._callback(event)


def open_sinks(
    stack: ExitStack,
    sources: Sequence[Source],
    output: str | Path | None,
    events: str | Path | None,
    mqtt: str | None,
    on_event: Callable[[Event], object] | None,
) -> list[Sink]:
    # What a camera saw cannot be computed again, so a restart must not erase it.
    append = any(source.is_live for source in sources)
    sinks: list[Sink] = [
        stack.enter_context(kind(Path(path), append=append))
        for kind, path in ((DecisionFile, output), (EventFile, events))
        if path
    ]
    if on_event:
        sinks.append(EventCallback(on_event))
    if mqtt:
        from .outputs.mqtt import MqttPublisher

        sinks.append(stack.enter_context(MqttPublisher(mqtt)))
    return sinks


def open_page(stack: ExitStack, sources: Sequence[Source], spec: ModelSpec, listen: str) -> Sink:
    from .watch.web.monitor import Monitor
    from .watch.web.server import serving

    monitor = Monitor(sources, spec)
    stack.enter_context(serving(monitor, listen))
    return monitor


def open_render(
    stack: ExitStack, target: Path, sources: Sequence[Source], photos: Sequence[ImageFolder]
) -> Sink:
    """A picture for each photo, if `photos` are all the sources and no video is named."""
    if len(photos) == len(sources) and target.suffix.lower() not in VIDEO_SUFFIXES:
        from .outputs.render.photos import AnnotatedPhotos

        return AnnotatedPhotos(target, [path for folder in photos for path in folder.paths])
    if len(sources) > 1:
        raise GroupactError(f"{target}: an annotated video belongs to one source. Run each apart.")
    from .outputs.render.video import annotated_video

    rate, is_live = sources[0].frame_rate, sources[0].is_live
    return stack.enter_context(annotated_video(target, rate, is_live=is_live))
