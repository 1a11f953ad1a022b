"""The matmul and the reference step as anyone would write them, sharing no code with the product. Prints TFLOPS."""

import json
import statistics
import time

import torch

WIDTH, LAYERS = 8192, 16
BF16 = {"device": "cuda", "dtype": torch.bfloat16}


def tflops(work, operations, *, calls, rest=0.0):
    def trial():
        time.sleep(rest)
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(calls):
            work()
        torch.cuda.synchronize()
        return operations * calls / (time.perf_counter() - began) / 1e12

    return statistics.median([trial() for _ in range(6)][1:])


def matmul():
    left, right = torch.randn(2048, 13312, **BF16), torch.randn(2048, 13312, **BF16)
    return tflops(lambda: left @ right.T, 2 * 2048 * 2048 * 13312, calls=100, rest=0.1)


def training():
    layers = [torch.nn.Linear(WIDTH, WIDTH, bias=False, **BF16) for _ in range(LAYERS)]
    for layer in layers:
        torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    model = torch.nn.Sequential(*(part for layer in layers for part in (layer, torch.nn.ReLU())))
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-6, fused=True)

    def step():
        model(torch.randn(WIDTH, WIDTH, requires_grad=True, **BF16)).square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()

    return tflops(step, 6 * LAYERS * WIDTH**3, calls=12)


if __name__ == "__main__":
    print(json.dumps({"matmul": matmul(), "step": training()}))
