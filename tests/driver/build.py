"""Builds the stand-in driver: python build.py FOLDER_WITH_CUDA_H LIBRARY"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parent.parent / "benchmarks")]

from host_device import COMPILER, host_source  # noqa: E402
from plain_flow import PLAIN_KERNELS  # noqa: E402

CHECK_EVERY_ACCESS = [
    "-fsanitize=kernel-address",
    "--param=asan-instrumentation-with-call-threshold=0",
]


def refusals(include):
    """Every other function of the driver, so that programs link, and get an error if they call."""
    headers = "#include <cuda.h>\n#include <cudaProfiler.h>"
    declared = run("g++", "-E", f"-I{include}", "-x", "c++", "-", text=headers)
    return "".join(
        f'extern "C" __attribute__((weak)) int {name}() {{ return 801; }}\n'  # "not supported"
        for name in sorted(set(re.findall(r"CUresult\s+(cu\w+)\(", declared)))
    )


def run(*command, text=""):
    return subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout


def build(include, library):
    sources = {
        "kernels": (host_source(PLAIN_KERNELS), CHECK_EVERY_ACCESS),
        "driver": ('#include "libcuda.cpp"', [f"-I{include}", f"-I{HERE}"]),
        "refusals": (refusals(include), ["-O0"]),
    }
    with tempfile.TemporaryDirectory() as scratch:
        objects = [f"{scratch}/{name}.o" for name in sources]
        for path, (source, options) in zip(objects, sources.values(), strict=True):
            run(*COMPILER, *options, "-c", "-x", "c++", "-", "-o", path, text=source)
        run("g++", "-shared", "-Wl,-soname,libcuda.so.1", *objects, "-ldl", "-o", library)


if __name__ == "__main__":
    build(*sys.argv[1:])
