# The end of boot.sh, on a node that runs systemd. The host's units are hidden, since
# some would clean the /tmp that the node shares with it, or set the kernel's parameters.
mkdir -p "$disk/units" /etc/systemd/system-generators /var/log/journal
mount --bind "$disk/units" /etc/systemd/system
for wants in /usr/lib/systemd/system/*.target.wants /usr/local/lib/systemd/system/*.target.wants; do
    [ ! -d "$wants" ] || mount -t tmpfs tmpfs "$wants"
done
ln -s ../systemd-journald.service ../systemd-journal-flush.service /usr/lib/systemd/system/sysinit.target.wants/
if [ ! -e "$disk/has-booted" ]; then
    for generator in /usr/lib/systemd/system-generators/*; do
        case $generator in
        */ovndb-*) ;;
        *) ln -sf /dev/null "/etc/systemd/system-generators/${generator##*/}" ;;
        esac
    done
    tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
    # A host that is a container forbids packages to start their services.
    rm -f /usr/sbin/policy-rc.d
    touch "$disk/has-booted"
fi

# At a shutdown outside a container, systemd would make the host's filesystems read-only.
mkdir /run/host
echo lab >/run/host/container-manager

# It gets no disk, no console and no kernel log of the host's.
mkdir /run/dev
mount -t tmpfs -o mode=755 tmpfs /run/dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /run/dev/
mkdir /run/dev/pts /run/dev/shm
ln -s pts/ptmx /run/dev/ptmx
ln -s /proc/self/fd /run/dev/fd
mount --move /run/dev /dev
mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount --bind -o ro /proc/sys /proc/sys
mount -o remount,bind,ro /sys

# It sees only a new cgroup, under the test's own.
unshare --cgroup mount -t cgroup2 cgroup2 /sys/fs/cgroup
cgroup=/sys/fs/cgroup/{{.CgroupName}}
mkdir -p "$cgroup"
echo $$ >"$(mktemp -d "$cgroup/$name.XXXXXX")/cgroup.procs"
umount /sys/fs/cgroup
# As on a real host, a later mount reaches the units that have a namespace of their own.
mount --make-rshared /

{{if not .Bare}}(corosync && exec pacemakerd) </dev/null &{{end}}
# That signal has systemd power off at once.
exec 3<&0
(cat <&3 && kill -s RTMIN+14 1) &
exec unshare --cgroup env container=lab sh -ec 'mount -t cgroup2 cgroup2 /sys/fs/cgroup
    touch /run/booted
    exec /usr/lib/systemd/systemd --unit=multi-user.target' </dev/null 3<&-
