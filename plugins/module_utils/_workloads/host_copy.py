"""Pinned copies between the host and one GPU through PyTorch: a second opinion on the transfer workload's."""

from __future__ import annotations

import contextlib
import functools

import torch

from .protocol import emit, settings
from .torch_device import Device, locate
from .transfer import near

_COPIES_PER_TRIAL = 8


def main() -> None:
    given = settings()
    device = Device(given["device"])
    device.preflight()
    with near(locate(given["device"])[1]) if device.is_gpu else contextlib.nullcontext():
        on_host = torch.zeros(given["bytes"], dtype=torch.uint8, pin_memory=device.is_gpu)
    on_gpu = torch.zeros_like(on_host, device=device.place)
    for path, target, source in (("to_gpu", on_gpu, on_host), ("from_gpu", on_host, on_gpu)):
        copy = functools.partial(target.copy_, source, non_blocking=True)
        device.warm_up(copy, trial_seconds=0)
        emit("copy", path=path, bytes=given["bytes"], seconds=device.trials(copy, _COPIES_PER_TRIAL))
    emit("done")


if __name__ == "__main__":
    main()
