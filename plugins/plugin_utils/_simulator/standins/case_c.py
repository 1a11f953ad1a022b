"""One container with eight H100s, which Sixtytwo rented twice and wrote up. The figures are theirs.

Their memory bandwidth and their collectives were measured by other methods than ours, so those stay healthy here.
"""

from __future__ import annotations

import functools

from ..model import Fleet
from ..registry import Replay

_SHAPE = {"nodes": 1, "gpus": 8, "gpu": "h100", "fabric": "none", "container": True}
#: They give the range, 719 to 789.
_MATMUL_TFLOPS = (789, 772, 765, 719, 758, 749, 741, 762)


def _pin(fleet: Fleet, *, slow_to_cool: int, cooling_seconds: float) -> None:
    host = fleet.hosts["node1"]
    host.serial = "case-c"
    fleet.variables["burn_seconds"] = 300
    for gpu, tflops in zip(host.gpus, _MATMUL_TFLOPS, strict=True):
        gpu.figures.update(matmul=tflops, peer=360, idle_c=26, peak_c=70, droop=0.043, cooling_s=23, fp32_error=1.19e-7)
    host.gpus[3].figures.update(to_gpu=12.6, from_gpu=13.3)
    for gpu in host.gpus[4:]:
        gpu.figures.update(to_gpu=49, from_gpu=19)
    host.gpus[1].figures.update(uncorrected=2)
    host.gpus[slow_to_cool].figures.update(cooling_s=cooling_seconds, wobble_c=1.2)


FIRST = Replay("c", _SHAPE, functools.partial(_pin, slow_to_cool=2, cooling_seconds=69))
AGAIN = Replay("c-again", {**_SHAPE, "seed": 2}, functools.partial(_pin, slow_to_cool=6, cooling_seconds=110))
