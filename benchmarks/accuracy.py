"""Is each simulated fault caught and blamed on its own part, and is every healthy fleet accepted?"""

from __future__ import annotations

import argparse
import dataclasses
import random
import sys
from concurrent.futures import ProcessPoolExecutor

from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator import fleet
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.fleet import Spec
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.model import Fault

from .fleets import mistakes, qualified

KINDS = {
    "H100": Spec(),
    "H200": Spec(gpu="h200"),
    "A100": Spec(gpu="a100", port_rate=200),
    "B200": Spec(gpu="b200"),
    "PCIe only": Spec(gpu="l40s", gpus=4, fabric="none"),
    "container": Spec(container=True),
    "RoCE": Spec(fabric="roce"),
    "EFA": Spec(fabric="efa"),
}


def alone(fault: Fault, seed: int = 0) -> Spec:
    return _planted([fault], nodes=4, dice=random.Random(f"{fault.name}/{seed}"))


def three(seed: int) -> Spec:
    """On three different hosts. A fault of the whole fleet has no host of its own, and is tried alone only."""
    dice = random.Random(seed)
    faults = dice.sample([fault for fault in fleet.faults().values() if fault.on != "fleet"], 3)
    return _planted(faults, nodes=dice.randint(7, 9), dice=dice)


def healthy(seed: int) -> Spec:
    kind = list(KINDS.values())[seed % len(KINDS)]
    return dataclasses.replace(kind, seed=seed, nodes=random.Random(seed).choice([1, 2, 3, 4, 5, 8]))


def _planted(faults: list[Fault], *, nodes: int, dice: random.Random) -> Spec:
    def place(fault: Fault, host: int) -> str:
        part = {"gpu": f"/gpu{dice.randrange(8)}", "port": f"/mlx5_{dice.randrange(8)}"}.get(fault.on, "")
        return "fleet" if fault.on == "fleet" else f"node{host}{part}"

    first = 2 if any(fault.name == "same-machine" for fault in faults) else 1  # that fault takes node1 as its twin
    hosts = dice.sample(range(first, nodes + 1), len(faults))
    planted = [f"{fault.name}:{place(fault, host)}" for fault, host in zip(faults, hosts, strict=True)]
    return Spec(nodes=nodes, seed=dice.randrange(10**6), faults=planted)


def trial(spec: Spec) -> list[str]:
    """A healthy fleet must also be accepted with no SLA."""
    with_sla = [True] if spec.faults else [True, False]
    return [mistake for given in with_sla for mistake in mistakes(spec, qualified(spec, with_sla=given))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", type=int, default=3, help="places for each fault")
    parser.add_argument("--threes", type=int, default=200)
    parser.add_argument("--healthy", type=int, default=200)
    asked = parser.parse_args()
    trials = {
        "single faults": [alone(fault, seed) for fault in fleet.faults().values() for seed in range(asked.alone)],
        "sets of three faults": [three(seed) for seed in range(asked.threes)],
        "healthy fleets": [healthy(seed) for seed in range(asked.healthy)],
    }
    all_right = True
    with ProcessPoolExecutor() as pool:
        for title, specs in trials.items():
            right = 0
            for spec, wrong in zip(specs, pool.map(trial, specs), strict=True):
                right += not wrong
                if wrong:
                    print(spec, *wrong[:5], sep="\n    ", flush=True)
            print(f"{right} of {len(specs)} {title} were judged rightly", flush=True)
            all_right &= right == len(specs)
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
