package snapshot

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
)

// Local is the snapshots of one node.
type Local struct {
	Node      guard.Node
	Servers   *daemon.Servers
	Retention Retention
	// Dir is where a parameter wants new snapshots, if one does.
	Dir string
	// Mounts is called only when it is needed, which a steady monitor never does.
	Mounts func() Mounts
}

// Stores returns the store for new snapshots, then any others to look in.
func (l Local) Stores() Stores {
	return StoresIn(append([]string{l.Dir}, l.Mounts().StoreDirs(l.Servers.Files)...), l.Retention)
}

// List returns the snapshots that can be opened, newest first.
func (l Local) List() []Snapshot { return l.Stores().Openable() }

// Save takes a snapshot of the copy. A blank copy yields the zero Snapshot.
func (l Local) Save(ctx context.Context, reason Reason) (Snapshot, error) {
	pair, survey, err := l.Servers.OpenSurveyed(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	defer pair.Close()
	store := l.Stores()[0]
	taken, err := store.Take(ctx, pair, survey, l.Node, reason)
	if err != nil {
		return Snapshot{}, fmt.Errorf("no snapshot in %s: %w", store.Dir, err)
	}
	return taken, nil
}

// Restore replaces the chosen files with a snapshot's.
func (l Local) Restore(ctx context.Context, from Snapshot, chosen ovn.Pair[bool], save dbfile.Saver) error {
	var streams ovn.Pair[dbfile.Stream]
	for _, db := range ovn.Both {
		if chosen[db] {
			streams[db] = from.Stream(ctx, db)
		}
	}
	return l.Servers.Restore(ctx, streams, save)
}

// Hazard says how the copy or its snapshots would be lost with the container, or returns "".
func (l Local) Hazard() string {
	mounts, paths := l.Mounts(), l.Servers.Paths()
	where := "in memory"
	if mounts.InContainer {
		where = "on the container's own layer"
	}
	switch dir := l.Stores()[0].Dir; {
	case !mounts.Lasts(paths[ovn.NB]) || !mounts.Lasts(paths[ovn.SB]):
		return fmt.Sprintf("the databases in %s are %s and go with it; map that directory to the host's disk",
			l.Servers.Layout.DBDir, where)
	case !mounts.Lasts(dir):
		return fmt.Sprintf("the snapshots in %s are %s and go with it; change snapshot_dir", dir, where)
	}
	return ""
}
