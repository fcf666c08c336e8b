"""The stand-in TensorRT has no name or parameter that NVIDIA's bindings lack."""

import enum
import inspect
import json
import os
import re
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu

DESCRIBE = """
import importlib, json, sys
module = importlib.import_module(sys.argv[1])
print(json.dumps({
    name: {key: str(getattr(getattr(value, key, None), "__doc__", "")) for key in dir(value)}
    for name, value in vars(module).items()
}))
"""


def real_bindings(folder, scratch):
    """Each class's docstrings. Empty libraries take the place of TensorRT's, so that they load."""
    (library,) = folder.glob("tensorrt*_bindings/tensorrt*.so")
    listing = subprocess.check_output(["readelf", "-W", "-d", "--dyn-syms", library], text=True)
    symbols = set(re.findall(r"GLOBAL +DEFAULT +UND (?!_?Py)(\w+)$", listing, re.MULTILINE))
    source = "".join(f"void {name}() {{}}\n" for name in symbols)
    for name in re.findall(r"Shared library: \[(lib(?:nv|tensorrt).*)\]", listing):
        command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", scratch / name]
        subprocess.run(command, input=source, text=True, check=True)
    paths = {"PYTHONPATH": str(folder), "LD_LIBRARY_PATH": str(scratch)}
    command = [sys.executable, "-c", DESCRIBE, library.parent.name]
    return json.loads(subprocess.check_output(command, env=os.environ | paths))


def public(names):
    return [name for name in names if not name.startswith("_")]


@pytest.mark.parametrize(
    ("version", "name"), [("10.3", "tensorrt"), ("11", "tensorrt"), ("rtx", "tensorrt_rtx")]
)
def test_names_and_parameters_are_the_real_ones(version, name, tmp_path):
    real = real_bindings(Path(os.environ["TENSORRT_BINDINGS"], version), tmp_path)
    spec = spec_from_file_location(name, Path(__file__).with_name("tensorrt_standin.py"))
    spec.loader.exec_module(standin := module_from_spec(spec))
    own = {n: getattr(standin, n) for n in public(vars(standin))}
    own = {n: value for n, value in own.items() if getattr(value, "__module__", "") == name}
    assert {"Builder", "BuilderFlag", "nptype"} <= own.keys() <= real.keys()
    for owner, value in own.items():
        members = value.__members__ if isinstance(value, enum.EnumMeta) else public(vars(value))
        assert set(members) <= real[owner].keys(), owner
        for member in members:
            if inspect.isfunction(method := getattr(value, member)):
                ours = list(inspect.signature(method).parameters)
                overloads = re.findall(rf"{member}\((self.*)\) ->", real[owner][member])
                theirs = [re.findall(r"(?:^|, )(\w+): ", one) for one in overloads]
                assert ours in theirs, (owner, member)
