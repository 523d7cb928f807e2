#!/bin/sh
# PID 1 of the cloud's machine. Arguments: its root filesystem, which is left unchanged, and its disk.
# Like a node, it lives until its standard input closes.
set -eu
rootfs=$1 disk=$2

mount --make-rprivate /
hostname compute
cd "$disk"
mkdir work root
mount -t overlay overlay -o "lowerdir=$rootfs,upperdir=$disk/files,workdir=$disk/work" root
read -r _cable_is_in
mount -t proc proc root/proc
mount -t sysfs sysfs root/sys
mount -t tmpfs -o mode=755 tmpfs root/run
mount --rbind /dev root/dev
pivot_root root root/mnt
cd /
touch /run/cloud-booted
exec tini -- cat
