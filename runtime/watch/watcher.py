"""A site, running: its cameras on one model, and its file taken up again when it changes."""

import logging
import math
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..base.errors import GroupactError
from ..bundle.starter import starter_bundle
from ..frames.notices import Notice
from ..pipeline.decision import Answer
from ..pipeline.model import LoadedModel
from ..pipeline.runner import Runner
from ..pipeline.sink import Sink
from .camera import Camera
from .desk import Desk
from .rules import CameraAlarms
from .site import Site, read_site
from .web.monitor import Monitor
from .web.server import serving

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
# For a camera that has failed. The first may find a USB camera free again; more often than the
# second, wrong logins could lock a camera's account.
FIRST_RETRY, LATER_RETRY = 3.0, 60.0
MODEL_KEYS = {"bundle", "backend", "precision", "hop"}


class Watched:
    def __init__(self, camera: Camera, alarms: CameraAlarms, retry: float) -> None:
        self.camera, self.alarms, self.retry = camera, alarms, retry
        self.has_ended, self.retry_at = threading.Event(), math.inf


class Watcher(Sink):
    """Checks the site file and loads its model. `run` then watches until `stop` is called."""

    def __init__(self, site: str | Path) -> None:
        self._path = Path(site)
        self._read = self._seen = self._content()
        self._site = read_site(self._path)
        self._first = self._open_cameras(self._site, self._site.cameras)
        self.model = self._load(self._site)
        self._check(self._site, self.model)
        self._watched: dict[str, Watched] = {}
        self._monitor = Monitor(self._first, self.model.spec)  # so that /healthz is never empty
        # In this order, the monitor is done with a camera by the time that it counts as ended.
        self._runner = Runner([self._monitor, self])
        self._stopping = threading.Event()

    def run(self) -> None:
        with ExitStack() as stack:
            self._desk = stack.enter_context(Desk(self._site, self._monitor))
            with self._naming_the_file("listen: "):
                stack.enter_context(serving(self._monitor, self._site.listen, self._desk))
            with self._naming_the_file():
                self._desk.configure(self._site)
            self._desk.end_interrupted_alarms()
            stack.callback(self._close_alarms)
            for camera in self._first:
                self._start(camera)
            keeper = threading.Thread(target=self._keep_up, name="groupact-site", daemon=True)
            keeper.start()
            stack.callback(keeper.join, 2 * TICK_SECONDS)
            stack.callback(self._stopping.set)
            for _ in self._runner.decisions(forever=True):
                pass

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._runner.stop()

    def answer(self, answer: Answer) -> None:
        self._watched[answer.decision.source].alarms.answer(answer)

    def notice(self, source: str, notice: Notice) -> None:
        self._watched[source].alarms.notice(notice)

    def ended(self, source: str, error: Exception | None) -> None:
        watched = self._watched[source]
        watched.alarms.close()
        if error and watched.camera.is_live:
            watched.retry_at = time.monotonic() + watched.retry
        watched.has_ended.set()

    def _keep_up(self) -> None:
        while not self._stopping.wait(TICK_SECONDS):
            # Only once it has stood still for a tick, as an editor may be half way through it.
            earlier, self._seen = self._seen, self._content()
            if self._seen == earlier != self._read:
                self._read = self._seen
                self._reload()
            for name, watched in list(self._watched.items()):
                if time.monotonic() > watched.retry_at:
                    watched.retry_at = time.monotonic() + LATER_RETRY  # should it not open
                    with suppress(GroupactError):
                        self._start(self._open_cameras(self._site, [name])[0], LATER_RETRY)

    def _reload(self) -> None:
        """All that can fail comes first, so a faulty file changes nothing."""
        old, model = self._site, self.model
        try:
            site = read_site(self._path)
            for key in ("store", "listen"):
                if getattr(site, key) != getattr(old, key):
                    raise GroupactError(f"{self._path}: a new `{key}` takes a restart.")
            if site.model_dump(include=MODEL_KEYS) != old.model_dump(include=MODEL_KEYS):
                model = self._load(site)
            kept = {
                name
                for name, settings in site.cameras.items()
                if model is self.model
                and name in old.cameras
                and settings.sees_the_same(old.cameras[name])
            }
            cameras = self._open_cameras(site, [n for n in site.cameras if n not in kept])
            self._check(site, model)
            with self._naming_the_file():
                self._desk.configure(site)
        except Exception as error:  # whatever it is, the next save must be taken up
            cause = error if isinstance(error, GroupactError) else f"{self._path}: {error!r}."
            self._desk.site_fault = f"{cause} The earlier settings stay in force."
            log.warning("%s", self._desk.site_fault)
            return
        for name in old.cameras.keys() - kept:
            self._remove(name)
        self._site, self.model, self._monitor.spec = site, model, model.spec
        for name in kept:
            self._watched[name].alarms.rules = site.rules(name)
        for camera in cameras:
            self._start(camera)
        self._monitor.arrange(list(site.cameras))
        self._desk.site_fault = ""
        log.info("%s: taken up. %d cameras went on undisturbed.", self._path, len(kept))

    def _start(self, camera: Camera, retry: float = FIRST_RETRY) -> None:
        alarms = CameraAlarms(self._site.rules(camera.name), camera.footage, self._desk.recorder)
        self._watched[camera.name] = Watched(camera, alarms, retry)
        self._monitor.add(camera, None if camera.is_live else camera.source)
        self._runner.add(camera, self.model.pipeline(camera.name, camera.zones, camera.region))

    def _remove(self, name: str) -> None:
        self._runner.remove(name)
        while not self._watched[name].has_ended.wait(TICK_SECONDS):
            if self._stopping.is_set():
                return
        del self._watched[name]
        self._monitor.remove(name)

    def _close_alarms(self) -> None:
        for watched in list(self._watched.values()):
            watched.alarms.close()

    def _open_cameras(self, site: Site, names: Iterable[str]) -> list[Camera]:
        def opened(name: str) -> Camera:
            with self._naming_the_file(f"cameras.{name}: "):
                return Camera(name, site.cameras[name], self._path.absolute().parent)

        with ThreadPoolExecutor(16) as pool:  # an HTTP camera that is away takes seconds to say so
            return list(pool.map(opened, names))

    def _load(self, site: Site) -> LoadedModel:
        with self._naming_the_file():
            is_starter = site.bundle == self._path.absolute().with_name("starter")
            bundle = starter_bundle() if is_starter and not site.bundle.exists() else site.bundle
            return LoadedModel(bundle, site.backend, site.precision, site.hop)

    def _check(self, site: Site, model: LoadedModel) -> None:
        site.check_activities(model.spec.activities, self._path)
        if not all(camera.boxes for camera in site.cameras.values()):
            model.load_detector()
        if not any(site.rules(name) for name in site.cameras):
            log.warning("%s: has no [alarms.ACTIVITY], so nothing raises an alarm.", self._path)

    def _content(self) -> bytes | None:
        with suppress(OSError):
            return self._path.read_bytes()
        return None

    @contextmanager
    def _naming_the_file(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except GroupactError as error:
            raise GroupactError(f"{self._path}: {key}{error}") from None
