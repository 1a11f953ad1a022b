"""The GPU data file, typed."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Literal, NamedTuple

import yaml
from pydantic import BaseModel, ConfigDict

Figure = Literal[
    "matmul_tflops", "training_tflops", "memory_gb_s", "peer_gb_s", "all_reduce_gb_s", "ring_gb_s", "all_gather_gb_s"
]


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Healthy(NamedTuple):
    value: float
    source: str


class Datasheet(_Data):
    tflops: float | None = None
    memory_gb_s: float | None = None


class Links(_Data):
    links: int
    gb_s: float


class Model(_Data):
    name: str
    pci_ids: list[str]
    family: str
    form: Literal["SXM", "PCIe", "NVL", "superchip"]
    gb: int | None = None
    cores: int | None = None
    compute_capability: str | None = None
    memory_mib: int | None = None
    confirmed: bool = False
    watts: int | None = None
    datasheet: Datasheet = Datasheet()
    nvlink: Links | None = None
    healthy: dict[Figure, Healthy] = {}
    curve: dict[int, float] = {}

    def expected(self, figure: Figure) -> Healthy | None:
        """A healthy figure, with its source in words."""
        healthy = self.healthy.get(figure)
        return healthy and Healthy(healthy.value, catalogue().sources[healthy.source])


class Catalogue(_Data):
    sources: dict[str, str]
    unrated: list[str]
    models: list[Model]


@functools.cache
def catalogue() -> Catalogue:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return Catalogue.model_validate(yaml.load(Path(__file__).with_name("gpus.yml").read_text(), loader))


@functools.cache
def identify(pci_id: str | None, name: str | None) -> Model | None:
    """The PCI id decides: names nest, and are easier to forge."""
    models = catalogue().models
    by_id = (model for model in models if pci_id in model.pci_ids)
    by_name = (model for model in models if name and model.name.removeprefix("NVIDIA ") == name.removeprefix("NVIDIA "))
    return next(by_id, None) or next(by_name, None)
