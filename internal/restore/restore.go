// Package restore replaces a copy with a snapshot at an operator's word. Wherever the
// replica is, and whether or not it runs, agent.Restore saves the copy and swaps it.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Timeout bounds a restore, during which monitors only presume.
const Timeout = 10 * time.Minute

// Run loads a snapshot, and makes a stopped node the next master if there is none.
func Run(ctx context.Context, h node.Host, from snapshot.Snapshot) (agent.Restored, error) {
	outcome, err := Load(ctx, h, from)
	if err != nil || outcome != agent.RestoredAtRest || h.Fault != nil {
		return outcome, err
	}
	ctx, cancel := context.WithTimeout(ctx, node.ClusterTimeout)
	defer cancel()
	view, _ := h.Cluster.View(ctx) // one that cannot be read has no quorum
	if view.Master() != "" || !view.Quorate || view.WitnessFault != nil {
		return outcome, nil // the copy is restored all the same
	}
	outcome, err = agent.RestoredAndChosen, agent.Accept(ctx, h.Cluster, h.Name, from.Copy)
	for _, rival := range view.UnguardedRivalsOf(h.Name) {
		outcome, err = agent.RestoredWithBans, errors.Join(err, h.Cluster.Ban(ctx, h.Resource, rival))
	}
	return outcome, err
}

// Load replaces the copy. Once begun, that is better finished than interrupted.
func Load(ctx context.Context, h node.Host, from snapshot.Snapshot) (outcome agent.Restored, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	h.StoreDir = ""
	switch bundle, onHost := h.Bundle(); {
	case !onHost:
	case bundle.Runs:
		return loadInContainer(ctx, h, bundle, from)
	case bundle.DBDir() == "":
		return 0, errors.New("the bundle maps no directory for the databases; start it, and restore then")
	default:
		if _, _, live := dbfile.FindLive(); live {
			return 0, errors.New("the servers run, but Pacemaker does not show them; start the cluster, or stop the container")
		}
	}
	r := h.Replica()
	err = r.Prepared(ctx, func() (err error) {
		outcome, err = r.Restore(ctx, from)
		return err
	})
	return outcome, err
}

func loadInContainer(ctx context.Context, h node.Host, bundle container.Replica, from snapshot.Snapshot) (agent.Restored, error) {
	view := h.Cluster.WithReports(ctx, h.View())
	if view.IsUnguarded(h.Name) {
		return 0, errors.New("the container runs the shell agent; restore with the bundle stopped")
	}
	_, err := h.Stores()[0].Import(ctx, from)
	if err == nil {
		_, err = h.InBundle(ctx, bundle, "snapshot", "restore", from.ID, "--yes")
	}
	if view.Master() == h.Name {
		return agent.RestoredAndServing, err
	}
	return agent.RestoredAndAccepted, err
}

// FromFiles makes a snapshot, in a directory, of some files and of the node's own in place of those that are "".
func FromFiles(ctx context.Context, h node.Host, dir string, paths ovn.Pair[string]) (snapshot.Snapshot, error) {
	own, present, err := h.OpenCopy(ctx)
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	own.Close()
	if paths[ovn.SB] == "" && present.Copy.Lineages.SB == "" && present.Copy.Damage == "" {
		// A node that has never been promoted, or followed, has no global row.
		paths[ovn.SB], err = writeNewSB(ctx, dir, own.Path(ovn.SB))
		if err != nil {
			return snapshot.Snapshot{}, fmt.Errorf("this node has no SB to go with that NB; give one, or start the resource: %w", err)
		}
	}
	paths = ovn.Pair[string]{cmp.Or(paths[ovn.NB], own.Path(ovn.NB)), cmp.Or(paths[ovn.SB], own.Path(ovn.SB))}
	from, err := snapshot.Store{Dir: dir, Retention: h.Config.Retention}.TakeFiles(ctx, paths, h.Name, snapshot.Imported)
	if err == nil && !from.IsGood() {
		err = fmt.Errorf("that is no whole, undamaged copy: %s; give a sound file for each of NB and SB", cmp.Or(from.Copy.Damage, "a file is missing, or has no global row"))
	}
	return from, err
}
