"""Timings that `trtexec --exportTimes` wrote."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ..base.errors import GroupactError
from ..base.tables import read_text
from ..bundle.settings import explain
from .percentiles import percentiles


class _Inference(BaseModel):
    compute: float = Field(alias="computeMs", ge=0, allow_inf_nan=False)
    latency: float = Field(alias="latencyMs", ge=0, allow_inf_nan=False)


_TIMES: TypeAdapter[list[_Inference]] = TypeAdapter(
    Annotated[list[_Inference], Field(min_length=1)]
)


def read_times(path: Path) -> dict[str, Any]:
    try:
        runs = _TIMES.validate_json(read_text(path))
    except ValidationError as error:
        raise GroupactError(
            f"{path}: is not from `trtexec --exportTimes` ({explain(error)}). Give that file."
        ) from error
    return {
        "file": str(path),
        "compute": percentiles([run.compute / 1000 for run in runs]),
        "latency": percentiles([run.latency / 1000 for run in runs]),
    }
