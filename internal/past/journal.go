package past

import (
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// Journal is a node's own journal.
type Journal struct {
	Node guard.Node
	Of   func(ovn.DB) journal.Journal
}

func (j Journal) String() string { return "the journal" }

// Log implements Source.
func (j Journal) Log(_ context.Context, db ovn.DB) (history.Source, error) {
	return j.Of(db).Source, nil
}

// State implements Source. A journal's last state is the node's present one, which needs no restore. So without a time
// it takes the state before a loss that is still open, or else the last one that had networks, as when the files are gone.
func (j Journal) State(ctx context.Context, want Want, dir string) (State, error) {
	if !want.At.IsZero() || want.Rule == BeforeLoss || j.hasOpenLoss(ctx, want.DBs[0]) {
		state, err := fromLogs(ctx, j, want, dir)
		state.Node, state.IsChosen = string(j.Node), true
		return state, err
	}
	nb := j.Of(ovn.NB.In(want.DBs[0].IsInterconnect()))
	last := nb.LastWithNetworks(ctx)
	if last.Saved == nil {
		return State{}, fmt.Errorf("the journal of %s has no state with networks; see: ovndb-ocf status", j.Node)
	}
	written, err := nb.WritePair(ctx, last, j.Of(nb.DB.Other()), dir)
	state := State{Name: j.String(), Schema: nb.DB.Name(), Counts: last.Counts, Time: last.Time, Lineage: last.Lineage, Node: string(j.Node)}
	for _, db := range want.DBs {
		state.Paths[db.Side()] = written[db.Side()]
	}
	return state, err
}

// hasOpenLoss reports whether a client's deletions are the last loss, and nobody has made up for them.
func (j Journal) hasOpenLoss(ctx context.Context, db ovn.DB) bool {
	log, err := open(ctx, j, db, time.Time{})
	if err != nil {
		return false
	}
	defer log.Close()
	loss, isOpen := log.Unhealed()
	return isOpen && !loss.IsNewFile
}
