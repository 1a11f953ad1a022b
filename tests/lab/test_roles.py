"""The roles install for real on bare hosts. The scenarios are in extensions/molecule."""

from pathlib import Path

import pytest

from tests.lab import USER
from tests.lab.provisioning import STAND_INS
from tests.support.mirror import Mirror

pytestmark = [pytest.mark.lab, pytest.mark.molecule]
CHECKOUT = Path(__file__).parents[2]
HOSTS = {
    "root": {"count": 1},
    "unprivileged": {"count": 2, "user": USER, "shared": [f"/home/{USER}"]},
}


@pytest.mark.parametrize(
    ("scenario", "release"),
    [
        ("unprivileged", 12),
        pytest.param("root", 12, marks=pytest.mark.slow),
        pytest.param("unprivileged", 13, marks=pytest.mark.slow),
        pytest.param("root", 13, marks=pytest.mark.slow),
    ],
)
def test_molecule(lab, scenario, release):
    lab.hosts(release=release, **HOSTS[scenario])
    with Mirror() as mirror:
        url, sha256 = mirror.offer("/nccl-tests.tar.gz", STAND_INS / "nccl-tests")
        inventory = lab.inventory(
            nccl_tests_source=url, nccl_tests_sha256=sha256, nccl_tests_architectures=[90], ansible_pipelining=True
        )
        command = ["molecule", "--base-config", "extensions/molecule/config.yml", "test", "--scenario-name", scenario]
        env = {"GPUQUAL_LAB_INVENTORY": str(inventory), "MOLECULE_EPHEMERAL_DIRECTORY": str(lab.folder / "molecule")}

        molecule = lab.run(command, env=env, cwd=CHECKOUT, timeout=1800)

    assert molecule.returncode == 0, molecule.stdout[-6000:]
    assert mirror.requests == ["/nccl-tests.tar.gz"], "hosts that share a prefix build once, and a second run never"
