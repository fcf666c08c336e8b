"""GStreamer pipelines, for a Jetson's CSI cameras and hardware decoder.

`gst-launch-1.0` runs the pipeline and pipes out raw frames with their timestamps. That needs no
Python bindings, and a driver that hangs or crashes takes down only that process.
"""

import errno
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import av
from av.container import InputContainer

from ..base.address import HIDDEN, parse_address
from ..base.errors import GroupactError
from .live import OPEN_SECONDS, QUICK_START, SILENT_SECONDS, LiveSource

LAUNCHER = "gst-launch-1.0"
TAIL = "! videoconvert ! video/x-raw,format=I420 ! matroskamux streamable=true ! fdsink fd={}"
STOP_SECONDS = 2.0
# The properties that tell one camera from another, and can hold no secret.
SHOWN = re.compile(r"(sensor[-_]id|port|pattern)=\w+|device=/dev/[\w/.-]+")
ADDRESS = re.compile(r"(location|uri)=((?!file:)\w+://.*)", re.DOTALL)


class GStreamerPipeline(LiveSource):
    """It is named by its first element and that element's address or device."""

    def __init__(self, description: str) -> None:
        kind = re.match(r"\s*(\w+)(\s|\Z)", description)
        super().__init__(kind[1] if kind else "GStreamer")
        if not shutil.which(LAUNCHER):
            raise GroupactError(
                f"{self.name}: {LAUNCHER} is not installed. "
                "Run `sudo apt install gstreamer1.0-tools gstreamer1.0-plugins-good`."
            )
        # Pipelines written for OpenCV end in an appsink, whose place ours takes.
        description = re.sub(r"!\s*appsink\b[^!]*$", "", description)
        try:
            self._words = shlex.split(description)
        except ValueError as error:
            raise GroupactError(f"{self.name}: {error}. Check the pipeline's quotes.") from None
        first = [*self._words, "!"].index("!")
        for position, word in enumerate(self._words):
            shown = word if SHOWN.fullmatch(word) else ""
            if found := ADDRESS.fullmatch(word):
                address = parse_address(found[2])
                self._words[position] = f"{found[1]}={address.url}"
                shown = f"{found[1]}={address.name}"
            self.name += f" {shown}" if shown and position < first else ""

    @contextmanager
    def connect(self) -> Iterator[InputContainer]:
        # A pipe of its own, since NVIDIA's elements print to standard output.
        reader, writer = os.pipe()
        command = [LAUNCHER, "--quiet", *self._words, *TAIL.format(writer).split()]
        with (
            os.fdopen(reader, "rb", 0) as pipe,
            tempfile.TemporaryFile("w+", errors="replace") as said,
        ):
            with os.fdopen(writer, "wb"):
                # SIGPIPE stays ignored, so a closed pipe is an error that shuts it down in order.
                process = subprocess.Popen(
                    command,
                    stdout=subprocess.DEVNULL,
                    stderr=said,
                    pass_fds=[writer],
                    restore_signals=False,
                )
            try:
                with av.open(
                    f"pipe:{pipe.fileno()}",
                    format="matroska",
                    container_options=QUICK_START,
                    timeout=(OPEN_SECONDS, SILENT_SECONDS),
                ) as container:
                    yield container
            except av.FFmpegError as error:
                said.seek(0)
                raise OSError(
                    errno.EIO, self._without_values(said.readline()) or error.strerror
                ) from None
            finally:
                pipe.close()  # or a pipeline that is writing could not wind down
                process.send_signal(signal.SIGINT)  # a kill can wedge a Jetson's camera daemon
                with suppress(subprocess.TimeoutExpired):
                    process.wait(STOP_SECONDS)
                process.kill()
                process.wait()

    def is_hopeless(self, error: Exception) -> bool:
        return bool(re.search("erroneous pipeline|could not be constructed", str(error)))

    def _without_values(self, complaint: str) -> str:
        """GStreamer quotes what it was given. Only the names of elements and properties stay."""
        pairs = zip(["!", *self._words], self._words, strict=False)
        names = {word for before, word in pairs if before == "!"}
        names |= {word.partition("=")[0] for word in self._words if "=" in word}

        def checked(quoted: re.Match[str]) -> str:
            is_name = quoted[0][1:-1] in names and re.fullmatch(r'"[\w-]+"', quoted[0])
            return quoted[0] if is_name else HIDDEN

        return re.sub(r'"[^"\s]*"(?=\s)|".*|\S*://.*', checked, complaint).strip()
