"""Stand-in tools on this machine's real PATH, for what the simulator should not be trusted with."""

import os
import shlex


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
