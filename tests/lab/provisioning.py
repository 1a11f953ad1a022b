"""What the tests of provisioning share."""

import json
import re
from pathlib import Path

STAND_INS = Path(__file__).with_name("stand_ins")
FAST = {"ansible_pipelining": True}


def run_roles(lab, *roles, arguments=(), **variables):
    playbook = lab.folder / "roles.json"
    play = {"hosts": "all", "gather_facts": False, "roles": [f"gpuqual.cluster.{role}" for role in roles]}
    playbook.write_text(json.dumps([play]))
    return lab.playbook(playbook, *arguments, timeout=3000, **FAST, **variables)


def succeeded(run):
    assert run.returncode == 0, run.stdout[-5000:]
    return run


def changes(run):
    return sum(int(count) for count in re.findall(r" changed=(\d+)", succeeded(run).stdout))


def tasks(run):
    """How many tasks began, skipped ones included."""
    return len(re.findall(r"^TASK \[", run.stdout, re.MULTILINE))


def failure(run):
    """The message of the failure that ended the run."""
    assert run.returncode == 2, run.stdout[-5000:]
    return json.loads(re.findall(r"^(?:fatal|failed): .*? => (\{.*)", run.stdout, re.MULTILINE)[-1])["msg"]
