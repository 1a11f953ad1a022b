"""Stand-in tools on this machine's real PATH, for what the simulator should not be trusted with."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest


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
