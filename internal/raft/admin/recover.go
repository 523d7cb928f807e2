package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/member"
)

// Rows is what a cluster is created anew from.
type Rows struct {
	Name string
	*dbfile.Contents
}

// OpenRows reads a database file. If the path is empty it reads this node's own copy: the
// file, or else the server's memory if the file lacks some of that, as it does after a full disk.
func OpenRows(ctx context.Context, n raft.Node, path string) (Rows, error) {
	if path == "" && CheckReach(ctx, n) == nil && n.FileFault(ctx) != "" {
		return openMemory(ctx, n)
	}
	n.File = cmp.Or(path, n.File)
	contents, err := n.Read(ctx, ovsdb.KeepAll)
	if err != nil {
		return Rows{}, err
	}
	return rowsIn(n, n.File, contents)
}

func openMemory(ctx context.Context, n raft.Node) (Rows, error) {
	own := n.AskServer(ctx)
	rows, err := n.Dump(ctx, n.Address)
	if err != nil {
		return Rows{}, fmt.Errorf("the server holds more than its file, and cannot be read: %w", err)
	}
	membership := &ovsdb.Membership{Cluster: string(own.Cluster), Index: uint64(own.Index), Start: uint64(own.Index)}
	contents := &dbfile.Contents{File: &ovsdb.File{Database: rows, Membership: membership}, Lineage: own.Lineage}
	return rowsIn(n, "the running server's memory", contents)
}

// openSnapshot reads one database of a snapshot.
func openSnapshot(ctx context.Context, n raft.Node, name string) (Rows, error) {
	from, err := n.Stores.Find(name, n.DB)
	if err != nil {
		return Rows{}, err
	}
	contents, err := dbfile.ReadStream(ctx, from.Stream(ctx, n.DB))
	if err != nil {
		return Rows{}, err
	}
	return rowsIn(n, "snapshot "+from.ID, contents)
}

func rowsIn(n raft.Node, name string, contents *dbfile.Contents) (Rows, error) {
	if contents == nil || contents.Database == nil || contents.IsEmpty() {
		return Rows{}, fmt.Errorf("%s holds no %v; run this on a survivor, or see: ovndb-ocf snapshot list", name, n.DB)
	}
	return Rows{name, contents}, nil
}

// Describe returns what this node would answer as a member that holds some rows.
func Describe(n raft.Node, s Rows) raftguard.Answer {
	answer := raftguard.Answer{Address: n.Address, Standing: raftguard.Member, Lineage: s.Lineage, Counts: n.DB.Counts(s.Count)}
	if m := s.Membership; m != nil {
		answer.Cluster, answer.Index = guard.ClusterID(m.Cluster), int(m.Index)
		log := raft.LogOf(n.DB, s.Contents)
		answer.File, answer.History = log.AsIdle(answer.Lineage, answer.Counts), log.Noted
	}
	return answer
}

// Recovery is the plan to create one database's cluster anew.
type Recovery struct {
	Node  raft.Node
	Rows  Rows
	Peers raftguard.PeerStates
	// HasQuorum says that the database needs no recovery, and is left alone.
	HasQuorum bool
	// discards says that what the rows lack is given up on purpose, and so is no loss.
	discards bool
}

// PlanRecovery changes nothing. It fails unless some database may be recovered. Often only one of the two has lost its quorum.
func PlanRecovery(ctx context.Context, nodes []raft.Node, request RecoveryRequest) (plans []Recovery, refusal error) {
	for _, n := range nodes {
		if err := MayReplace(ctx, n); err != nil {
			return nil, fmt.Errorf("nothing was changed: %w", err)
		}
		rows, err := request.open(ctx, n)
		if err != nil {
			return nil, err
		}
		peers, err := PeerStatesWithFile(ctx, &n)
		if err != nil {
			return nil, err
		}
		plan := Recovery{Node: n, Rows: rows, Peers: peers}
		if err := peers.MayRecreate(Describe(n, rows)); err != nil && !request.Force {
			refusal = fmt.Errorf("nothing was changed: %v: %w (--force overrides this)", n.DB, err)
			cluster, _ := raftguard.TrueCluster(raftguard.ClustersIn(peers.Answers), peers.Witnessed)
			plan.HasQuorum = cluster.HasQuorum()
			if !plan.HasQuorum {
				return nil, refusal
			}
		}
		plans = append(plans, plan)
	}
	if slices.ContainsFunc(plans, func(plan Recovery) bool { return !plan.HasQuorum }) {
		refusal = nil
	}
	return plans, refusal
}

