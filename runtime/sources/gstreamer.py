"""GStreamer pipelines, for a Jetson's CSI cameras and hardware decoder.

`gst-launch-1.0` runs the pipeline and pipes out raw frames with their timestamps. That needs no
Python bindings, and a driver that hangs or crashes takes down only that process.
"""

import errno
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import av
from av.container import InputContainer

from ..base.errors import GroupactError
from .live import QUICK_START, TIMEOUTS, LiveSource

LAUNCHER = "gst-launch-1.0"
TAIL = "! videoconvert ! video/x-raw,format=I420 ! matroskamux streamable=true ! fdsink fd={}"


class GStreamerPipeline(LiveSource):
    def __init__(self, description: str) -> None:
        super().__init__(description)
        if not shutil.which(LAUNCHER):
            raise GroupactError(
                f"{self.name}: {LAUNCHER} is not installed. "
                "Run `sudo apt install gstreamer1.0-tools gstreamer1.0-plugins-good`."
            )
        # Pipelines written for OpenCV end in an appsink, whose place ours takes.
        description = re.sub(r"!\s*appsink\b[^!]*$", "", description)
        try:
            self._elements = shlex.split(description)
        except ValueError as error:
            raise GroupactError(f"{self.name}: {error}. Check the pipeline's quotes.") from None

    @contextmanager
    def connect(self) -> Iterator[InputContainer]:
        # A pipe of its own, since NVIDIA's elements print to standard output.
        reader, writer = os.pipe()
        command = [LAUNCHER, "--quiet", *self._elements, *TAIL.format(writer).split()]
        with (
            os.fdopen(reader, "rb", 0) as pipe,
            tempfile.TemporaryFile("w+", errors="replace") as said,
        ):
            with os.fdopen(writer, "wb"):
                process = subprocess.Popen(
                    command, stdout=subprocess.DEVNULL, stderr=said, pass_fds=[writer]
                )
            try:
                with av.open(
                    f"pipe:{pipe.fileno()}",
                    format="matroska",
                    container_options=QUICK_START,
                    timeout=TIMEOUTS,
                ) as container:
                    yield container
            except av.FFmpegError as error:
                said.seek(0)
                raise OSError(errno.EIO, said.readline().strip() or error.strerror) from None
            finally:
                process.kill()
                process.wait()

    def is_hopeless(self, error: Exception) -> bool:
        return "erroneous pipeline" in str(error)
