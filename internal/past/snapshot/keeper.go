package snapshot

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
)

// Keeper is the snapshots of one node.
type Keeper struct {
	Node      guard.Node
	Servers   *daemon.Servers
	Retention Retention
	// Dir is where a parameter wants new snapshots, if one does.
	Dir string
	// Mounts is called only when it is needed, which a steady monitor never does.
	Mounts func() Mounts
}

// Stores returns the store for new snapshots, then any others to look in.
func (v Keeper) Stores() Stores {
	return StoresIn(append([]string{v.Dir}, v.Mounts().Places(v.Servers.Files)...), v.Retention)
}

// List returns the snapshots that can be opened, newest first.
func (v Keeper) List() []Snapshot { return v.Stores().Openable() }

// Save takes a snapshot of the copy. A blank copy yields the zero Snapshot.
func (v Keeper) Save(ctx context.Context, reason Reason) (Snapshot, error) {
	pair, survey, err := v.Servers.OpenSurveyed(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	defer pair.Close()
	store := v.Stores()[0]
	taken, err := store.Take(ctx, pair, survey, v.Node, reason)
	if err != nil {
		return Snapshot{}, fmt.Errorf("no snapshot in %s: %w", store.Dir, err)
	}
	return taken, nil
}

// Restore replaces the chosen files with a snapshot's.
func (v Keeper) Restore(ctx context.Context, from Snapshot, chosen ovn.Pair[bool], save dbfile.Saver) error {
	var sources ovn.Pair[dbfile.Source]
	for _, db := range ovn.Both {
		if chosen[db] {
			sources[db] = from.Source(ctx, db)
		}
	}
	return v.Servers.Restore(ctx, sources, save)
}

// Hazard says how the copy or its snapshots would be lost with the container, or returns "".
func (v Keeper) Hazard() string {
	mounts, paths := v.Mounts(), v.Servers.Paths()
	where := "in memory"
	if mounts.InContainer {
		where = "on the container's own layer"
	}
	switch dir := v.Stores()[0].Dir; {
	case !mounts.Lasts(paths[ovn.NB]) || !mounts.Lasts(paths[ovn.SB]):
		return fmt.Sprintf("the databases in %s are %s and go with it; map that directory to the host's disk",
			v.Servers.Layout.DBDir, where)
	case !mounts.Lasts(dir):
		return fmt.Sprintf("the snapshots in %s are %s and go with it; change snapshot_dir", dir, where)
	}
	return ""
}
