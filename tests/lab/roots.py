"""The read-only layers under every lab host: a bare Debian root, and sets of packages on top of it."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("GPUQUAL_LAB_CACHE", "/var/tmp/gpuqual-lab"))
RELEASES = {12: "bookworm", 13: "trixie"}
USER, UID = "tenant", 1500
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LC_ALL": "C"}

_BARE_ROOT = (
    "--mode=root",
    "--variant=apt",
    "--include=mount,openssh-server,python3,python3-apt,sudo,iproute2,procps,ca-certificates",
    "--dpkgopt=force-unsafe-io",
    "--dpkgopt=path-exclude=/usr/share/man/*",
    '--aptopt=Acquire::Languages "none"',
    f'--customize-hook=chroot "$1" useradd --create-home --uid {UID} --shell /bin/bash --password "*" {USER}',
    '--customize-hook=rm "$1"/etc/ssh/ssh_host_*',
)
# What a host needs in order to reach the package registries as this machine does.
_BORROWED = ("/etc/resolv.conf", "/etc/ssl/certs/ca-certificates.crt", "/usr/local/share/ca-certificates")


def layers(release, packages=()):
    """The layers of a host, topmost first."""
    root = cached(RELEASES[release], _BARE_ROOT, lambda draft: _bootstrap(release, draft))
    if not packages:
        return [root]
    packages = sorted(packages)
    extra = cached(f"{root.name}-with", packages, lambda draft: _install(root, packages, draft))
    return [extra, root]


def boot_command(folder, lower, command):
    """The command line that runs `command` as process 1 of a host whose disk is `folder/upper`."""
    for name in ("upper", "work", "root"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    namespaces = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
    script = Path(__file__).with_name("boot.sh")
    return [*namespaces, "bash", str(script), str(folder), ":".join(map(str, lower)), command]


def borrow_network_settings(disk):
    for source in filter(Path.exists, map(Path, _BORROWED)):
        target = disk / source.relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)
    (disk / "etc/pip.conf").write_text("[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n")


def cached(name, recipe, build):
    """Build a layer once for all checkouts and processes. `build(draft)` leaves it in `draft/upper`."""
    layer = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with layer.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not layer.exists():
            draft = layer.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            build(draft)
            (draft / "upper").rename(layer)
            shutil.rmtree(draft)
    return layer


def _bootstrap(release, draft):
    root = draft / "upper"
    # mmdebstrap mounts /dev and /sys in the root; a namespace of its own keeps them from outliving a killed build.
    run(["unshare", "--mount", "mmdebstrap", *_BARE_ROOT, RELEASES[release], str(root), *mirror()])
    (root / "etc/hostname").write_text("lab\n")
    no_services = root / "usr/sbin/policy-rc.d"
    no_services.write_text("#!/bin/sh\nexit 101\n")
    no_services.chmod(0o755)


def _install(root, packages, draft):
    borrow_network_settings(draft / "upper")
    install = f"DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {' '.join(packages)}"
    run(boot_command(draft, [root], f"apt-get update && {install} && apt-get clean"), env=ENVIRONMENT)


def mirror():
    """This machine's own Debian mirror; with none, mmdebstrap picks its default."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()[:1]


def run(argv, env=None):
    done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"could not build a layer of the lab:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