// Recreate makes this node the only member of a new cluster with some rows, UUIDs included.
// The election timer is the given one, or else the first that is known: the present cluster's, the rows' own, or an option's.
func (r Recovery) Recreate(ctx context.Context, timer uint64) (Replaced, error) {
	n, rows := r.Node, r.Rows
	// A client shuns a server whose index is below one that it has seen, until it is restarted.
	// The clock in milliseconds is above any that the old cluster can have reached.
	fresh := ovsdb.NewCluster{ID: ovsdb.RandomUUID().String(), Index: uint64(time.Now().UnixMilli())}
	present := presentTimer(ctx, n)
	fresh.ElectionTimer = cmp.Or(timer, present, cmp.Or(rows.Membership, new(ovsdb.Membership)).ElectionTimer,
		raftguard.Startup{Own: raftguard.Answer{ElectionTimer: n.ElectionTimer}, Peers: r.Peers.Answers}.ElectionTimer())
	if m := rows.Membership; m != nil {
		fresh.Index = max(fresh.Index, m.Index+1)
	} else if err := n.Client.WidenConnections(n.DB, rows.Database, n.Address); err != nil {
		return Replaced{}, err
	}
	if err := r.noteHistory(ctx, fresh); err != nil {
		return Replaced{}, err
	}
	replaced, err := replace(ctx, n, func() error { return n.StageNewCluster(ctx, rows.Database, fresh) })
	if err != nil {
		return replaced, err
	}
	counts := n.DB.Counts(rows.Count).Brief()
	n.Log.Record(events.Override, Describe(n, rows), "%v: an operator created a new cluster from %s (%s)", n.DB, rows.Name, counts)
	replaced.Cluster = guard.ClusterID(fresh.ID)
	return replaced, recordCluster(ctx, n, replaced.Cluster)
}

// noteHistory writes into the rows which clusters the new one replaces, so that their members join it, and find what it lacks.
func (r Recovery) noteHistory(ctx context.Context, fresh ovsdb.NewCluster) error {
	db := r.Node.DB
	log := raft.LogOf(db, r.Rows.Contents)
	held := member.HeldLogs(ctx, r.Node)
	history := log.Successor(guard.ClusterID(fresh.ID), fresh.Index, held, r.Peers.Answers, r.Peers.MembersOf, r.Peers.Witnessed)
	if r.discards {
		history.Discards = raftguard.InReach(history.Replaces, r.Peers.Answers)
	}
	return raft.SetHistory(db, r.Rows.Database, history)
}

// presentTimer returns the election timer of this node's server or file, or 0 for OVS's default.
func presentTimer(ctx context.Context, n raft.Node) uint64 {
	const standard = 1000
	if status, err := n.Status(ctx); err == nil && !status.Joining && status.Log.ElectionTimer != standard {
		return uint64(status.Log.ElectionTimer)
	}
	if m := membershipInFile(ctx, n); m != nil { // without a file there is no timer to keep
		return m.ElectionTimer
	}
	return 0
}

// membershipInFile returns nil if this node has no clustered file that can be read.
func membershipInFile(ctx context.Context, n raft.Node) *ovsdb.Membership {
	contents, _ := n.Read(ctx, nil)
	if contents == nil {
		return nil
	}
	return contents.Membership
}
