package agent

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// beginTerm makes the servers active, and records that in the witness and in NB.
// If the copy overrides the others, the floor rises above all of them.
func (a *Agent) beginTerm(ctx context.Context, view pacemaker.View, overrides bool) error {
	address := a.Servers.OwnAddress()
	activate := func() error {
		if err := a.Servers.Activate(ctx); err != nil {
			return fmt.Errorf("activate: %w", err)
		}
		if err := a.Servers.Claim(ctx, address); err != nil {
			return fmt.Errorf("write the Connection rows: %w", err)
		}
		return nil
	}
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return err
	}
	own := survey.Copy
	// A database gets its lineage from its first write.
	if !own.Lineages.Complete() {
		if err := activate(); err != nil {
			return err
		}
		if own.Head, err = a.Servers.Head(ctx); err != nil {
			return err
		}
	}
	term := max(a.election(view).NextTerm(), own.Stamp.Term+1, a.Memory.Head.Stamp.Term+1)
	witness := guard.Witness{
		Lineages: own.Lineages, Term: term, Master: a.Node, Address: address,
		Counts: own.Counts, Schemas: own.Schemas, Base: own.Digest,
	}
	// The floor stays where it was until the followers have had time to sync.
	continues := view.Witness != nil && view.Witness.Lineages.NB == own.Lineages.NB
	if continues && overrides {
		witness.Floor, witness.FloorDigest = term.First(), own.Digest
	} else if continues {
		witness.Floor, witness.FloorDigest = view.Witness.Floor, view.Witness.FloorDigest
	}
	if leading := a.Memory.Leading; leading != nil && own.Lineages == a.Memory.Head.Lineages && witness.Floor.Below(leading.Floor) {
		witness.Floor, witness.FloorDigest = leading.Floor, ""
	}
	// The old seal must be gone before the first write makes it untrue. Without
	// quorum a new OVN_REPL_INFO voids it, and monitor catches up later.
	if view.Quorate {
		if err := a.Cluster.SetWitness(ctx, witness); err != nil {
			return err
		}
	}
	if view.LastMaster != a.Node {
		if err := a.Cluster.SetLastMaster(ctx, a.Node); err != nil {
			return err
		}
	}
	if err := activate(); err != nil {
		return err
	}
	_, position := a.Files.ChangedSince(ovn.Position{})
	if err := a.Servers.Stamp(ctx, term.First()); err != nil {
		return fmt.Errorf("stamp: %w", err)
	}
	a.warn("drop the marks of the last term", a.Files.Settle())
	now := a.Clock.Now()
	a.Memory = Memory{
		Servers: a.Memory.Servers, Score: a.Memory.Score, SnapshotAt: a.Memory.SnapshotAt, SnapshotFault: a.Memory.SnapshotFault,
		Head: guard.Head{Lineages: own.Lineages, Stamp: term.First()}, Synced: true, RetryUntil: now.Add(firstSync),
		Leading: &Leading{
			Since: now, Stamped: now, Floor: witness.Floor, Position: position,
			// A term that ended without a seal may have left replicas behind and not said so.
			Unknown: !continues || !view.Witness.IsSealed() || view.Witness.Undrained,
		},
	}
	if continues && view.Witness.Master != a.Node && view.Witness.Master == view.LastMaster {
		a.Memory.Leading.Replicas = map[guard.Node]*Replica{view.Witness.Master: {}}
	}
	return nil
}

// isRecorded reports whether the witness and the stamp describe the running
// master. A restored CIB, a client that overwrote the stamp, "ovsdb-client
// restore" and a promotion by the shell agent each leave them at odds.
func (a *Agent) isRecorded(view pacemaker.View, head guard.Head) bool {
	witness, leading := view.Witness, a.Memory.Leading
	return witness.Names(a.Node, head) && !witness.IsSealed() && !head.Stamp.Below(witness.Floor) &&
		(leading == nil || !head.Stamp.Below(a.Memory.Head.Stamp) && !witness.Floor.Below(leading.Floor))
}
