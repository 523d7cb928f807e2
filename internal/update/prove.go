package update

import (
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// prove compares the copy that the new master began with, which the witness
// records, with this node's as the old image left it. Later writes do not matter.
func (u Update) prove(ctx context.Context, view pacemaker.View, saved snapshot.Snapshot, wasMaster bool) error {
	final, witness := saved.Copy, view.Witness
	recourse := "the data is in " + saved.Dir + "; see: ovndb-ocf snapshot restore"
	if witness == nil || witness.Master != view.Master() || witness.IsSealed() {
		// The new image has the shell agent, so the master itself must be asked.
		master, err := u.askMaster(ctx)
		if err != nil {
			return fmt.Errorf("%s is promoted, but could not be asked: %w", view.Master(), err)
		}
		witness = &guard.Witness{Lineages: master.Head.Lineages, Counts: master.Counts}
	}
	switch {
	case witness.Lineages != final.Lineages:
		return fmt.Errorf("the new master has lineage %v, not %v; %s", witness.Lineages.NB, final.Lineages.NB, recourse)
	case witness.Base == final.Digest:
		u.Say("%s is the master. The lineage is unchanged, and NB has every row and value that it had: %d switches, %d ports.",
			view.Master(), final.Counts.Switches, final.Counts.Ports)
	case witness.Base != "" && wasMaster || witness.Counts.HasCollapsedFrom(final.Counts):
		return fmt.Errorf("the new master's rows differ: it began with %d ports, and the old one ended with %d; %s", witness.Counts.Ports, final.Counts.Ports, recourse)
	default:
		u.Say("%s is the master. The lineage is unchanged, and it has %d ports where this node had %d. The rows could not be compared one by one.",
			view.Master(), witness.Counts.Ports, final.Counts.Ports)
	}
	return nil
}

// askMaster allows for a VIP that follows the promotion, and is on the old master until then.
func (u Update) askMaster(ctx context.Context) (master daemon.Master, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		if master, err = u.Network.AskMaster(ctx); err == nil && master.Writable || ctx.Err() != nil {
			return master, err
		}
		time.Sleep(pollInterval)
	}
}
