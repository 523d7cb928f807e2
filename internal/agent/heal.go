package agent

import (
	"context"
	"errors"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// heal brings back a copy that is missing, recreated or damaged: from another
// of OVN's directories, and from a snapshot if that is newer or all there is.
func (a *Agent) heal(ctx context.Context) error {
	if err := a.rollBack(ctx); err != nil {
		return err
	}
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return err
	}
	if survey.Copy.Damage != "" {
		a.Log.Record(events.Damage, survey.Copy, "at the start, %s", survey.Copy.Damage)
	}
	if !survey.Copy.MayNeedHealing() {
		return nil
	}
	// An unknown witness might vouch for the copy.
	view, err := a.Pacemaker.View(ctx)
	if err = errors.Join(err, view.WitnessFault); err != nil {
		return err
	}
	healedBy := func(source guard.Copy) guard.WhichFiles {
		damaged := guard.WhichFiles{NB: survey.Files[ovn.NB].Damaged, SB: survey.Files[ovn.SB].Damaged}
		return guard.Heals(source, survey.Copy, damaged, view.Witness)
	}
	var snapshots []snapshot.Snapshot
	for _, s := range a.Snapshots.List() {
		if !s.IsClustered() && healedBy(s.Copy).Any() {
			snapshots = append(snapshots, s)
		}
	}
	elsewhere, found := a.bestCopyElsewhere(ctx, view, healedBy)
	if found && (len(snapshots) == 0 || !elsewhere.Copy.Stamp.Below(snapshots[0].Copy.Stamp)) {
		a.Log.Record(events.Heal, elsewhere.Copy,
			"the databases are not where this OVN expects them; using those in %s (stamp %v, %d ports)",
			elsewhere.Dir, elsewhere.Copy.Stamp, elsewhere.Copy.Counts.Ports)
		return a.Files.UseCopyElsewhere(ctx, elsewhere, a.saver(snapshot.BeforeRestore))
	}
	for _, s := range snapshots {
		files := healedBy(s.Copy)
		if err = a.Snapshots.Restore(ctx, s, ovn.Pair[bool]{files.NB, files.SB}, a.saver(snapshot.BeforeRestore)); err == nil {
			a.announceHeal(ctx, survey.Copy, s, view.Witness)
			return nil
		}
		a.warn("restore "+s.ID, err)
	}
	return nil
}

// healing is the evidence for a heal from a snapshot.
type healing struct {
	Was      guard.Copy `json:"was"`
	Snapshot guard.Copy `json:"snapshot"`
	Lost     []string   `json:"lost,omitzero"`
}

// announceHeal logs why the copy was healed, and what it may lack now.
func (a *Agent) announceHeal(ctx context.Context, was guard.Copy, from snapshot.Snapshot, witness *guard.Witness) {
	cause := "a database had been recreated"
	if was.Damage != "" {
		cause = was.Damage
	} else if was.Missing != "" {
		cause = was.Missing + " did not exist"
	}
	healed, _ := a.Files.Survey(ctx) // it only adorns the event
	outcome := "it has the seal, so nothing is lost"
	if !witness.SealIsIn(from.Copy.Head) {
		outcome = "unless another node has them, later writes are lost: " + lostRows(healed)
	}
	const message = "healed the copy (%d ports) from snapshot %s (stamp %v, %d ports), because %s; %s"
	a.Log.Record(events.Heal, healing{was, from.Copy, healed.Orphans}, message,
		was.Counts.Ports, from.ID, from.Copy.Stamp, from.Copy.Counts.Ports, cause, outcome)
}

func (a *Agent) bestCopyElsewhere(
	ctx context.Context, view pacemaker.View, healedBy func(guard.Copy) guard.WhichFiles,
) (best dbfile.CopyElsewhere, found bool) {
	if a.Config.IgnoresCopiesElsewhere && view.Witness == nil && view.LastMaster == "" {
		return best, false
	}
	for _, elsewhere := range a.Files.CopiesElsewhere(ctx) {
		if healedBy(elsewhere.Copy).NB && (!found || elsewhere.Copy.IsNewerThan(best.Copy)) {
			best, found = elsewhere, true
		}
	}
	return best, found
}

// rollBack undoes a resync that was cut off between emptying a file and filling it.
func (a *Agent) rollBack(ctx context.Context) error {
	return a.replacing(func() error {
		rolledBack, err := a.Files.RollBack(ctx)
		if rolledBack {
			a.Log.Record(events.Heal, nil, "a resync was cut off and left a database empty; rolled it back to its previous contents")
		}
		return err
	})
}
