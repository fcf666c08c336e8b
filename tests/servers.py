"""Real servers on loopback, and a `groupact run` whose records are read as they come."""

import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

from support import COMMAND

ENCODING = "-c:v libx264 -preset ultrafast -tune zerolatency -g 25"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@contextmanager
def running(name, *arguments, port=None, **options):
    quiet = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    with subprocess.Popen([program(name), *map(str, arguments)], **quiet | options) as process:
        try:
            wait_until(lambda: port is None or is_listening(port))
            yield process
        finally:
            process.kill()


@contextmanager
def rtsp_camera(video, port, folder, password, encoding=ENCODING):
    """Loops `video` at rtsp://viewer:PASSWORD@127.0.0.1:PORT/camera."""
    settings = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "viewer", "pass": password, "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    publish = f"{encoding} -rtsp_transport tcp -f rtsp rtsp://127.0.0.1:{port}/camera"
    with (
        running("mediamtx", folder / "mediamtx.yml", port=port, cwd=folder),
        running("ffmpeg", "-re", "-stream_loop", -1, "-i", video, *publish.split()),
    ):
        yield


class Run:
    def __init__(self, process):
        self.process, self.records = process, []
        self._reader = threading.Thread(
            target=lambda: self.records.extend(map(json.loads, process.stdout))
        )
        self._reader.start()

    def wait_for(self, more):
        wanted = len(self.records) + more
        wait_until(lambda: len(self.records) >= wanted or self.process.poll() is not None)
        assert len(self.records) >= wanted, self.process.stderr.read()

    def end(self, signal):
        """What it said on standard error."""
        self.process.send_signal(signal)
        assert self.process.wait(30) == 0
        self._reader.join()
        return self.process.stderr.read()


@contextmanager
def live_run(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running(*COMMAND, "run", *arguments, **pipes) as process:
        yield Run(process)
