"""Settings for every test."""

import os
from pathlib import Path

import hypothesis

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")

# Child processes (the command, playbooks, workloads) must find this checkout's collection and no other.
_collections = str(Path(__file__).parent.parent / "collections")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_collections, os.environ.get("PYTHONPATH")]))
os.environ["ANSIBLE_COLLECTIONS_PATH"] = _collections
