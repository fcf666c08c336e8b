import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["models", "runtime", "train", "export", "calibration", "api", "cli"]
ROOMS = "base bundle frames sources flow people gpu backends pipeline outputs watch".split()  # noqa: SIM905


def imports_of(path):
    """Each as the parts of its name after `groupact`."""
    package = ".".join(["groupact", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            if module.startswith("groupact"):
                yield from (f"{module}.{one.name}".split(".")[1:] for one in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    for path in (ROOT / layer).rglob("*.py"):
        for used, *_ in imports_of(path):
            assert LAYERS.index(used) <= LAYERS.index(layer), path
            assert (layer, used) != ("runtime", "models") or "torch" in path.name, path


@pytest.mark.parametrize("room", ROOMS)
def test_a_room_of_the_runtime_imports_only_those_above_it(room):
    paths = list((ROOT / "runtime" / room).rglob("*.py"))
    assert paths
    for path in paths:
        for layer, used, *_ in imports_of(path):
            assert layer != "runtime" or used in ROOMS[: ROOMS.index(room) + 1], (path, used)


def test_the_top_of_the_runtime_is_small():
    assert len(list(ROOT.glob("runtime/*.py"))) <= 4


def test_only_subjects_ask_whether_a_model_is_a_still_image_one():
    asking = {
        path.relative_to(ROOT).as_posix()
        for layer in LAYERS
        for path in (ROOT / layer).rglob("*.py")
        if re.search(r"spec\.groups\b", path.read_text("utf-8"))
    }
    assert asking <= {"runtime/people/subjects.py", "train/data/key_frames.py"}
