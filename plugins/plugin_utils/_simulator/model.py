"""The parts of a simulated fleet. What is wrong with a part is a set of fault names, which the stand-ins look up."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .cards import Card


@dataclass(frozen=True)
class Fault:
    """A named fault, to plant `on` one kind of part. It should make `check` give `status` at `blames`.

    `blames` may use {where} and {host}. `apply` is for a fault that changes the fleet's shape.
    One that `needs_order` shows only against an SLA that names what was ordered.
    `variables` are the playbook's, without their prefix, that it needs in order to show.
    """

    name: str
    on: Literal["fleet", "host", "gpu", "port"]
    check: str
    about: str
    status: Literal["fail", "unknown", "warn"] = "fail"
    blames: str = "{where}"
    needs_order: bool = False
    apply: Callable[[Any], object] | None = None
    variables: Mapping[str, Any] = field(default_factory=dict, compare=False)


@dataclass(eq=False, kw_only=True)
class Part:
    """`figures` pins named measurements to given values, for fleets that replay a published case."""

    where: str
    faults: set[str] = field(default_factory=set)
    figures: dict[str, float] = field(default_factory=dict)

    def has(self, fault: Fault) -> bool:
        return fault.name in self.faults

    def plant(self, fault: Fault) -> None:
        self.faults.add(fault.name)
        if fault.apply:
            fault.apply(self)


@dataclass(eq=False, kw_only=True)
class Gpu(Part):
    """`slot` is its place on the board. Tools number the GPUs that are left, so an index may differ."""

    host: Host = field(repr=False)
    slot: int
    card: Card

    @property
    def address(self) -> str:
        return f"0000:{0x18 + 0x1C * self.slot:02x}:00.0"

    @property
    def uuid(self) -> str:
        return f"GPU-{uuid.UUID(bytes=hashlib.sha256(f'{self.host.serial}/{self.slot}'.encode()).digest()[:16])}"


@dataclass(eq=False, kw_only=True)
class Port(Part):
    """Port N of every host is on rail N, beside the GPU in slot N. `rate` is in Gb/s."""

    host: Host = field(repr=False)
    rail: int
    name: str
    kind: str
    rate: float
    active: bool = True

    @property
    def address(self) -> str:
        return f"0000:{0x19 + 0x1C * self.rail:02x}:00.0"

    @property
    def interface(self) -> str:
        return f"{'ib' if self.kind == 'infiniband' else 'rdma'}{self.rail}"


@dataclass(eq=False, kw_only=True)
class Host(Part):
    """`serial` is the machine's identity. `lacks` names tools that are not installed."""

    fleet: Fleet = field(repr=False)
    number: int
    serial: str
    container: bool = False
    cpus: int = 112
    memory_gib: int = 2015
    ethernet_gbit_s: int = 100
    driver: str = "580.178.04"
    clock_offset: float = 0
    lacks: set[str] = field(default_factory=set)
    gpus: list[Gpu] = field(default_factory=list)
    ports: list[Port] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.where

    def ip(self, network: int = 0) -> str:
        """In 198.18.0.0/15, which is set aside for benchmarks. Network 0 is management, and N + 1 is rail N."""
        return f"198.18.{network * 16 + self.number // 256}.{self.number % 256}"


@dataclass(eq=False, kw_only=True)
class Fleet(Part):
    """`variables` are those of the playbook that its faults, or its published case, call for."""

    seed: int
    variables: dict[str, Any] = field(default_factory=dict)
    hosts: dict[str, Host] = field(default_factory=dict)
