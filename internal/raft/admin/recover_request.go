package admin

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// RecoveryRequest is what an operator asks of "raft recover". With no Snapshot, File or RebuildFrom, the rows are the node's own.
type RecoveryRequest struct {
	// Snapshot is a name that snapshot.Stores.Find takes.
	Snapshot *string
	File     func() (operand.Database, error)
	// RebuildFrom finds the NB from which northd is to make an SB, within Timeout.
	RebuildFrom func(context.Context) (raft.Node, error)
	Timeout     time.Duration
	// Force goes on although a cluster has quorum, or another node has a newer copy.
	Force bool
	// Progress shows that long work goes on.
	Progress func(what string) (done func())
}

// open reads what one database's cluster is to be created from.
func (r RecoveryRequest) open(ctx context.Context, n raft.Node) (Rows, error) {
	switch {
	case r.RebuildFrom != nil:
		return r.rebuild(ctx, n)
	case r.Snapshot != nil:
		return openSnapshot(ctx, n, *r.Snapshot)
	case r.File == nil:
		return OpenRows(ctx, n, "")
	}
	file, err := r.File()
	if err != nil {
		return Rows{}, err
	}
	rows, err := OpenRows(ctx, n, file.Path)
	rows.Name = file.Name
	return rows, err
}

func (r RecoveryRequest) rebuild(ctx context.Context, sb raft.Node) (Rows, error) {
	nb, err := r.RebuildFrom(ctx)
	if err != nil {
		return Rows{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	defer r.Progress("rebuilding SB")()
	return rebuildSB(ctx, nb, sb)
}
