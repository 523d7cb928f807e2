package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
)

// Ship keeps this node's journals in a place. Where nothing else records them, it does so itself.
func (h Host) Ship(ctx context.Context, b backup.Backup, keep time.Duration, once bool) error {
	service := backup.Service{Node: h.Name, Keep: keep, Once: once}
	for _, nb := range []ovn.DB{ovn.NB, ovn.NB.In(true)} {
		if slices.ContainsFunc(h.WatchedDBs(), func(db ovn.DB) bool { return db.IsInterconnect() == nb.IsInterconnect() }) {
			service.Journals = append(service.Journals, h.Journal(nb), h.Journal(nb.Other()))
		}
	}
	if h.Config.Journal.Age == 0 {
		return errors.New("a backup is made of the journal, which journal_days=0 has turned off")
	}
	service.Log = decisionLog{streamLog{h.system.Stderr}, h.Name, func() string { return h.Stores()[0].Dir }}
	service.Record = func(ctx context.Context) { h.Watch(ctx, false) }
	servers := map[ovn.DB]daemon.Server{}
	for _, j := range service.Journals {
		_, servers[j.DB] = h.locate(j.DB)
	}
	service.IsFollower = func(ctx context.Context, db ovn.DB) bool { return isFollower(ctx, servers[db]) }
	return b.Run(ctx, service)
}

// CloudLineage returns that of this node's NB in a database's pair, or "" if it has no networks.
func (h Host) CloudLineage(ctx context.Context, db ovn.DB) guard.Lineage {
	nb, err := dbfile.ReadFile(ctx, h.Journal(ovn.NB.In(db.IsInterconnect())).Path(), nil)
	if err != nil || nb.Database == nil || ovn.CountsIn(nb.Database).NBIsEmpty() {
		return ""
	}
	return nb.Lineage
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
