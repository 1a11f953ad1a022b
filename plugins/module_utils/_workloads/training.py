"""One rank of the training stage: the reference step alone, then in each of its teams (its host, then several hosts).

The step alone comes first, so that a GPU's own figure does not depend on any other GPU, or on the network.
"""

from __future__ import annotations

import os
import sys
import traceback
from typing import TYPE_CHECKING, Any, NoReturn

from .protocol import emit, settings
from .roll_call import Abandoned, RollCall

if TYPE_CHECKING:
    from .reference_step import Step
    from .torch_device import Device


def main() -> None:
    given = settings()
    # Loading PyTorch takes seconds, and a rank that dies meanwhile should be missed at once.
    teams = {team.pop("name"): RollCall(**team) for team in given["teams"]}
    import torch

    from .reference_step import Step
    from .torch_device import Device

    device = Device(given["device"])
    torch.manual_seed(given["seed"])
    device.preflight()
    step = Step(device, **given["model"])
    seconds = given["seconds"] / (1 + len(teams))
    step.measure_alone(seconds)
    for name, team in teams.items():
        _work_in_team(device, step, name, team, seconds=seconds, patience=given["patience"])
    emit("done")


def _work_in_team(device: Device, step: Step, name: str, team: RollCall, *, seconds: float, patience: float) -> None:
    from . import teamwork

    team.on_loss = lambda reason: _give_up("abandoned", team=name, reason=reason)
    try:
        teamwork.join(device, team, patience=patience)
        emit("joined", team=name, rank=team.rank, ranks=team.size)
        teamwork.measure(device, step, name, seconds)
        team.on_loss = lambda reason: None
        team.meet(patience=patience)
        teamwork.leave()
    except Abandoned as reason:
        _give_up("abandoned", team=name, reason=str(reason))
    except (RuntimeError, OSError) as error:
        traceback.print_exc()
        _give_up("failed", team=name, reason=" ".join(str(error).split())[:400])


def _give_up(event: str, **fields: Any) -> NoReturn:
    """Leave without tidying up: a process group with a dead member can hang as it closes."""
    emit(event, **fields)
    sys.stderr.flush()
    os._exit(1)


if __name__ == "__main__":
    main()
