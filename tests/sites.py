"""Site files, a site that runs in this process, and the other ends of its channels."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from groupact.runtime.watch.watcher import Watcher
from servers import free_port, is_listening, program, running, wait_until
from support import BUNDLE, COMMAND

# The stored model gives the drawn scene's queue, from 1.9 s to 3.8 s, about 0.78.
RULE = "[alarms.queue]\nthreshold = 0.7\nhold = 0.5\ngap = 1\ncooldown = 0\n"


def camera(name, scene, more=""):
    return f"[cameras.{name}]\nsource = '{scene.video}'\nboxes = '{scene.boxes}'\n{more}\n"


class SiteFile:
    def __init__(self, folder, text, bundle=BUNDLE, host="127.0.0.1"):
        self.path, self.store, self.port = folder / "site.toml", folder / "store", free_port()
        self._head = f"bundle = '{bundle}'\nstore = 'store'\nlisten = '{host}:{self.port}'\n"
        self.url = f"http://127.0.0.1:{self.port}"
        self.web = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.write(text)

    def write(self, text):
        self.path.write_text(self._head + text, "utf-8")

    def get(self, path, **query):
        return self.web.get(path, params=query).json()


@contextmanager
def watching(site):
    watcher = Watcher(site.path)
    thread = threading.Thread(target=watcher.run)
    thread.start()
    try:
        wait_until(
            lambda: not thread.is_alive() or (is_listening(site.port) and site.get("/healthz"))
        )
        assert thread.is_alive()
        yield watcher
    finally:
        watcher.stop()
        thread.join()


@contextmanager
def receiver(port, heard, status=lambda message: 200):
    """A webhook's other end. `heard` gets what it accepts, with the path and the time."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (code := status(message)) == 200:
                key = self.headers["Idempotency-Key"]
                heard.append(message | {"path": self.path, "key": key, "heard": time.time()})
            self.send_response(code)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield
        finally:
            server.shutdown()


@contextmanager
def subscriber(port, heard):
    """`heard` gets each message's topic, text and time."""
    client, subscribed = Client(CallbackAPIVersion.VERSION2), threading.Event()
    client.on_message = lambda _c, _u, m: heard.append((m.topic, m.payload.decode(), time.time()))
    client.on_subscribe = lambda *_: subscribed.set()
    client.connect("127.0.0.1", port)
    client.subscribe("#", qos=1)
    client.loop_start()
    try:
        assert subscribed.wait(30)
        yield
    finally:
        client.disconnect()
        client.loop_stop()


def watch_command(site, **options):
    """`groupact watch` in a process of its own, which is killed at the end."""
    return running(*COMMAND, "watch", site.path, port=site.port, **options)


@contextmanager
def browser(**options):
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        yield chromium.new_page(**options)
