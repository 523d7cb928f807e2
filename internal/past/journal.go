package past

import (
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/usage"
)

// Journal is a node's own journal.
type Journal struct {
	Node guard.Node
	Of   func(ovn.DB) journal.Journal
}

func (j Journal) String() string { return "the journal" }

// CheckHas says what to give instead, if nothing of a database has been recorded.
func (j Journal) CheckHas(db ovn.DB) error {
	if len(j.Of(db).Generations()) == 0 {
		return usage.Errorf("%s has no journal of %v; give one FILE, such as %s", j.Node, db, j.Of(db).Path())
	}
	return nil
}

// Log implements Source.
func (j Journal) Log(_ context.Context, db ovn.DB) (history.Opener, error) {
	return j.Of(db).OpenLogs, nil
}

// State implements Source. A journal's last state is the node's present one, which needs no restore. So without a time
// it takes the state before a loss that is still open, or else the last one that had networks, as when the files are gone.
func (j Journal) State(ctx context.Context, want Want, dir string) (State, error) {
	if want.At.IsZero() && want.Rule != BeforeLoss {
		want = j.beforeOpenLoss(ctx, want)
	}
	if !want.At.IsZero() || want.Rule == BeforeLoss {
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
	state := State{
		Name: j.String(), Schema: nb.DB.Name(),
		Counts: last.Counts, Time: last.Time, Lineage: last.Lineage, Node: string(j.Node),
	}
	for _, db := range want.DBs {
		state.Paths[db.Side()] = written[db.Side()]
	}
	return state, err
}

// beforeOpenLoss changes nothing unless a client's work is the last loss, and that is open.
func (j Journal) beforeOpenLoss(ctx context.Context, want Want) Want {
	log, err := open(ctx, j, want.DBs[0], time.Time{})
	if err != nil {
		return want
	}
	defer log.Close()
	_, isInCounts := log.Unhealed()
	switch loss, isOpen := log.OpenLoss(); {
	case !isOpen || loss.IsNewFile:
	case isInCounts:
		want.Rule = BeforeLoss
	default:
		want.At = loss.Whole
	}
	return want
}
