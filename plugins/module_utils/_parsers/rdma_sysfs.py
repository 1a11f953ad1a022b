"""RDMA ports, from the `path:line` lines of /sys/class/infiniband."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .text import ParseError, attributes, integer, natural_order, number, pci_address

_FILE = re.compile(r"/sys/class/infiniband/([^/]+)/(?:ports/(\d{1,3})/)?(.+)")


@dataclass(frozen=True)
class Gid:
    index: int
    value: str
    type: str | None
    interface: str | None


@dataclass(frozen=True)
class Port:
    """`name` is the device's, with `:N` added where it has several ports. `kind` is infiniband, roce or efa."""

    name: str
    device: str
    number: int
    kind: str
    active: bool
    state: str
    rate_gbit_s: float | None
    guid: str | None
    address: str | None
    numa_node: int | None
    cpus: str | None
    gids: list[Gid]
    counters: dict[str, int]


def parse(text: str) -> list[Port]:
    devices: dict[str, dict[str | None, dict[str, str]]] = {}
    for path, content in attributes(text).items():
        match = _FILE.fullmatch(path)
        if match:
            device, port, attribute = match.groups()
            devices.setdefault(device, {None: {}}).setdefault(port, {})[attribute] = content
    if text.strip() and not devices:
        raise ParseError("this is not a listing of /sys/class/infiniband")
    ports = [
        _port(f"{device}:{port}" if len(files) > 2 else device, device, int(port), {**files[None], **files[port]})
        for device, files in devices.items()
        for port in files
        if port is not None
    ]
    return sorted(ports, key=lambda port: natural_order(port.name))


def _port(name: str, device: str, port: int, files: dict[str, str]) -> Port:
    uevent = dict(line.partition("=")[::2] for line in files.get("device/uevent", "").splitlines())
    link_layer = {"InfiniBand": "infiniband", "Ethernet": "roce"}.get(files.get("link_layer", ""), "other")
    state, physical = (files.get(file, "unknown").rpartition(": ")[2] for file in ("state", "phys_state"))
    numa_node = integer(files.get("device/numa_node"))
    return Port(
        name=name,
        device=device,
        number=port,
        kind="efa" if uevent.get("DRIVER") == "efa" else link_layer,
        active=state == "ACTIVE",
        state=f"{state}, {physical}",
        rate_gbit_s=number(files.get("rate")),
        guid=files.get("node_guid"),
        address=pci_address(uevent.get("PCI_SLOT_NAME", "")) or None,
        numa_node=None if numa_node == -1 else numa_node,
        cpus=files.get("device/local_cpulist"),
        gids=_gids(files),
        counters={
            file.partition("/")[2]: int(value)
            for file, value in files.items()
            if file.startswith(("counters/", "hw_counters/")) and re.fullmatch(r"[0-9]{1,20}", value)
        },
    )


def _gids(files: dict[str, str]) -> list[Gid]:
    indices = sorted(int(file[5:]) for file in files if re.fullmatch(r"gids/(0|[1-9][0-9]{0,4})", file))
    return [
        Gid(index, files[f"gids/{index}"], *(files.get(f"gid_attrs/{what}/{index}") for what in ("types", "ndevs")))
        for index in indices
    ]
