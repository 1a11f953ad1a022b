"""Stand-in tools on this machine's real PATH, for what the simulator should not be trusted with."""

import os
import re
import shlex
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.load import cpu_as_gpu


def tools(folder, **scripts):
    """Write each as a shell script, with `-` for `_` in its name, and give a PATH that finds them first."""
    folder.mkdir(exist_ok=True)
    for name, script in scripts.items():
        (path := folder / name.replace("_", "-")).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


def replay(answers):
    """A script that prints a file for each of these argument lists, and fails for any other."""
    cases = "".join(f"{shlex.quote(asked)}) cat {shlex.quote(str(file))};;\n" for asked, file in answers.items())
    return f'case "$*" in\n{cases}*) exit 2;;\nesac'


def libcuda(folder):
    """Build the stand-in for the CUDA driver in a folder, and give that."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    source = Path(__file__).with_name("libcuda.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", "-o", folder / "libcuda.so.1", source], check=True)
    return folder


def one_gpu(folder, number=0):
    """An nvidia-smi that lists one of the stand-in driver's two GPUs, that driver, and a PyTorch that uses the CPU."""
    cpu_as_gpu.install(libcuda(folder))
    script = (folder / "nvidia-smi").read_text().replace("81559 MiB", "8192 MiB")
    (folder / "nvidia-smi").write_text(re.sub(r"GPU-[\w-]{36}", f"GPU-{uuid.UUID(bytes=bytes([number]) * 16)}", script))
