"""Real servers on loopback, and a `groupact run` whose records are read as they come."""

import io
import json
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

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
def rtsp_camera(video, port, folder, password, encoding=ENCODING, transport="tcp"):
    """Loops `video` at rtsp://viewer:PASSWORD@127.0.0.1:PORT/camera."""
    rtp = free_port() // 2 * 2
    settings = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": [transport],
        "rtpAddress": f"127.0.0.1:{rtp}",
        "rtcpAddress": f"127.0.0.1:{rtp + 1}",
        **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "viewer", "pass": password, "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    publish = f"{encoding} -rtsp_transport {transport} -f rtsp rtsp://127.0.0.1:{port}/camera"
    with (
        running("mediamtx", folder / "mediamtx.yml", port=port, cwd=folder),
        running("ffmpeg", "-re", "-stream_loop", -1, "-i", video, *publish.split()),
    ):
        yield


@contextmanager
def web_server(respond, certificate=None):
    """Yields HOST:PORT. `respond` gets each request. With a `certificate`, it speaks https."""

    class Request(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError, ssl.SSLError):
                respond(self)

        def answer(self, body, status=200, **headers):
            self.send_response(status)
            for name, value in (headers or {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def jpeg(picture):
    Image.fromarray(picture).save(file := io.BytesIO(), "jpeg")
    return file.getvalue()


def mjpeg(request, picture, seconds_apart, frames=10**6):
    request.answer(b"", **{"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
    body = jpeg(picture)
    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(body)}\r\n\r\n"
    for _ in range(frames):
        request.wfile.write(head.encode() + body + b"\r\n")
        time.sleep(seconds_apart)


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
