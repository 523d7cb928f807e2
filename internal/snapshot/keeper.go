package snapshot

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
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
		return fmt.Sprintf("the databases in %s are %s and go with it; map that directory to the host's disk", v.Servers.Layout.DBDir, where)
	case !mounts.Lasts(dir):
		return fmt.Sprintf("the snapshots in %s are %s and go with it; change snapshot_dir", dir, where)
	}
	return ""
}

// Finding is what NB's log says of losses.
type Finding struct {
	// Loss is the last one that NB has not made up for, or nil.
	Loss *history.Loss
	// Saved holds the moment before it, and IsNew says that no earlier call took that.
	Saved Snapshot
	IsNew bool
	// Position is how far the log was read, and Spare is history.History.Spare there.
	Position dbfile.Position
	Spare    map[string]int
}

// SaveBeforeLoss looks for a loss in NB's log, and snapshots both databases as they
// were just before it. The finding has the loss even if that fails.
func (v Keeper) SaveBeforeLoss(ctx context.Context) (found Finding, err error) {
	pair := dbfile.Open(v.Servers.Paths())
	defer pair.Close()
	if err := errors.Join(pair.Err(ovn.NB), pair.Err(ovn.SB)); err != nil {
		return found, err
	}
	nb, err := history.Read(ctx, pair.Files[ovn.NB], pair.Sizes[ovn.NB])
	if err != nil {
		return found, err
	} else if nb.Damage != nil {
		return found, nb.Damage
	}
	found.Position, found.Spare = pair.PositionAt(nb.Intact), nb.Spare()
	loss, unhealed := nb.Unhealed()
	if !unhealed {
		return found, nil
	}
	found.Loss = &loss
	store, manifest := v.Stores()[0], Manifest{Taken: loss.Time, Reason: BeforeLoss, Node: v.Node}
	if found.Saved, err = Open(filepath.Join(store.Dir, manifest.id())); err == nil {
		return found, nil
	}
	sb, err := history.Read(ctx, pair.Files[ovn.SB], pair.Sizes[ovn.SB])
	if err != nil {
		return found, err
	}
	pair.Sizes = ovn.Pair[int64]{loss.Offset, sb.OffsetBefore(loss)}
	survey, err := pair.Survey(ctx, dbfile.NoSchemas)
	if err == nil {
		found.Saved, err = store.take(ctx, pair, survey, manifest)
	}
	found.IsNew = err == nil
	return found, err
}
