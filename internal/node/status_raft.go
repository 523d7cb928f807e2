package node

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
)

// AskRaft judges each database of which some node answers. It completes the nodes from their servers.
func AskRaft(ctx context.Context, nodes []raft.Node, depth Depth) (databases []status.Database) {
	for i := range nodes {
		peers := admin.PeerStates(ctx, &nodes[i])
		member := nodes[i]
		if len(peers.Answers) == 0 {
			continue
		}
		compared := depth == ByCounts || (depth == EveryRow || raft.IsSmall(peers)) && member.CompareRows(ctx, peers)
		db := status.Diagnose(peers)
		db.NoteLostWrites(admin.OpenLosses(member, peers.Answers))
		if !compared && depth == EveryRow {
			db.Warnings = append(db.Warnings, "the members' rows could not be compared")
		}
		if own, err := member.Status(ctx); err == nil && !own.Joining {
			db.NoteOwn(own)
		}
		// Status judges NB's log, with all else that it knows of NB.
		if member.DB.IsInterconnect() {
			if log, err := history.Open(ctx, history.FileOpener(member.File), time.Time{}, time.Time{}); err == nil {
				db.NoteLoss(openLoss(log, journal.Journal{DB: member.DB, Stores: member.Stores.Dirs()}), time.Now())
				log.Close()
			}
		}
		databases = append(databases, db)
	}
	return databases
}

// Depth says when the members' rows are compared. They always are if their counts differ.
type Depth int

// The depths.
const (
	ByCounts Depth = iota
	IfSmall
	EveryRow
)
