#!/bin/sh
# PID 1 of a lab node. Arguments: its name, its disk, and the power switch's directory.
# The node lives until its standard input closes, so it cannot outlast the test.
set -eu
name=$1 disk=$2 power=$3

read -r _cable_is_in
mount --make-rprivate /
mount -t proc proc /proc
# A Pacemaker that panics writes here, which would reboot the host.
[ ! -e /proc/sysrq-trigger ] || mount --bind /dev/null /proc/sysrq-trigger
hostname "$name"
for top in usr etc; do
    mount -t overlay overlay -o "lowerdir=/$top,upperdir=$disk/$top,workdir=$disk/work/$top" "/$top"
done
mount -t sysfs sysfs /sys
for volatile in /run /dev/shm /sys/fs/cgroup; do
    mount -t tmpfs -o mode=755 tmpfs "$volatile"
done
chmod 1777 /dev/shm
mkdir -p /run/power /run/lock /run/resource-agents
install -d -o hacluster -g haclient -m 750 /run/crm /run/pacemaker
mount --bind "$power" /run/power
mount --bind "$disk/var/log" /var/log
mount --bind "$disk/var/lib" /var/lib
touch /run/booted

export PCMK_logfacility=none PCMK_logfile=/var/log/pacemaker/pacemaker.log
exec tini -- sh -c '{{if not .Bare}}(corosync && exec pacemakerd) </dev/null & {{end}}exec cat'
