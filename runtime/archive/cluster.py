"""An archive's recordings on a Ray cluster, which tries a lost one again on another worker."""

import logging
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ..base.errors import GroupactError, require
from ..base.threads import THREADS_VARIABLE
from .jobs import Job, Options, Records, recognise

CORES_A_WORKER = 2
RETRIES = 3
QUEUED = 256  # enough to keep a cluster busy, and to make one that scales grow


def recognise_on_cluster(
    address: str, options: Options, jobs: Sequence[Job]
) -> Iterator[tuple[Job, Records | str]]:
    """Every node must see the recordings and the bundle at the same paths."""
    ray = require("ray")
    try:
        connection = ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise GroupactError(
            f"{address}: is no Ray cluster ({error}). Check `ray status`."
        ) from error
    with connection:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cores = int(min(max(node.get("CPU", 0) for node in nodes), CORES_A_WORKER)) or 1
        has_gpu = options.backend != "cpu" and any(node.get("GPU") for node in nodes)
        # max_calls keeps a worker, and so its loaded model, from one recording to the next.
        task = ray.remote(num_cpus=cores, num_gpus=int(has_gpu), max_retries=RETRIES, max_calls=0)(
            _work
        )
        waiting = iter(jobs)
        running: dict[Any, Job] = {}
        while True:
            for job in islice(waiting, QUEUED - len(running)):
                running[task.remote(options, job, cores)] = job
            if not running:
                return
            (finished,), _ = ray.wait(list(running))
            job = running.pop(finished)
            try:
                yield job, ray.get(finished)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayError as error:
                yield (
                    job,
                    f"{job.name}: its worker was lost ({type(error).__name__}). Run it again.",
                )


def _work(options: Options, job: Job, cores: int) -> Records | str:
    os.environ[THREADS_VARIABLE] = str(cores)
    return recognise(options, job)
