"""What a cascade would have answered, from the logits of all the branches."""

from ..runtime.backends.protocol import BranchLogits
from ..runtime.bundle.settings import ModelSpec
from ..runtime.pipeline.cascade import is_settled


def as_served(spec: ModelSpec, logits: BranchLogits) -> BranchLogits:
    """Those of the branches that the runtime would have run."""
    if not spec.cascade:
        return logits
    cheap = {name: one for name, one in logits.items() if name not in spec.cascade.dear}
    return cheap if is_settled(spec, cheap) else logits
