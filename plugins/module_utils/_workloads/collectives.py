"""One rank of a sweep through torch.distributed, for hosts where nccl-tests or MPI cannot be had."""

from __future__ import annotations

import os
import sys
import traceback
from typing import NoReturn

from .protocol import emit, settings
from .roll_call import Abandoned, RollCall


def main() -> None:
    given = settings()
    team = RollCall(**given["team"])
    team.on_loss = _give_up
    from . import collective_sweep, teamwork
    from .torch_device import Device

    device = Device(given["device"])
    device.preflight()
    try:
        teamwork.join(device, team, patience=given["patience"])
        emit("joined", ranks=team.size, hosts=collective_sweep.total(device, given["first_on_host"]))
        for row in collective_sweep.rows(device, **given["sweep"]):
            if team.rank == 0:
                emit("row", **row)
        team.on_loss = lambda reason: None
        team.meet(patience=given["patience"])
    except Abandoned as reason:
        _give_up(str(reason))
    except (RuntimeError, OSError) as error:
        traceback.print_exc()
        _give_up(" ".join(str(error).split())[:400], event="failed")
    teamwork.leave()
    emit("done")


def _give_up(reason: str, *, event: str = "abandoned") -> NoReturn:
    """Leave without tidying up: a process group with a dead member can hang as it closes."""
    emit(event, reason=reason)
    print(reason, file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    main()
