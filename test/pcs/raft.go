package pcs

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

const (
	memberLog = "/var/log/members.log"
	// Ctl is OVN's own way to run a member.
	Ctl = "/usr/share/ovn/scripts/ovn-ctl"
)

// Spawn starts a command on the node, with its output in the node's log of members.
func (n *Node) Spawn(line string) {
	n.lab.t.Helper()
	n.spawn(strings.Fields(line)...)
}

func (n *Node) spawn(command ...string) {
	n.lab.t.Helper()
	n.Run(append([]string{"setsid", "-f", "sh", "-c", `exec "$@" </dev/null >>` + memberLog + " 2>&1", "-"}, command...)...)
}

// Remotes returns the list by which clients reach a database on some nodes.
func (l *Lab) Remotes(port int, nodes ...*Node) string {
	var remotes []string
	for _, node := range nodes {
		remotes = append(remotes, fmt.Sprintf("%s:%s:%d", l.protocol(), node.host(), port))
	}
	return strings.Join(remotes, ",")
}

func (l *Lab) protocol() string {
	if l.TLS {
		return "ssl"
	}
	return "tcp"
}

func (n *Node) host() string {
	if n.lab.IPv6 {
		return "[" + n.Address().String() + "]"
	}
	return n.Address().String()
}

// RunMembers runs "raft run" for NB and SB, with the first three nodes as peers unless the flags name others.
func (n *Node) RunMembers(flags string) {
	n.lab.t.Helper()
	if !strings.Contains(flags, "--peers") {
		flags += " --peers " + n.lab.Remotes(NBPort, n.lab.Nodes[:3]...)
	}
	if n.lab.TLS {
		flags += " " + TLSFlags
	}
	for _, db := range []string{"nb", "sb"} {
		n.Spawn(fmt.Sprintf("ovndb-ocf raft run --db %s --address %v %s", db, n.Address(), flags))
	}
}

// RunStockMembers runs NB and SB with ovn-ctl: as the bootstrap node, or joining through one.
func (n *Node) RunStockMembers(first *Node) { n.RunStockMembersWith(first, "") }

// RunStockMembersWith adds options, in which X stands for "nb" or "sb".
func (n *Node) RunStockMembersWith(first *Node, more string) {
	n.lab.t.Helper()
	for _, db := range []string{"nb", "sb"} {
		options := more + " --db-X-create-insecure-remote=yes --db-X-cluster-local-addr=" + n.host()
		if n != first {
			options += " --db-X-cluster-remote-addr=" + first.host()
		}
		n.Spawn(strings.ReplaceAll(Ctl+" --no-monitor "+options+" run_X_ovsdb", "X", db))
	}
}

// RunNorthd starts a northd that knows every node.
func (n *Node) RunNorthd() {
	lab := n.lab
	lab.t.Helper()
	options := "--ovnnb-db=" + lab.Remotes(NBPort, lab.Nodes...) + " --ovnsb-db=" + lab.Remotes(SBPort, lab.Nodes...)
	if lab.TLS {
		options += " " + TLSFlags
	}
	// The node's members make the directory too, but may not have got that far.
	n.Run("mkdir", "-p", "/run/ovn")
	n.Spawn("ovn-northd -vconsole:off --log-file=/var/log/ovn/ovn-northd.log " + options)
}

// AwaitNorthds waits until each northd on some nodes has read NB. Before that it sends no probes,
// and would wait for ever for a server that loses its power.
func (l *Lab) AwaitNorthds(nodes ...*Node) {
	l.t.Helper()
	hasNB := regexp.MustCompile(`idl-cells-OVN_Northbound:[1-9]`)
	for _, node := range nodes {
		l.Await("the northd of "+node.Name+" to read NB", func() error {
			for _, pid := range node.Pids("ovn-northd") {
				out, _ := node.Try("ovn-appctl", "-t", "/run/ovn/ovn-northd."+pid+".ctl", "memory/show")
				if !hasNB.MatchString(out) {
					return fmt.Errorf("it says %q", out)
				}
			}
			return nil
		})
	}
}

