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
docker='{{.DockerLayer}}'
mount -t overlay overlay -o "lowerdir=${docker:+$docker:}/usr,upperdir=$disk/usr,workdir=$disk/work/usr" /usr
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$disk/etc,workdir=$disk/work/etc" /etc
mount -t sysfs sysfs /sys
for volatile in /run /dev/shm /sys/fs/cgroup; do
    mount -t tmpfs -o mode=755 tmpfs "$volatile"
done
chmod 1777 /dev/shm
mkdir -p /run/power /run/lock /run/resource-agents /run/docker-client
# podman reads DOCKER_CONFIG too, and starts no container if that has no file.
echo "{}" >/run/docker-client/config.json
install -d -o hacluster -g haclient -m 750 /run/crm /run/pacemaker
mount --bind "$power" /run/power
mount --bind "$disk/var/log" /var/log
mount --bind "$disk/var/lib" /var/lib
if [ -n "$docker" ]; then
    # Docker insists on seeing cgroups. They are the host's, so it may not change them.
    unshare --cgroup mount -t cgroup2 -o ro cgroup2 /sys/fs/cgroup
    containerd </dev/null >>/var/log/containerd.log 2>&1 &
    dockerd </dev/null >>/var/log/dockerd.log 2>&1 &
    until docker version >/dev/null 2>&1; do
        kill -0 $!
        sleep 0.2
    done
fi

export PCMK_logfacility=none PCMK_logfile=/var/log/pacemaker/pacemaker.log
{{if .LogsMonitors}}export PCMK_trace_functions=log_finished,recurring_action_timer{{end}}
{{if .Systemd}}. "$disk/systemd.sh"{{end}}
touch /run/booted
exec tini -- sh -c '{{if not .Bare}}(corosync && exec pacemakerd) </dev/null & {{end}}exec cat'
