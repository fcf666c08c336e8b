"""Choosing a backend and a precision, and checking them."""

import logging
from collections.abc import Callable
from importlib.util import find_spec
from typing import cast, get_args

from ..base.errors import GroupactError, reason
from ..bundle.reader import Bundle
from ..bundle.settings import Precision
from .host.backend import HostBackend
from .precision import passed_precisions, verdict_for
from .probe import check_probe
from .protocol import Backend
from .table import BACKENDS, BackendKind

log = logging.getLogger(__name__)


def open_backend(
    bundle: Bundle, name: str = "auto", precision: str = "auto", *, quiet: bool = False
) -> Backend:
    """A backend that has reproduced the bundle's probe. Only "auto" ever tries a second choice.

    A precision that is named is used whatever its verdict, with a warning unless `quiet`.
    """
    names = dict.fromkeys(one for kind in BACKENDS for one in kind.names)
    for role, value, known in (
        ("backend", name, names),
        ("precision", precision, get_args(Precision)),
    ):
        if value not in ("auto", *known):
            raise GroupactError(
                f"There is no {role} {value!r}. Choose from auto, {', '.join(known)}."
            )
    if name == "auto":
        backend = _first_that_works(bundle, precision)
    else:
        kind = named_kind(name, lambda one: one.is_faster(bundle, precision))
        backend = _open_kind(kind, bundle, precision)
    if precision not in ("auto", "fp32") and not quiet:
        _warn_unless_passed(backend, bundle)
    return backend


def named_kind(name: str, suits: Callable[[BackendKind], bool] = bool) -> BackendKind:
    """The first of this name that will do, or else the last, which will say what it lacks."""
    *preferred, last = (kind for kind in BACKENDS if name in kind.names)
    return next((kind for kind in preferred if suits(kind) and kind.is_installed()), last)


def open_checked(kind: BackendKind, bundle: Bundle, precision: Precision) -> Backend:
    if precision not in kind.forms:
        raise GroupactError(
            f"The {kind.name} backend has no {precision.upper()}. Use fp16, or another backend."
        )
    backend = kind.open(bundle, precision)
    if not kind.on_gpu:
        check_probe(backend, bundle)
    return backend


def _automatic_kinds() -> list[BackendKind]:
    has_pycuda = find_spec("pycuda")
    return [kind for kind in BACKENDS if kind.is_automatic and (has_pycuda or not kind.on_gpu)]


def _first_that_works(bundle: Bundle, precision: str) -> Backend:
    """Each is imported only when the one before has failed. One cause gets one warning."""
    *preferred, last = _automatic_kinds()
    causes: dict[str, list[str]] = {}
    try:
        for kind in preferred:
            try:
                suits = precision in ("auto", *kind.forms) and kind.is_faster(bundle, precision)
                if suits and kind.is_installed():
                    return _open_kind(kind, bundle, precision)
            except Exception as error:  # each library has errors of its own
                causes.setdefault(reason(error), []).append(kind.label)
        try:
            return _open_kind(last, bundle, precision)
        except GroupactError as error:
            causes.pop(reason(error), None)  # the bundle's fault, and not theirs
            raise
    finally:
        for cause, labels in causes.items():
            log.warning("Not using %s: %s", " or ".join(labels), cause)


def _open_kind(kind: BackendKind, bundle: Bundle, precision: str) -> Backend:
    if precision != "auto":
        return open_checked(kind, bundle, cast(Precision, precision))
    hardware = kind.hardware() if kind.is_installed() else ""  # or else opening says what it lacks
    causes: dict[str, str] = {}
    for candidate in passed_precisions(bundle.manifest, kind.forms, kind.name, hardware):
        try:
            backend = open_checked(kind, bundle, candidate)
            break
        except GroupactError as error:
            if candidate == "fp32":  # the last
                raise
            causes[candidate] = reason(error)
    if causes:
        log.warning("Not using %s: %s", " or ".join(causes), " ".join(causes.values()))
    if isinstance(backend, HostBackend):  # a detector is most of a camera's cost
        for name in bundle.spec.auxiliaries:
            best = passed_precisions(bundle.manifest, kind.forms, kind.name, hardware, name)[0]
            if best not in ("fp32", backend.precision):
                backend.auxiliary_backends[name] = kind.open(bundle, best)
    return backend


def _warn_unless_passed(backend: Backend, bundle: Bundle) -> None:
    verdict = verdict_for(bundle.manifest, backend.form, backend.name, backend.hardware)
    if bundle.spec.trained and not (verdict and verdict.outcome == "passed"):
        log.warning(
            "%s has not passed the accuracy gate: %s.",
            backend.precision,
            verdict.reason.rstrip(".") if verdict else "run `groupact calibrate`",
        )
