"""The detector's settings. As in settings.py, a default means what older files meant."""

from pydantic import Field

from .strict import Settings

CONFIRM_MARGIN = 0.125


class DetectorSettings(Settings):
    model: str = "facebook/detr-resnet-50"  # a hub name, a folder, an ONNX file, or "none"
    height: int = Field(default=288, ge=32, le=4320)
    width: int = Field(default=448, ge=32, le=7680)
    keep_shape: bool = False  # pad the picture to that size, rather than stretch it
    zoom: bool = False  # look only where the motion and the people are
    rate: float = Field(default=3.0, gt=0)  # passes of the network a second, at most
    start_score: float = Field(default=0.8, gt=0, le=1)  # a new person needs this score
    confirm: bool = False  # one who barely reaches it is reported only when found a second time
    keep_score: float = Field(default=0.4, gt=0, le=1)  # a tracked one needs only this
    overlap: float = Field(default=0.7, gt=0, le=1)  # boxes that share more are one person

    @property
    def confirm_score(self) -> float:
        """From this score on, one sighting is enough."""
        margin = min(CONFIRM_MARGIN, 0.75 * (1 - self.start_score))
        return self.start_score + margin * self.confirm
