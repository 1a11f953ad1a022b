#!/bin/bash
# Process 1 of a lab host, in new mount, UTS, IPC and PID namespaces, so that all it mounts vanishes with it.
# usage: boot.sh FOLDER LOWER_LAYERS COMMAND
# FOLDER holds upper/ (the host's disk; all of it, if there are no layers), work/, root/ and fstab (extra mounts).
set -eu
cd "$1"

if [ -n "$2" ]; then
    mount -t overlay overlay -o "lowerdir=$2,upperdir=upper,workdir=work" root
else
    mount --bind upper root
fi
mount -t proc proc root/proc
# The kernel is the machine's own, so a host may not tune it.
mount --bind -o ro root/proc/sys root/proc/sys
mount -t sysfs -o ro sysfs root/sys
mount -t tmpfs -o mode=755 tmpfs root/run
mount -t tmpfs -o mode=755,size=1m tmpfs root/dev
cp -a /dev/{null,zero,full,random,urandom,tty} root/dev/
ln -s /proc/self/fd pts/ptmx root/dev/
mkdir root/dev/{pts,shm} root/run/{sshd,lock} root/run/machine
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts root/dev/pts
mount -t tmpfs tmpfs root/dev/shm
[ ! -s fstab ] || mount --all --fstab fstab

cd root
pivot_root . run/machine
cd /
hash -r
umount --lazy /run/machine
read -r name </etc/hostname
hostname "$name"
eval "$3"
