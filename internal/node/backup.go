package node

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// Shipper is this node's side of a backup.
type Shipper struct {
	Node guard.Node

	own    Copy
	locate func(ovn.DB) (journal.Journal, daemon.Server)
	// dbs are those that the node has, and recordsNothing says that their journal is turned off.
	dbs            []ovn.DB
	recordsNothing bool
	record         func(context.Context)
	// mayGetContainers says that nothing but the databases can tell whether the servers will run in one of TripleO's containers.
	mayGetContainers bool
	log              events.Log
}

// Shipper returns that of this host.
func (h Host) Shipper() Shipper {
	return Shipper{
		Node: h.Name, own: h.Copy(), locate: h.locate, dbs: h.WatchedDBs(), recordsNothing: h.Config.Journal.Age == 0,
		record:           func(ctx context.Context) { watch.Watch(ctx, h.Watched(false)...) },
		mayGetContainers: h.Resource.ID == "" && h.StoreDir == "" && !h.Replica().layout.IsPrivate,
		log:              decisionLog{streamLog{h.system.Stderr}, h.Name, func() string { return h.Stores()[0].Dir }},
	}
}

// ship keeps this node's journals in a place. Where nothing else records them, it does so itself.
func (s Shipper) ship(ctx context.Context, b backup.Backup, keep time.Duration, once bool) error {
	if s.recordsNothing {
		return errors.New("a backup is made of the journal, which journal_days=0 has turned off")
	}
	service := backup.Service{Node: s.Node, Keep: keep, Once: once, Log: s.log, Record: s.record}
	servers := map[ovn.DB]daemon.Server{}
	for _, db := range ovn.All {
		if slices.Contains(s.dbs, db) {
			j, server := s.locate(db)
			service.Journals, servers[db] = append(service.Journals, j), server
		}
	}
	service.IsFollower = func(ctx context.Context, db ovn.DB) bool { return isFollower(ctx, servers[db]) }
	return b.Run(ctx, service)
}

// learnOfBackup leaves what the place holds where the agent will look, on a node without networks.
// It returns the zero Finding on any other node.
func (s Shipper) learnOfBackup(ctx context.Context, b backup.Backup, anew bool) (backup.Finding, error) {
	if s.own.hasNetworks(ctx) {
		return backup.Finding{}, nil
	}
	stores := []string{s.own.Store.Dir}
	if s.mayGetContainers && !s.hasDatabases() {
		stores = append(stores, filepath.Join(raft.HostDir, snapshot.DirName))
	}
	finding := backup.ReadFinding(stores)
	if !anew && !finding.IsDue(b.Place.String(), time.Now()) {
		return finding, nil
	}
	return AskPlace(ctx, stores, b.Place.String(), b.FindCloud)
}

// hasDatabases reports whether this node has the file or the journal of any database.
func (s Shipper) hasDatabases() bool {
	return slices.ContainsFunc(ovn.All, func(db ovn.DB) bool {
		j, _ := s.locate(db)
		return statefile.Exists(j.Path()) || len(j.Generations()) > 0
	})
}

// roleTimeout is short, since a server that is too busy to answer may be the one that takes the writes.
const roleTimeout = 200 * time.Millisecond

// isFollower reports whether a server is known to get its writes from another.
func isFollower(ctx context.Context, server daemon.Server) bool {
	ctx, cancel := context.WithTimeout(ctx, roleTimeout)
	defer cancel()
	follows, err := daemon.Inquire(ctx, server.ControlSocket, func(conn *ovsdb.Conn, ctx context.Context) (bool, error) {
		replication, err := conn.SyncStatus(ctx)
		if err != nil || !replication.Active {
			return replication.Synced, err
		}
		reply, err := conn.Control(ctx, "cluster/status", server.DB.Name())
		if err != nil {
			return false, err
		}
		member, err := ovsdb.ParseClusterStatus(reply)
		return member.Connected && !member.Leader, err
	})
	return follows && err == nil
}