// StopMembers ends what RunMembers started, as a service manager would.
func (n *Node) StopMembers() {
	n.lab.t.Helper()
	pids := n.Pids("ovndb-ocf", "raft\x00run")
	n.Signal("TERM", pids...)
	n.AwaitExit(pids...)
}

// Replace puts a new machine in the node's place: the same address, and nothing on its disk.
func (n *Node) Replace() {
	n.lab.t.Helper()
	n.PowerOff()
	n.Wipe()
	n.PowerOn()
}

// ClusterStatus returns what a server says of its cluster.
func (n *Node) ClusterStatus(database string) (status ovsdb.ClusterStatus, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := n.dialServer(ctx, database, "ctl")
	if err != nil {
		return status, err
	}
	defer conn.Close()
	reply, err := conn.Control(ctx, "cluster/status", database)
	if err != nil {
		return status, err
	}
	return ovsdb.ParseClusterStatus(reply)
}

// AwaitCluster waits until some nodes are the connected members of one cluster for
// each database, which has no other member. It returns the IDs of the two.
func (l *Lab) AwaitCluster(nodes ...*Node) [2]string {
	l.t.Helper()
	return l.AwaitClusterOf(len(nodes), nodes...)
}

// AwaitClusterOf is AwaitCluster for a cluster of that size, whose other members may be dead.
func (l *Lab) AwaitClusterOf(size int, nodes ...*Node) (ids [2]string) {
	l.t.Helper()
	l.Await(fmt.Sprintf("one cluster of %d on %v", size, nodes), func() error {
		for i, database := range []string{NB, SB} {
			ids[i] = ""
			leaders := 0
			for _, node := range nodes {
				status, err := node.ClusterStatus(database)
				if err != nil || !status.Connected || len(status.Members) != size || ids[i] != "" && ids[i] != status.Cluster {
					return fmt.Errorf("%s on %s: %+v, %v", database, node, status, err) //nolint:errorlint // it may be nil
				}
				if ids[i] = status.Cluster; status.Leader {
					leaders++
				}
			}
			if leaders != 1 {
				return fmt.Errorf("%s has %d leaders", database, leaders)
			}
		}
		return nil
	})
	return ids
}

// Read returns the number of rows that a client finds in a table at the node's address.
func (n *Node) Read(database, table string) (rows int, err error) {
	ctx, cancel := context.WithTimeout(n.lab.ctx, time.Second)
	defer cancel()
	conn, err := n.lab.dialAt(ctx, n.Address(), portOf[database])
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	results, err := conn.Transact(ctx, database, ovsdb.Select(table, "_uuid"))
	if err != nil {
		return 0, err
	}
	return len(results[0].Rows), nil
}

// WatchForEmpty has clients read both databases on every node without a pause. The
// function that it returns stops them, and gives their answers and the empty ones among those.
func (l *Lab) WatchForEmpty() func() (answers, empty int64) {
	var answered, empties atomic.Int64
	var stopped atomic.Bool
	var clients sync.WaitGroup
	for _, node := range slices.Clone(l.Nodes) {
		for database, table := range map[string]string{NB: "Logical_Switch", SB: "Datapath_Binding"} {
			clients.Go(func() {
				for pause := time.Duration(0); !stopped.Load() && l.sleep(pause); {
					// The moment to catch is a node's first answer.
					pause = 5 * time.Millisecond
					if rows, err := node.Read(database, table); err == nil {
						pause = 200 * time.Millisecond
						if answered.Add(1); rows == 0 {
							empties.Add(1)
						}
					}
				}
			})
		}
	}
	return func() (int64, int64) {
		stopped.Store(true)
		clients.Wait()
		return answered.Load(), empties.Load()
	}
}
