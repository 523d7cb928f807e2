<?xml version="1.0"?>
<!DOCTYPE resource-agent SYSTEM "ra-api-1.dtd">
<resource-agent name="ovndb-servers" version="40a710f">
  <version>1.0</version>
  <longdesc lang="en">Runs OVN&#39;s Northbound and Southbound databases as a promotable clone with notify=true, and refuses to promote a copy that is empty, foreign, stale or damaged.</longdesc>
  <shortdesc lang="en">OVN&#39;s databases, active/backup, with a guard on promotion</shortdesc>
  <parameters>
    <parameter name="master_ip">
      <longdesc lang="en">Address at which clients reach the master. Required, unless mode is raft. A VIP that is colocated with the promoted role, or a load balancer&#39;s. IPv4, or IPv6 with or without brackets.</longdesc>
      <shortdesc lang="en">Address at which clients reach the master</shortdesc>
      <content type="string"></content>
    </parameter>
    <parameter name="ovn_ctl">
      <longdesc lang="en">Path of ovn-ctl. It locates OVN&#39;s directories and starts northd. If the default is absent, /usr/share/openvswitch/scripts/ovn-ctl is used.</longdesc>
      <shortdesc lang="en">Path of ovn-ctl</shortdesc>
      <content type="string" default="/usr/share/ovn/scripts/ovn-ctl"></content>
    </parameter>
    <parameter name="manage_northd">
      <longdesc lang="en">Run ovn-northd on the master.</longdesc>
      <shortdesc lang="en">Run ovn-northd on the master</shortdesc>
      <content type="boolean" default="no"></content>
    </parameter>
    <parameter name="listen_on_master_ip_only">
      <longdesc lang="en">Accept clients at master_ip alone. Set it to no behind a load balancer; the master then listens on every address.</longdesc>
      <shortdesc lang="en">Accept clients at master_ip alone</shortdesc>
      <content type="boolean" default="yes"></content>
    </parameter>
    <parameter name="inactive_probe_interval">
      <longdesc lang="en">Milliseconds of silence before the master probes a client. 0 turns probes off. It goes into the Connection row when that is created, and later changes to the row are left alone.</longdesc>
      <shortdesc lang="en">Milliseconds of silence before the master probes a client</shortdesc>
      <content type="integer" default="5000"></content>
    </parameter>
    <parameter name="inactive_probe_interval_to_master">
      <longdesc lang="en">Milliseconds of silence before a follower probes the master. 0 turns probes off. OVS before 2.13 always uses 5000.</longdesc>
      <shortdesc lang="en">Milliseconds of silence before a follower probes the master</shortdesc>
      <content type="integer" default="60000"></content>
    </parameter>
    <parameter name="nb_master_port">
      <longdesc lang="en">Port of NB on the master.</longdesc>
      <shortdesc lang="en">Port of NB on the master</shortdesc>
      <content type="integer" default="6641"></content>
    </parameter>
    <parameter name="nb_master_protocol">
      <longdesc lang="en">Protocol of NB, tcp or ssl.</longdesc>
      <shortdesc lang="en">Protocol of NB, tcp or ssl</shortdesc>
      <content type="string" default="tcp"></content>
    </parameter>
    <parameter name="ovn_nb_db_privkey">
      <longdesc lang="en">Private key of NB, for ssl.</longdesc>
      <shortdesc lang="en">Private key of NB, for ssl</shortdesc>
      <content type="string" default="/etc/openvswitch/ovnnb-privkey.pem"></content>
    </parameter>
    <parameter name="ovn_nb_db_cert">
      <longdesc lang="en">Certificate of NB, for ssl.</longdesc>
      <shortdesc lang="en">Certificate of NB, for ssl</shortdesc>
      <content type="string" default="/etc/openvswitch/ovnnb-cert.pem"></content>
    </parameter>
    <parameter name="ovn_nb_db_cacert">
      <longdesc lang="en">CA certificate of NB, for ssl.</longdesc>
      <shortdesc lang="en">CA certificate of NB, for ssl</shortdesc>
      <content type="string" default="/etc/openvswitch/cacert.pem"></content>
    </parameter>
    <parameter name="sb_master_port">
      <longdesc lang="en">Port of SB on the master.</longdesc>
      <shortdesc lang="en">Port of SB on the master</shortdesc>
      <content type="integer" default="6642"></content>
    </parameter>
    <parameter name="sb_master_protocol">
      <longdesc lang="en">Protocol of SB, tcp or ssl.</longdesc>
      <shortdesc lang="en">Protocol of SB, tcp or ssl</shortdesc>
      <content type="string" default="tcp"></content>
    </parameter>
    <parameter name="ovn_sb_db_privkey">
      <longdesc lang="en">Private key of SB, for ssl.</longdesc>
      <shortdesc lang="en">Private key of SB, for ssl</shortdesc>
      <content type="string" default="/etc/openvswitch/ovnsb-privkey.pem"></content>
    </parameter>
    <parameter name="ovn_sb_db_cert">
      <longdesc lang="en">Certificate of SB, for ssl.</longdesc>
      <shortdesc lang="en">Certificate of SB, for ssl</shortdesc>
      <content type="string" default="/etc/openvswitch/ovnsb-cert.pem"></content>
    </parameter>
    <parameter name="ovn_sb_db_cacert">
      <longdesc lang="en">CA certificate of SB, for ssl.</longdesc>
      <shortdesc lang="en">CA certificate of SB, for ssl</shortdesc>
      <content type="string" default="/etc/openvswitch/cacert.pem"></content>
    </parameter>
    <parameter name="mode">
      <longdesc lang="en">How the databases replicate, active-backup or raft. raft needs a plain clone and no VIP. Clients are given every node&#39;s address, at the master ports.</longdesc>
      <shortdesc lang="en">How the databases replicate, active-backup or raft</shortdesc>
      <content type="string" default="active-backup"></content>
    </parameter>
    <parameter name="raft_peers">
      <longdesc lang="en">Addresses or names of the members, in mode raft. Unset, they are the names of the nodes that may run the resource, which needs no change when a node is replaced.</longdesc>
      <shortdesc lang="en">Addresses or names of the members, in mode raft</shortdesc>
      <content type="string"></content>
    </parameter>
    <parameter name="nb_raft_port">
      <longdesc lang="en">Port at which the members of NB talk, in mode raft.</longdesc>
      <shortdesc lang="en">Port at which the members of NB talk, in mode raft</shortdesc>
      <content type="integer" default="6643"></content>
    </parameter>
    <parameter name="sb_raft_port">
      <longdesc lang="en">Port at which the members of SB talk, in mode raft.</longdesc>
      <shortdesc lang="en">Port at which the members of SB talk, in mode raft</shortdesc>
      <content type="integer" default="6644"></content>
    </parameter>
    <parameter name="raft_election_timer">
      <longdesc lang="en">Election timer of a new Raft cluster, in milliseconds.</longdesc>
      <shortdesc lang="en">Election timer of a new Raft cluster, in milliseconds</shortdesc>
      <content type="integer" default="5000"></content>
    </parameter>
    <parameter name="replication_address">
      <longdesc lang="en">Which of the master&#39;s addresses followers replicate from. auto is its own address on the way to master_ip, a network such as 172.17.1.0/24 is its address there, and master_ip is the VIP.</longdesc>
      <shortdesc lang="en">Which of the master&#39;s addresses followers replicate from</shortdesc>
      <content type="string" default="auto"></content>
    </parameter>
    <parameter name="standby_northd">
      <longdesc lang="en">Keep a paused ovn-northd on each follower. After a failover it has both databases in memory already. It needs manage_northd, and OVN 21.06.</longdesc>
      <shortdesc lang="en">Keep a paused ovn-northd on each follower</shortdesc>
      <content type="boolean" default="no"></content>
    </parameter>
    <parameter name="peer_wait">
      <longdesc lang="en">How long a copy waits for absent nodes, or for a better copy to be promoted.</longdesc>
      <shortdesc lang="en">How long a copy waits for absent nodes, or for a better copy to be promoted</shortdesc>
      <content type="string" default="60s"></content>
    </parameter>
    <parameter name="snapshot_dir">
      <longdesc lang="en">Directory for snapshots. Unset, it is ovndb-snapshots beside the databases, or on another mount if that one would go with the container.</longdesc>
      <shortdesc lang="en">Directory for snapshots</shortdesc>
      <content type="string"></content>
    </parameter>
    <parameter name="snapshot_interval">
      <longdesc lang="en">Time between snapshots of a copy that changes. 0 leaves only those at stop and before a copy is replaced.</longdesc>
      <shortdesc lang="en">Time between snapshots of a copy that changes</shortdesc>
      <content type="string" default="1h"></content>
    </parameter>
    <parameter name="snapshot_max_count">
      <longdesc lang="en">Number of snapshots to keep on each node.</longdesc>
      <shortdesc lang="en">Number of snapshots to keep on each node</shortdesc>
      <content type="integer" default="24"></content>
    </parameter>
    <parameter name="snapshot_max_mb">
      <longdesc lang="en">Megabytes of snapshots to keep on each node.</longdesc>
      <shortdesc lang="en">Megabytes of snapshots to keep on each node</shortdesc>
      <content type="integer" default="1024"></content>
    </parameter>
    <parameter name="journal_days">
      <longdesc lang="en">Days of changes to keep in each node&#39;s journal. 0 records none. The journal is kept among the snapshots.</longdesc>
      <shortdesc lang="en">Days of changes to keep in each node&#39;s journal</shortdesc>
      <content type="integer" default="7"></content>
    </parameter>
    <parameter name="journal_max_mb">
      <longdesc lang="en">Megabytes of journal to keep of each database, on each node.</longdesc>
      <shortdesc lang="en">Megabytes of journal to keep of each database, on each node</shortdesc>
      <content type="integer" default="1024"></content>
    </parameter>
  </parameters>
  <actions>
    <action name="start" timeout="200s"></action>
    <action name="stop" timeout="60s"></action>
    <action name="promote" timeout="50s"></action>
    <action name="demote" timeout="50s"></action>
    <action name="notify" timeout="20s"></action>
    <action name="monitor" timeout="20s" interval="10s" depth="0" role="Master"></action>
    <action name="monitor" timeout="20s" interval="30s" depth="0" role="Slave"></action>
    <action name="validate-all" timeout="20s"></action>
    <action name="meta-data" timeout="5s"></action>
  </actions>
</resource-agent>
