package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// replicaTarget is a node under active/backup. Wherever the replica is, and whether or not it runs, agent.Restore saves its copy
// and swaps it, and the followers replicate that.
type replicaTarget struct{ node.Host }

func (replicaTarget) Scratch() (string, error) { return inTempDir() }

func (r replicaTarget) Plan(ctx context.Context, state past.State, scratch string) (plan Plan, err error) {
	if r.Interconnect {
		return plan, errors.New("the interconnect does not run under Raft here; write its files with --output")
	}
	if err := r.checkRole(state); err != nil {
		return plan, err
	}
	plan.State = state
	from, err := r.snapshotOf(ctx, &plan.State, scratch)
	if err != nil {
		return plan, err
	}
	pair, present, err := r.Copy().Open(ctx)
	if err != nil {
		return plan, err
	}
	defer pair.Close()
	for _, db := range ovn.Both {
		if err := plan.Effects.compare(ctx, db, pair, plan.State.Paths[db]); err != nil {
			return plan, err
		}
	}
	plan.Present, plan.Wanted = fmt.Sprintf("on %s: %s", r.Name, describe(present.Copy)), describe(from.Copy)
	if present.Copy.Damage != "" {
		plan.remark("Only what precedes the damage is counted: %s.", present.Copy.Damage)
	}
	if from.Reason == snapshot.Imported {
		plan.remark("Whatever that lacks is undone. The present copy is saved first.")
	} else {
		plan.remark("Every change since %s is undone. The present copy is saved first.", from.Taken.Local().Format(time.RFC1123))
	}
	if rivals := r.rivals(); len(rivals) > 0 {
		plan.remark("The shell agent could promote another copy over it, so the resource is banned from %v.", rivals)
	}
	plan.run = func(ctx context.Context) ([]string, error) {
		outcome, err := loadAndChoose(ctx, r.Host, from)
		if err != nil {
			return nil, err
		}
		return []string{"Restored. " + r.whatFollows(outcome)}, nil
	}
	return plan, nil
}

func describe(c guard.Copy) string {
	return fmt.Sprintf("lineage %v, stamp %v, %v", c.Lineages.NB, c.Stamp, c.Counts)
}

func (r replicaTarget) isStopped() bool { return r.View().Hosts[r.Name].Role == pacemaker.Stopped }

// checkRole refuses a follower.
func (r replicaTarget) checkRole(state past.State) error {
	master := r.View().Master()
	if master == "" || master == r.Name || r.isStopped() {
		return nil
	}
	with := ""
	if state.Snapshot != nil {
		with = ", with a snapshot of its own or a copy of " + state.Snapshot.Dir
	}
	return fmt.Errorf("the master would overwrite this copy at once; run this on %s%s, or disable the resource first", master, with)
}

// rivals are the hosts on which the shell agent could promote another copy over the restored one.
func (r replicaTarget) rivals() []guard.Node {
	view := r.View()
	if !view.Quorate || r.Fault != nil || view.Master() != "" || !r.isStopped() {
		return nil
	}
	return view.UnguardedRivalsOf(r.Name)
}

func (r replicaTarget) whatFollows(outcome agent.Restored) string {
	switch outcome {
	case agent.RestoredAndServing:
		return "The master serves it, and the followers are replicating it."
	case agent.RestoredAndAccepted:
		return "Pacemaker will now promote this node; see: ovndb-ocf status"
	case agent.RestoredAndChosen:
		return "The replica is stopped, and becomes the master when the resource starts."
	case agent.RestoredWithBans:
		return "Start the resource, and once this node is the master, run: pcs resource clear " + status.Word(r.Resource.Parent)
	}
	return "The replica is stopped. Once it runs it follows a master, if there is one; if not, see: ovndb-ocf accept"
}

// loadAndChoose also makes a stopped node the next master, if there is none.
func loadAndChoose(ctx context.Context, h node.Host, from snapshot.Snapshot) (agent.Restored, error) {
	outcome, err := Load(ctx, h, from)
	if err != nil || outcome != agent.RestoredAtRest || h.Fault != nil {
		return outcome, err
	}
	ctx, cancel := context.WithTimeout(ctx, node.ClusterTimeout)
	defer cancel()
	view, _ := h.Pacemaker.View(ctx) // one that cannot be read has no quorum
	if view.Master() != "" || !view.Quorate || view.WitnessFault != nil {
		return outcome, nil // the copy is restored all the same
	}
	outcome, err = agent.RestoredAndChosen, agent.AcceptRestored(ctx, h.Pacemaker, h.Name, from.Copy)
	for _, rival := range view.UnguardedRivalsOf(h.Name) {
		outcome, err = agent.RestoredWithBans, errors.Join(err, h.Pacemaker.Ban(ctx, h.Resource, rival))
	}
	return outcome, err
}

// Load replaces the copy. Once begun, that is better finished than interrupted.
func Load(ctx context.Context, h node.Host, from snapshot.Snapshot) (outcome agent.Restored, err error) {
	defer progress.Begin(ctx, "loading the files").End()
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

func loadInContainer(ctx context.Context, h node.Host, bundle container.Container, from snapshot.Snapshot) (agent.Restored, error) {
	view := h.Pacemaker.WithReports(ctx, h.View())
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

// snapshotOf returns a state as a snapshot of standalone files, with the node's own in place of one that the state lacks.
// The state gets standalone files if it had a Raft member's.
func (r replicaTarget) snapshotOf(ctx context.Context, state *past.State, scratch string) (from snapshot.Snapshot, err error) {
	if state.IsClustered {
		*state, err = state.InStandaloneFiles(ctx, scratch)
	} else if state.Snapshot != nil {
		return *state.Snapshot, nil
	}
	if err != nil {
		return from, err
	}
	own, present, err := r.Copy().Open(ctx)
	if err != nil {
		return from, err
	}
	own.Close()
	paths := ovn.Pair[string]{cmp.Or(state.Paths[ovn.NB], own.Path(ovn.NB)), cmp.Or(state.Paths[ovn.SB], own.Path(ovn.SB))}
	if state.Paths[ovn.SB] == "" && present.Copy.Lineages.SB == "" && present.Copy.Damage == "" {
		// A node that has never been promoted, or followed, has no global row.
		paths[ovn.SB] = filepath.Join(scratch, "new-"+ovn.SB.FileName())
		if err := writeNewSB(ctx, paths[ovn.SB], own.Path(ovn.SB)); err != nil {
			return from, fmt.Errorf("this node has no SB to go with that NB; give one, or start the resource: %w", err)
		}
	}
	store := snapshot.Store{Dir: filepath.Join(scratch, "snapshot"), Retention: r.Config.Retention}
	from, err = store.TakeFiles(ctx, paths, r.Name, snapshot.Imported)
	if err == nil && !from.IsGood() {
		why := cmp.Or(from.Copy.Damage, "a file is missing, or has no global row")
		err = fmt.Errorf("that is no whole, undamaged copy: %s; give a sound file for each of NB and SB", why)
	}
	return from, err
}

// writeNewSB writes an SB with nothing but its global row, in the schema of another, for northd to fill.
func writeNewSB(ctx context.Context, path, like string) error {
	blank, err := dbfile.ReadFile(ctx, like, nil)
	if err != nil {
		return err
	}
	if blank.Database == nil {
		return fmt.Errorf("%s has no schema", like)
	}
	return statefile.Create(path, 0o600, func(w io.Writer) error { return ovsdb.WriteWithRow(w, blank.Schema, ovn.SB.Global()) })
}
