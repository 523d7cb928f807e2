package parameters

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

type parameter = ocf.Parameter[Config]

// All is the table from which parsing, meta-data and the reference page
// follow. A new one needs a default that works: adding a parameter to a
// resource restarts every replica.
var All = slices.Concat([]parameter{
	{
		Name: "master_ip", Type: "string",
		Summary: "Address at which clients reach the master",
		Details: "Required, unless mode is raft. A VIP that is colocated with the promoted role, or a load balancer's. " +
			"IPv4, or IPv6 with or without brackets.",
		Set: setter(parseAddress, func(c *Config) *netip.Addr { return &c.Network.MasterIP }),
	},
	{
		Name: "ovn_ctl", Type: "string", Default: ovn.DefaultCtl,
		Summary: "Path of ovn-ctl",
		Details: "It locates OVN's directories and starts northd. " +
			"If the default is absent, /usr/share/openvswitch/scripts/ovn-ctl is used.",
		Set: setter(parsePath, func(c *Config) *string { return &c.Ctl }),
	},
	{
		Name: "manage_northd", Type: "boolean", Default: "no",
		Summary: "Run ovn-northd on the master",
		Set:     setter(ocf.ParseBool, func(c *Config) *bool { return &c.ManageNorthd }),
	},
	{
		Name: "listen_on_master_ip_only", Type: "boolean", Default: "yes",
		Summary: "Accept clients at master_ip alone",
		Details: "Set it to no behind a load balancer; the master then listens on every address.",
		Set:     setter(ocf.ParseBool, func(c *Config) *bool { return &c.Network.MasterIPOnly }),
	},
	{
		Name: "inactive_probe_interval", Type: "integer", Default: "60000",
		Summary: "Milliseconds of silence before the master probes a client",
		Details: "0 turns probes off. It goes into the Connection row when that is created, and later changes to the row are left alone.",
		Set:     setter(integerIn(0, math.MaxInt32), func(c *Config) *int { return &c.Network.ClientProbe }),
	},
	{
		Name: "inactive_probe_interval_to_master", Type: "integer", Default: "60000",
		Summary: "Milliseconds of silence before a follower probes the master",
		Details: "0 turns probes off. OVS before 2.13 always uses 5000.",
		Set:     setter(integerIn(0, math.MaxInt32), func(c *Config) *int { return &c.Network.FollowerProbe }),
	},
}, endpointParameters(ovn.NB), endpointParameters(ovn.SB), []parameter{
	{
		// The parameters of Raft come after it, because they go where it makes room.
		Name: "mode", Type: "string", Default: "active-backup",
		Summary: "How the databases replicate, active-backup or raft",
		Details: "raft needs a plain clone and no VIP. Clients are given every node's address, at the master ports.",
		Set:     setMode,
	},
	{
		Name: "raft_peers", Type: "string",
		Summary: "Addresses or names of the members, in mode raft",
		Details: "Unset, they are the names of the nodes that may run the resource, which needs no change when a node is replaced.",
		Set:     setter(raft.ParsePeers, func(c *Config) *[]raft.Peer { return &c.inRaft().Peers }),
	},
	{
		Name: "nb_raft_port", Type: "integer", Default: "6643",
		Summary: "Port at which the members of NB talk, in mode raft",
		Set:     setter(raft.ParsePort, func(c *Config) *uint16 { return &c.inRaft().Ports[ovn.NB] }),
	},
	{
		Name: "sb_raft_port", Type: "integer", Default: "6644",
		Summary: "Port at which the members of SB talk, in mode raft",
		Set:     setter(raft.ParsePort, func(c *Config) *uint16 { return &c.inRaft().Ports[ovn.SB] }),
	},
	{
		Name: "raft_election_timer", Type: "integer", Default: "5000",
		Summary: "Election timer of a new Raft cluster, in milliseconds",
		Set:     setter(integerIn[uint64](100, 600_000), func(c *Config) *uint64 { return &c.inRaft().ElectionTimer }),
	},
	{
		Name: "replication_address", Type: "string", Default: "auto",
		Summary: "Which of the master's addresses followers replicate from",
		Details: "auto is its own address on the way to master_ip, " +
			"a network such as 172.17.1.0/24 is its address there, and master_ip is the VIP.",
		Set: setReplicationAddress,
	},
	{
		Name: "standby_northd", Type: "boolean", Default: "yes",
		Summary: "Keep a paused ovn-northd on each follower",
		Details: "After a failover it has both databases in memory already. " +
			"One runs only with manage_northd, from OVN 21.06, and while the node has the memory to spare.",
		Set: setter(ocf.ParseBool, func(c *Config) *bool { return &c.StandbyNorthd }),
	},
	{
		Name: "peer_wait", Type: "string", Default: "60s",
		Summary: "How long a copy waits for absent nodes, or for a better copy to be promoted",
		Set:     setter(parseDuration, func(c *Config) *time.Duration { return &c.Policy.Patience }),
	},
	{
		Name: "snapshot_dir", Type: "string",
		Summary: "Directory for snapshots",
		Details: "Unset, it is ovndb-snapshots beside the databases, or on another mount if that one would go with the container.",
		Set:     setter(parsePath, func(c *Config) *string { return &c.SnapshotDir }),
	},
	{
		Name: "snapshot_interval", Type: "string", Default: "1h",
		Summary: "Time between snapshots of a copy that changes",
		Details: "0 leaves only those at stop and before a copy is replaced.",
		Set:     setter(parseDuration, func(c *Config) *time.Duration { return &c.SnapshotInterval }),
	},
	{
		Name: "snapshot_max_count", Type: "integer", Default: "24",
		Summary: "Number of snapshots to keep on each node",
		Set:     setter(integerIn(1, 10000), func(c *Config) *int { return &c.Retention.Count }),
	},
	{
		Name: "snapshot_max_mb", Type: "integer", Default: "1024",
		Summary: "Megabytes of snapshots to keep on each node",
		Set:     setter(parseMegabytes, func(c *Config) *int64 { return &c.Retention.Bytes }),
	},
	{
		Name: "journal_days", Type: "integer", Default: "7",
		Summary: "Days of changes to keep in each node's journal",
		Details: "0 records none. The journal is kept among the snapshots.",
		Set:     setter(parseDays, func(c *Config) *time.Duration { return &c.Journal.Age }),
	},
	{
		Name: "journal_max_mb", Type: "integer", Default: "1024",
		Summary: "Megabytes of journal to keep of each database, on each node",
		Set:     setter(parseMegabytes, func(c *Config) *int64 { return &c.Journal.Bytes }),
	},
})

