package agent

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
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
		if err := a.Servers.SetConnections(ctx, address); err != nil {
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
	// A client may have overwritten the stamp, and a restored CIB the floor.
	own.Stamp.Term = max(own.Stamp.Term, a.notes.Head.Stamp.Term)
	witness := a.election(view).NextWitness(a.Node, own, overrides)
	witness.Address = address
	if leading := a.leading(); leading != nil && own.Lineages == a.notes.Head.Lineages && witness.Floor.Below(leading.Floor) && leading.Floor.Term < witness.Term {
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
	_, position := a.Files.ChangedSince(dbfile.Position{})
	if err := a.Servers.Stamp(ctx, witness.Term.First()); err != nil {
		return fmt.Errorf("stamp: %w", err)
	}
	a.warn("drop the marks of the last term", a.Files.DropMarks())
	a.rememberTerm(witness, view, position)
	return nil
}

func (a *Agent) rememberTerm(witness guard.Witness, before pacemaker.View, position dbfile.Position) {
	now, last := a.Clock.Now(), before.Witness
	leading := &Leading{Since: now, Stamped: now, Floor: witness.Floor, Position: position, Unknown: true}
	if last != nil && last.Lineages.NB == witness.Lineages.NB {
		// A term that ended without a seal may have left replicas behind and not
		// said so, but its own master has missed nothing yet.
		leading.Unknown = !last.IsSealed() || last.Undrained
		if last.Master != a.Node && last.Master == before.LastMaster {
			leading.Replicas = map[guard.Node]*Replica{last.Master: {}}
		}
	}
	a.startLeading(leading, guard.Head{Lineages: witness.Lineages, Stamp: witness.Term.First()})
}
