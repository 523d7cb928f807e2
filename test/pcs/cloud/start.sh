#!/bin/sh
# Starts Open vSwitch, ovn-controller and MariaDB on the cloud's machine, and creates Neutron's tables.
# Arguments: the remotes of NB, those of SB, and the machine's own address.
set -eu
nb=$1 sb=$2 own=$3
daemon() { setsid --fork "$@" </dev/null >"/var/log/$1.out" 2>&1; }

mkdir -p /run/openvswitch /run/ovn
ovsdb-tool create /run/openvswitch/conf.db
daemon ovsdb-server /run/openvswitch/conf.db --remote=punix:/run/openvswitch/db.sock --pidfile
ovs-vsctl --retry --timeout=60 --no-wait init -- set Open_vSwitch . \
    external_ids:system-id=compute external_ids:hostname=compute "external_ids:ovn-remote=\"$sb\"" \
    external_ids:ovn-encap-type=geneve "external_ids:ovn-encap-ip=$own" external_ids:ovn-bridge-datapath-type=netdev
# The userspace datapath needs no kernel module.
# The userspace datapath of OVS 3.1.0 can fail an assertion in conntrack when a floating IP comes and goes under traffic.
# The monitor then starts it again, as under ovs-ctl.
daemon ovs-vswitchd --disable-system --pidfile --monitor
daemon ovn-controller --pidfile

install -d -o mysql /run/mysqld
daemon mariadbd --user=mysql "--bind-address=$own" --skip-name-resolve --innodb-flush-method=nosync
mariadb-admin --wait=30 --silent ping
mariadb -e 'CREATE DATABASE neutron; CREATE DATABASE blank'
# With its default probe of 60 s, Neutron takes two minutes to leave a server that has lost its power.
printf '[ovn]\novn_nb_connection = %s\novn_sb_connection = %s\novsdb_probe_interval = 5000\n' "$nb" "$sb" >>/etc/neutron/cloud.conf
neutron-db-manage --config-file /etc/neutron/cloud.conf upgrade heads
# This is the database of a Neutron that was installed afresh.
mariadb-dump neutron | mariadb blank
sed 's,@/neutron?,@/blank?,' /etc/neutron/cloud.conf >/etc/neutron/blank.conf
