"""The fleet that an inventory names. Ansible only warns of a file that it misreads; a verdict cannot allow that."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader

from .._errors import BadInput
from .._evidence.run import Member
from .._evidence.settings import PREFIX, as_words
from .._wording import printable
from .actions import plain

_HOW = "Write one host on each line, as ADDRESS or as NAME ansible_host=ADDRESS ansible_port=22 ansible_user=USER."
_HOST_AND_PORT = re.compile(r"^[ \t]*([\w.-]+)(?::|[ \t].*\bansible_(?:ssh_)?port=)(\d+)\b", re.MULTILINE)
_MISREAD_NAMES = {
    r"[\0\ufeff\udc80-\udcff]": "save the inventory as plain UTF-8: Ansible misreads UTF-16 and byte order marks.",
    r"[,;]": f"it is several hosts on one line. {_HOW}",
    r"@.*:\d+$": f"Ansible does not read USER@HOST:PORT, though gpuqual run does. {_HOW}",
}


def members(pattern: str, variables: Mapping[str, Any], loader: DataLoader) -> list[Member]:
    """The pattern's hosts, whatever --limit says. `variables` are a task's."""
    everyone, in_play = variables["groups"]["all"], set(variables["ansible_play_hosts_all"])
    if not everyone:
        raise BadInput(f"the inventory holds no hosts. Check the path given with -i. {_HOW}")
    hostvars = {name: variables["hostvars"][name] for name in everyone}
    files = {host["inventory_file"] for host in hostvars.values() if host.get("inventory_file")}
    for source in sorted({*variables["ansible_inventory_sources"], *files}):
        _refuse_misread(str(source), loader)
    names = _matching(pattern, variables["groups"], loader)
    if not names:
        raise BadInput(f"{PREFIX}hosts={pattern} matches no host in the inventory")
    if in_play.isdisjoint(names):
        raise BadInput(f"--limit leaves none of the hosts that {PREFIX}hosts={pattern} matches")
    return [_member(name, hostvars[name], in_limit=name in in_play) for name in names]


def _refuse_misread(source: str, loader: DataLoader) -> None:
    """Ansible keeps the hosts above a line that it cannot read, and makes one host of an address with two ports."""
    if "," in source or os.path.isdir(source):
        return
    if not os.path.exists(source):
        raise BadInput(f"there is no inventory {source}")
    text = Path(source).read_text(errors="replace") if os.path.isfile(source) else ""
    if not text or text.startswith("#!") or re.search(r"""\bplugin["']?\s*:""", text):
        return  # asking a script or a cloud twice would be slow
    if not InventoryManager(loader, parse=False).parse_source(source):
        raise BadInput(f"only a part of the inventory {source} could be read; see the warnings above. {_HOW}")
    ports: dict[str, str] = {}
    for name, port in _HOST_AND_PORT.findall(text):
        if ports.setdefault(name, port) != port:
            raise BadInput(f"{source} has {name} with ports {ports[name]} and {port}: give each a name. {_HOW}")


def _matching(pattern: str, groups: Mapping[str, Iterable[str]], loader: DataLoader) -> list[str]:
    inventory, everyone = InventoryManager(loader, parse=False), set(groups["all"])
    for group, hosts in groups.items():
        inventory.add_group(group)
        for host in hosts:
            inventory.add_host(host, group=group)
    if "bastion" not in everyone:
        inventory.add_group("bastion")  # or the default pattern would warn that it matches nothing
    return [str(host.name) for host in inventory.get_hosts(pattern) if host.name in everyone]


def _member(name: str, variables: Any, *, in_limit: bool) -> Member:
    for mark, problem in _MISREAD_NAMES.items():
        if "ansible_host" not in variables and re.search(mark, name):
            raise BadInput(f"the inventory names a host {printable(name)}: {problem}")
    if not isinstance(variables.get(f"{PREFIX}env", {}), dict):
        raise BadInput(f"""{PREFIX}env must be a mapping, such as -e '{{"{PREFIX}env": {{"NCCL_IB_HCA": "mlx5"}}}}'""")
    try:
        return Member(
            name=name,
            address=plain(variables.get("ansible_host")),
            ssh_port=plain(variables.get("ansible_port")),
            in_limit=in_limit,
            ports=as_words(plain(variables.get(f"{PREFIX}ports"))),
            prefix=plain(variables.get(f"{PREFIX}prefix")),
        )
    except ValueError as error:
        raise BadInput(f"the inventory's variables for {name} cannot be used: {error}") from None
