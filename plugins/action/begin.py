"""Check everything that the user gave, before any host is touched, and make the run folder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.inventory.manager import InventoryManager

from ..plugin_utils._errors import BadInput
from ..plugin_utils._evidence.run import Member, Run
from ..plugin_utils._evidence.settings import PREFIX, Settings, as_words, refuse_misspelt
from ..plugin_utils._flow.actions import Action, plain
from ..plugin_utils._verdict.judgement import read_sla


class ActionModule(Action):
    def act(self, variables: dict[str, Any], **arguments: Any) -> dict[str, Any]:
        if self._task.check_mode:
            raise BadInput("--check measures nothing, so it cannot give a verdict. The quick profile changes nothing.")
        refuse_misspelt(variables)
        if not variables["groups"]["all"]:
            raise BadInput("the inventory holds no hosts. Check the path given with -i.")
        names = (*Settings.model_fields, "sla", "output")
        given = {name: self._value(variables[PREFIX + name]) for name in names if PREFIX + name in variables}
        sla, output = given.pop("sla", None), given.pop("output", "runs")
        settings = Settings.from_variables(given)
        contract = None if sla is None else read_sla(Path(str(sla)).expanduser())[0]
        limit = variables.get("ansible_limit")
        members = self._members(settings.hosts, variables)
        run = Run.create(Path(str(output)).expanduser(), settings, members, sla=contract, limit=limit and str(limit))
        outside = sorted(set(variables["ansible_play_hosts_all"]) - {host.name for host in run.hosts})
        about = {"folder": str(run.folder), "hosts": len(run.hosts), "outside": outside}
        return {"gpuqual_run": {**settings.model_dump(mode="json", exclude={"training_command"}), **about}}

    def _value(self, variable: Any) -> Any:
        return plain(self._templar.template(variable))

    def _members(self, pattern: str, variables: dict[str, Any]) -> list[Member]:
        names, in_play = self._matching(pattern, variables["groups"]), set(variables["ansible_play_hosts_all"])
        if not names:
            raise BadInput(f"{PREFIX}hosts={pattern} matches no host in the inventory")
        if in_play.isdisjoint(names):
            raise BadInput(f"--limit leaves none of the hosts that {PREFIX}hosts={pattern} matches")
        return [_member(name, variables["hostvars"][name], in_limit=name in in_play) for name in names]

    def _matching(self, pattern: str, groups: dict[str, list[str]]) -> list[str]:
        """The pattern's hosts, whatever --limit says."""
        inventory = InventoryManager(self._loader, parse=False)
        for group, hosts in groups.items():
            inventory.add_group(group)
            for host in hosts:
                inventory.add_host(host, group=group)
        if "bastion" not in groups["all"]:
            inventory.add_group("bastion")  # or the default pattern would warn that it matches nothing
        return [str(host.name) for host in inventory.get_hosts(pattern) if host.name in groups["all"]]


def _member(name: str, variables: Any, *, in_limit: bool) -> Member:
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
