import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ORDER = ["cli", "calibration", "export", "train", "runtime", "models"]


@pytest.mark.parametrize("layer", ORDER)
def test_imports_run_one_way(layer):
    for path in (ROOT / layer).rglob("*.py"):
        package = ".".join(["groupact", *path.relative_to(ROOT).parent.parts])
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                parts = resolve_name("." * node.level + (node.module or ""), package).split(".")
                if parts[0] == "groupact":
                    assert ORDER.index(parts[1]) >= ORDER.index(layer), path
                    assert (layer, parts[1]) != ("runtime", "models") or "torch" in path.name, path