func endpointParameters(db ovn.DB) []parameter {
	name, short := db.String(), db.Short()
	return []parameter{
		{
			Name: short + "_master_port", Type: "integer", Default: fmt.Sprint(raft.ClientPorts[db]),
			Summary: "Port of " + name + " on the master",
			Set:     setter(integerIn[uint16](1, math.MaxUint16), func(c *Config) *uint16 { return &c.Network.Endpoints[db].Port }),
		},
		{
			Name: short + "_master_protocol", Type: "string", Default: "tcp",
			Summary: "Protocol of " + name + ", tcp or ssl",
			Set:     setter(daemon.ParseIsTLS, func(c *Config) *bool { return &c.Network.Endpoints[db].TLS }),
		},
		{
			Name: "ovn_" + short + "_db_privkey", Type: "string", Default: "/etc/openvswitch/ovn" + short + "-privkey.pem",
			Summary: "Private key of " + name + ", for ssl",
			Set:     setter(parsePath, func(c *Config) *string { return &c.Network.Endpoints[db].Key }),
		},
		{
			Name: "ovn_" + short + "_db_cert", Type: "string", Default: "/etc/openvswitch/ovn" + short + "-cert.pem",
			Summary: "Certificate of " + name + ", for ssl",
			Set:     setter(parsePath, func(c *Config) *string { return &c.Network.Endpoints[db].Cert }),
		},
		{
			Name: "ovn_" + short + "_db_cacert", Type: "string", Default: "/etc/openvswitch/cacert.pem",
			Summary: "CA certificate of " + name + ", for ssl",
			Set:     setter(parsePath, func(c *Config) *string { return &c.Network.Endpoints[db].CACert }),
		},
	}
}

// MetaData describes the agent. The timeouts are hints that pcs copies into a
// new resource; every action fits whichever it is given.
func MetaData(version string) ocf.MetaData[Config] {
	return ocf.MetaData[Config]{
		Name: "ovndb-servers", Version: version,
		Summary: "OVN's databases, active/backup, with a guard on promotion",
		Details: "Runs OVN's Northbound and Southbound databases as a promotable clone with notify=true, " +
			"and refuses to promote a copy that is empty, foreign, stale or damaged.",
		Parameters: All,
		Actions: []ocf.Action{
			{Name: "start", Timeout: "200s"},
			{Name: "stop", Timeout: "60s"},
			{Name: "promote", Timeout: "50s"},
			{Name: "demote", Timeout: "50s"},
			{Name: "notify", Timeout: "20s"},
			{Name: "monitor", Timeout: "20s", Interval: "10s", Depth: "0", Role: "Master"},
			{Name: "monitor", Timeout: "20s", Interval: "30s", Depth: "0", Role: "Slave"},
			{Name: "validate-all", Timeout: "20s"},
			{Name: "meta-data", Timeout: "5s"},
		},
	}
}
