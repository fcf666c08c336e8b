"""A stream's packets as numbered, timed frames."""

import logging
from collections.abc import Iterator

import av
from av.container import InputContainer

from ..base.errors import GroupactError
from ..frames.frame import Frame
from .container import stated_frames
from .display import Display

log = logging.getLogger(__name__)

REMEDY = "Copy it again, or keep what is readable with `ffmpeg -i DAMAGED REPAIRED.mp4`."
MISSING_SECONDS = 0.5  # whole files, too, end a little before the length that they state
NEAR_DAMAGE = 64  # pictures; a gap this soon after damage is lost frames, and not a variable rate
LONGEST_LOSS = 600.0  # seconds; a longer gap is a jump of the clock
RESYNCS = 100  # failed reads in a row that end a file
DECODING_TIMES_ONLY = {"avi", "asf"}  # FFmpeg's guesses at their other times are out of order
STATES_ITS_LENGTH = {"matroska,webm", "flv", "asf"}  # for the rest, FFmpeg estimates one


class Clock:
    """Timestamps as seconds from the first frame. One that is absent or runs backwards, as in
    raw H.264 or joined recordings, continues at the nominal rate.
    """

    def __init__(self, rate: float, first_stamp: float | None = None) -> None:
        self._step, self.time = 1 / rate, -1 / rate
        self._offset = None if first_stamp is None else -first_stamp

    def tick(self, stamp: float | None) -> float:
        if stamp is not None and self._offset is not None and stamp + self._offset > self.time:
            self.time = stamp + self._offset
        else:
            self.time += self._step
            self._offset = None if stamp is None else self.time - stamp
        return self.time


def stamp_of(picture: av.VideoFrame, stream: av.VideoStream) -> float | None:
    ticks = picture.dts if stream.container.format.name in DECODING_TIMES_ONLY else picture.pts
    return None if ticks is None or not stream.time_base else float(ticks * stream.time_base)


class Playback:
    """One pass over a recording. It goes past damage with one warning, as a player does, and
    ends with an error if the file is cut short.
    """

    def __init__(self, stream: av.VideoStream, name: str, rate: float) -> None:
        assert isinstance(stream.container, InputContainer)
        self._container, self._stream, self._name, self._rate = stream.container, stream, name, rate
        self._packets = self._pictures = 0
        self._end = 0.0  # of any stream, as the stated length covers the sound too
        self._damaged_at: int | None = None  # in pictures
        self._has_warned = False
        stream.codec_context.thread_type = "AUTO"

    def frames(self, *, use_stamps: bool = True) -> Iterator[Frame]:
        """Frames that damage took keep their numbers."""
        clock, index, stream = Clock(self._rate), -1, self._stream
        display = None
        for picture in self.pictures():
            if display is None:
                display = Display.of(picture, stream)
                if self._damaged_at is not None and stream.frames and stream.start_time is not None:
                    clock = Clock(self._rate, float(stream.start_time * (stream.time_base or 0)))
            earlier = clock.time
            gap = clock.tick(stamp_of(picture, stream) if use_stamps else None) - earlier
            lost = round(gap * self._rate) - 1 if self._is_near_damage() else 0
            if lost > 0 and gap < LONGEST_LOSS:
                self._warn(earlier)
                index += lost
            index += 1
            yield display.frame(index, clock.time, picture)

    def pictures(self) -> Iterator[av.VideoFrame]:
        for packet in self._video_packets():
            if packet.is_corrupt:  # no warning yet: a transport stream flags every splice this way
                self._damaged_at = self._pictures
            try:
                pictures = self._stream.decode(packet)
            except av.FFmpegError:
                self._note_damage()
                continue
            for picture in pictures:
                if picture.is_corrupt:
                    self._note_damage()
                self._pictures += 1
                yield picture
        self._check_end()

    def _video_packets(self) -> Iterator[av.Packet]:
        failures = 0
        while True:
            try:
                for packet in self._container.demux():
                    failures = 0
                    ticks = packet.dts if packet.pts is None else packet.pts
                    if ticks is not None and packet.time_base:
                        end = (ticks + (packet.duration or 0)) * packet.time_base
                        self._end = max(self._end, float(end))
                    if packet.stream is self._stream:
                        self._packets += packet.size > 0
                        yield packet
                return
            except av.FFmpegError as error:
                failures += 1
                if failures > RESYNCS or not isinstance(error, av.InvalidDataError):
                    raise GroupactError(
                        f"{self._name}: is cut short after {self._pictures} frames "
                        f"({error.strerror}). {REMEDY}"
                    ) from None
                self._damaged_at = self._pictures

    def _is_near_damage(self) -> bool:
        return self._damaged_at is not None and self._pictures - self._damaged_at < NEAR_DAMAGE

    def _note_damage(self) -> None:
        self._damaged_at = self._pictures
        if self._pictures:  # a whole recording may start between two key frames
            self._warn(self._pictures / self._rate)

    def _warn(self, time: float) -> None:
        if not self._has_warned:
            log.warning(
                "%s: is damaged at about %.1f s. What cannot be decoded is passed over.",
                self._name,
                max(time, 0),
            )
        self._has_warned = True

    def _check_end(self) -> None:
        stream, kind = self._stream, self._container.format.name
        tick, stated = float(stream.time_base or 0), 0.0
        slack = max(MISSING_SECONDS, 2 / self._rate)  # the last frame may state no length
        if kind == "avi":  # it counts ticks as frames, with a picture or without
            stated = stated_frames(stream) * tick
        elif self._packets < stream.frames:
            stated, slack = (stream.duration or 0) * tick, 1.5 / self._rate
        elif kind in STATES_ITS_LENGTH:
            stated = (self._container.duration or 0) / av.time_base
        if self._end < stated - slack:
            raise GroupactError(
                f"{self._name}: is cut short: it ends after {self._pictures} frames, "
                f"at {self._end:.1f} of {stated:.1f} seconds. {REMEDY}"
            )
        if not self._pictures:
            raise GroupactError(
                f"{self._name}: is cut short or damaged: no picture can be decoded. {REMEDY}"
            )
