"""A lab host that has only NVIDIA's driver, and perftest's real source to build on it."""

import re
import shutil

# The mounts are this host's alone, so the machine's own /sys is not touched.
_ADD_GPUS_AND_AN_ADAPTER = r"""
printf '#!/bin/sh\necho 580.95.05, 9.0\n' >/usr/bin/nvidia-smi
printf '#!/bin/sh\n' >/usr/sbin/modprobe
chmod +x /usr/bin/nvidia-smi /usr/sbin/modprobe
mount -t tmpfs tmpfs /sys/class; mkdir -p /sys/class/infiniband/mlx5_0
"""
# Debian 13 has perftest 25.01, which makes a CUDA context with a call that CUDA 13 has changed.
_FETCH = r"""
set -e
sed -i 's/ main$/ main non-free/; p; s/^deb /deb-src /' /etc/apt/sources.list
apt-get update
apt-get download libcuda1
dpkg --extract libcuda1_*.deb driver
cp "$(find driver -type f -name 'libcuda.so.*')" /libcuda.so.1
apt-get source perftest
cd perftest-*/
sed -i 's/cuCtxCreate(\(.*\), CU_CTX_MAP_HOST,/cuDevicePrimaryCtxRetain(\1,/' src/cuda_memory.c
./autogen.sh
tar --create --gzip --file /perftest.tar.gz --directory .. "${PWD##*/}"
"""


def bare_host(lab):
    """Start a host with made-up GPUs and an RDMA adapter, in a fleet of two."""
    host, absent = lab.hosts(2, machine=True)
    absent.kill()  # it makes the fleet one of two hosts, at no cost
    host.run(_ADD_GPUS_AND_AN_ADAPTER)
    return host


def every_role_succeeded(host, output):
    """Read this host's recap. The exit status cannot tell, because the fleet's other host is unreachable."""
    return bool(re.search(rf"^{host.name} .* unreachable=0 +failed=0 .* rescued=0", output, re.MULTILINE))


def add_libcuda_and_perftest_source(lab, host):
    """Give the host Debian's copies of both, and return the variables that make the role build that source."""
    fetcher = lab.host(release=13, packages=["autoconf", "automake", "dpkg-dev", "libtool", "make"])
    fetcher.run(_FETCH)
    shutil.copy(fetcher.path("/perftest.tar.gz"), host.path("/srv"))
    shutil.copy(fetcher.path("/libcuda.so.1"), host.path("/srv"))
    fetcher.kill()
    host.run("mv /srv/libcuda.so.1 /usr/lib/$(uname -m)-linux-gnu")
    return {"perftest_cuda": "always", "perftest_source": "/srv/perftest.tar.gz", "perftest_sha256": ""}
