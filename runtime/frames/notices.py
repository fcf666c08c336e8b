"""What a source says between its frames. Every stage and every output hears it, in order."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SceneStart:
    """The frames that follow have nothing to do with those before."""


@dataclass(frozen=True)
class SceneEnd:
    """No window, track or event goes on past this."""

    reason: str = ""  # why the connection is lost, or cannot be made; empty at a planned end


@dataclass(frozen=True)
class PictureFault:
    """Frames still come, but show nothing. It lasts until one with no reason, or a new scene."""

    reason: str  # "frozen" or "black"


Notice = SceneStart | SceneEnd | PictureFault
