"""Two QEMU guests joined by Soft-RoCE rails: real verbs and real perftest, with no RDMA hardware."""

import base64
import shutil
import subprocess
import time

from . import roots

RAILS = 2

_INIT = """\
#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
hostname "node$number"
mkdir -p /dev/pts /dev/shm /run/sshd /root/.ssh
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
modprobe -a crc32_generic rdma_rxe ib_uverbs
ip link set lo up
ip address add "10.77.1.$number/16" dev eth0
ip link set eth0 up
for rail in $(seq "$rails"); do
    ip address add "10.78.$rail.$number/24" dev "eth$rail"
    ip link set "eth$rail" mtu 4200 up
    rdma link add "$device$((rail - 1))" type rxe netdev "eth$rail"
done
echo "$key" | base64 -d >/root/.ssh/authorized_keys
ssh-keygen -q -t ed25519 -N "" -f /etc/ssh/ssh_host_ed25519_key
ulimit -l unlimited
exec /usr/sbin/sshd -D -o UsePAM=no -o KexAlgorithms=curve25519-sha256
"""
_DRIVERS = "virtio_pci virtio_blk virtio_net ext4 crc32c_generic"
_RECIPE = (
    "--mode=root",
    "--variant=apt",
    "--include=linux-image-amd64,kmod,mount,openssh-server,python3,iproute2,procps,perftest,ibverbs-providers",
    "--dpkgopt=force-unsafe-io",
    "--dpkgopt=force-confold",
    '--essential-hook=mkdir -p "$1"/etc/initramfs-tools/conf.d',
    '--essential-hook=echo MODULES=list >"$1"/etc/initramfs-tools/conf.d/lab',
    f'--essential-hook=printf "%s\\n" {_DRIVERS} >"$1"/etc/initramfs-tools/modules',
    '--customize-hook=rm "$1"/etc/ssh/ssh_host_*',
)


class Guest:
    """Its RDMA devices are `device` with 0 and 1 after it, on eth1 and eth2."""

    def __init__(self, lab, number, device):
        self.name, self.address, self.device = f"node{number}", f"10.77.1.{number}", device
        self.variables = {
            "ansible_host": self.address,
            "ansible_user": "root",
            "ansible_ssh_extra_args": "-o StrictHostKeyChecking=accept-new",
            "ansible_timeout": 120,
        }
        self._lab, self._console = lab, lab.folder / f"{self.name}.console"
        lab.switch.ip(f"tuntap add tap{number} mode tap", f"link set tap{number} master br0 up")
        argv = [*lab.enter, "setpriv", "--pdeathsig", "KILL", *self._qemu(number)]
        self._machine = subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True)

    def run(self, script, *, check=True):
        options = f"UserKnownHostsFile={self._lab.folder}/known_hosts StrictHostKeyChecking=accept-new LogLevel=ERROR"
        ssh = ["ssh", "-i", self._lab.key, *(f"-o{option}" for option in options.split()), f"root@{self.address}"]
        done = self._lab.run([*ssh, script], timeout=300)
        assert not (check and done.returncode), f"{self.name}: {script}\n{done.stdout}"
        return done

    def wait_for_sshd(self):
        deadline = time.monotonic() + 300
        while self.run("true", check=False).returncode:
            assert self._machine.poll() is None, self._console.read_text()
            assert time.monotonic() < deadline, self._console.read_text()
            time.sleep(1)

    def close(self):
        self._machine.kill()
        self._machine.wait()

    def _qemu(self, number):
        image = _image()
        key = base64.b64encode(self._lab.key.with_suffix(".pub").read_bytes()).decode()
        boot = "root=/dev/vda rw init=/lab-init console=ttyS0 quiet net.ifnames=0 mitigations=off panic=-1"
        cables = [f"tap,ifname=tap{number},script=no,downscript=no"]
        cables += [
            f"socket,udp=127.0.0.1:{7000 + 10 * rail + 3 - number},localaddr=127.0.0.1:{7000 + 10 * rail + number}"
            for rail in range(RAILS)
        ]
        # KVM is of no use on a machine that is itself a guest: it opens, and then hangs.
        argv = ["qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-m", "768", "-nodefaults", "-no-reboot"]
        argv += ["-display", "none", "-serial", f"file:{self._console}"]
        argv += ["-kernel", image / "vmlinuz", "-initrd", image / "initrd.img"]
        argv += ["-append", f"{boot} number={number} rails={RAILS} device={self.device} key={key}"]
        argv += ["-drive", f"file={image}/disk,format=raw,if=virtio,snapshot=on"]
        for slot, cable in enumerate(cables):
            argv += ["-netdev", f"{cable},id=net{slot}"]
            argv += ["-device", f"virtio-net-pci,netdev=net{slot},mac=52:54:00:00:0{slot}:0{number},romfile="]
        return argv


def start(lab):
    """Add two guests to a lab that has a network. Their devices' names differ, as they can between rented hosts."""
    guests = [Guest(lab, 1, "rxe"), Guest(lab, 2, "roce")]
    lab.all += guests
    for guest in guests:
        guest.wait_for_sshd()
    return guests


def _image():
    return roots.cached("guest", (_RECIPE, _INIT), _build)


def _build(draft):
    root, image = draft / "root", draft / "upper"
    roots.run(["unshare", "--mount", "mmdebstrap", *_RECIPE, roots.RELEASES[12], str(root), *roots.mirror()])
    (root / "lab-init").write_text(_INIT)
    (root / "lab-init").chmod(0o755)
    image.mkdir()
    for name in ("vmlinuz", "initrd.img"):
        shutil.copyfile(next(root.glob(f"boot/{name}-*")), image / name)
    roots.run(["mke2fs", "-q", "-t", "ext4", "-d", str(root), str(image / "disk"), "1200M"])
