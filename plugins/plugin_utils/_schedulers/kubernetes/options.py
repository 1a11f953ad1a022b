"""The keys of a Kubernetes inventory, and the flags that stand for them."""

from __future__ import annotations

import re
from typing import Annotated, Any

import hostlist
from pydantic import BeforeValidator, Field, model_validator

from ..._evidence.limits import MAX_HOSTS
from ..._evidence.settings import as_words
from ..scheduler import Options

#: It has PyTorch and NCCL, the largest downloads, with the oldest CUDA that knows a B300.
IMAGE = "pytorch/pytorch:2.8.0-cuda12.9-cudnn9-runtime"
#: For the GPUs that it does not suit, by their resource.
OTHER_IMAGES = {"amd.com/gpu": "rocm/pytorch:rocm7.0.2_ubuntu24.04_py3.12_pytorch_release_2.8.0"}
USUAL_GPUS = 8
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_PAIR = re.compile(r"([\w./-]+)==?([\w.-]*)")
_TAINT = re.compile(rf"(?P<key>[\w./-]+)(=(?P<value>[\w.-]*))?(:(?P<effect>{'|'.join(_EFFECTS)}))?")

CLUSTER_FLAGS: dict[str, dict[str, Any]] = {
    "--kubernetes": {"action": "store_true", "help": "start a pod on each node, with all its GPUs"},
    "--kubeconfig": {"metavar": "FILE", "help": "default: kubectl's own"},
    "--context": {"help": "default: the current one"},
    "--namespace": {"help": "default: the context's"},
}
POD_FLAGS: dict[str, dict[str, Any]] = {
    "--image": {"help": f"needs sh and Python; default: {IMAGE}"},
    "--node-selector": {"action": "append", "metavar": "LABEL=VALUE", "help": "take only nodes with these labels"},
    "--toleration": {"dest": "tolerations", "action": "append", "metavar": "KEY[=VALUE][:EFFECT]", "help": "a taint"},
    "--resource": {
        "dest": "resources",
        "action": "append",
        "metavar": "NAME=AMOUNT",
        "help": "more for each pod, such as rdma/ib=8 or vpc.amazonaws.com/efa=32",
    },
    "--gpu-resource": {"metavar": "NAME", "help": "default: nvidia.com/gpu"},
    "--gpus-per-node": {"type": int, "metavar": "N", "help": f"default: the SLA's, or the node's, or {USUAL_GPUS}"},
    "--pod-template": {"metavar": "FILE", "help": "a Pod to build on, for volumes, networks and pull secrets"},
}


def _entries(given: Any) -> list[Any]:
    """Return a list's entries. A flag may be repeated, and each may hold several with commas."""
    entries = given if isinstance(given, list) else [given]
    return [word for entry in entries for word in (as_words(entry) if isinstance(entry, str) else [entry])]


def _mapping(given: Any) -> dict[str, Any]:
    """Return a mapping from one, or from `NAME=VALUE` words. YAML's `true` is the label's value "true"."""
    if isinstance(given, dict):
        return {name: str(value).lower() if isinstance(value, bool) else value for name, value in given.items()}
    found: dict[str, str] = {}
    for entry in _entries(given):
        if not (pair := _PAIR.fullmatch(str(entry))):
            raise ValueError(f"{entry!r} is not NAME=VALUE")
        if found.setdefault(pair[1], pair[2]) != pair[2]:
            raise ValueError(f"{pair[1]} is given twice, with different values")
    return found


def _tolerations(given: Any) -> list[Any]:
    """Return tolerations as a pod has them. Each is given so, or as the taint that `kubectl taint` would take."""
    return [entry if isinstance(entry, dict) else _toleration(str(entry)) for entry in _entries(given)]


def _toleration(taint: str) -> dict[str, str]:
    if not (match := _TAINT.fullmatch(taint)):
        raise ValueError(f"{taint!r} is not KEY[=VALUE][:EFFECT], where the effect is one of {', '.join(_EFFECTS)}")
    parts = {name: part for name, part in match.groupdict().items() if part}
    return {**parts, "operator": "Equal" if "value" in parts else "Exists"}


class PodOptions(Options):
    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    image: str | None = None
    node_selector: Annotated[dict[str, str], BeforeValidator(_mapping)] = Field(default={})
    tolerations: Annotated[list[dict[str, Any]], BeforeValidator(_tolerations)] = Field(default=[])
    resources: Annotated[dict[str, str], BeforeValidator(_mapping)] = Field(default={})
    gpu_resource: str = "nvidia.com/gpu"
    gpus_per_node: int | None = Field(default=None, ge=1)
    pod_template: str | None = None

    @property
    def node_names(self) -> list[str]:
        try:
            return list(hostlist.expand_hostlist(",".join(as_words(self.nodelist or ""))))
        except hostlist.BadHostlist as error:
            raise ValueError(f"nodelist cannot be read: {error}") from None

    @model_validator(mode="after")
    def _require_agreement(self) -> PodOptions:
        if self.nodelist and not 0 < len(self.node_names) <= MAX_HOSTS:
            raise ValueError(f"nodelist must name from 1 to {MAX_HOSTS:,} nodes")
        if self.node_names and self.nodes not in (None, len(self.node_names)):
            raise ValueError(f"{self.nodes} nodes are asked for, and {len(self.node_names)} are named")
        if self.gpu_resource in self.resources:
            raise ValueError(f"give the amount of {self.gpu_resource} as gpus_per_node, or with --gpus-per-node")
        return self
