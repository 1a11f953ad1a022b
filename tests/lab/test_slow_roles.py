"""Installations that take minutes and gigabytes."""

import pytest

from tests.lab import USER
from tests.lab.bare_host import add_libcuda_and_perftest_source
from tests.lab.provisioning import STAND_INS, changes, run_roles
from tests.support.mirror import Mirror

pytestmark = pytest.mark.slow


def test_the_driver_role_builds_debians_dkms_module(lab):
    host = lab.host(machine=True)
    headers = f"linux-headers-{host.run('dpkg --print-architecture').stdout.strip()}"  # the kernel is not Debian's
    options = {"nvidia_driver_force": True, "nvidia_driver_source": "distribution", "nvidia_driver_headers": headers}

    assert changes(run_roles(lab, "nvidia_driver", **options)) == 3

    assert host.run("modinfo -F version /lib/modules/*/updates/dkms/nvidia-current.ko*").stdout.startswith("535.")
    assert host.run("nvidia-smi", check=False).returncode == 9  # it runs, and there is no GPU
    assert changes(run_roles(lab, "nvidia_driver", **options)) == 0


def test_the_pytorch_role_installs_a_real_pytorch_without_root_or_pip(lab):
    host = lab.host(user=USER)

    assert changes(run_roles(lab, "pytorch")) == 1

    program = "import torch; print(torch.version.cuda, (torch.ones(2, 2) @ torch.ones(2, 2)).sum().item())"
    assert host.run(f"~/.local/share/gpuqual/pytorch/bin/python3 -c '{program}'", user=USER).stdout == "13.0 8.0\n"
    assert changes(run_roles(lab, "pytorch")) == 0


@pytest.mark.parametrize("user", ["root", USER])
def test_perftest_is_built_with_cuda(lab, user):
    host = lab.host(user=user)
    with Mirror() as mirror:
        url, sha256 = mirror.offer("/perftest.tar.gz", STAND_INS / "perftest")
        options = {"perftest_cuda": "always", "perftest_source": url, "perftest_sha256": sha256}

        assert changes(run_roles(lab, "perftest", gpuqual_prefix="~/tools", **options)) > 0
        assert changes(run_roles(lab, "perftest", gpuqual_prefix="~/tools", **options)) == 0

    assert host.run("~/tools/perftest_cuda/bin/ib_write_bw", user=user).stdout.startswith("Version: 13000\n")


@pytest.mark.parametrize("user", ["root", USER])
def test_perftests_real_source_gets_cuda_and_dma_buf_from_a_driver_with_no_link_for_the_linker(lab, user):
    host = lab.host(user=user)
    options = add_libcuda_and_perftest_source(lab, host)

    assert changes(run_roles(lab, "perftest", hosts=[host], gpuqual_prefix="~/tools", **options)) > 0

    usage = host.run("~/tools/perftest_cuda/bin/ib_write_bw --help", user=user, check=False).stdout
    assert "--use_cuda=" in usage
    assert "--use_cuda_dmabuf" in usage
