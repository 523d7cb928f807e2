package member

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// historyPatience is how long a leader has to write its history. One that ovn-ctl has started never does.
const historyPatience = 10 * time.Minute

// searchPresentFile runs once in each term, when the leader has overwritten all that it will.
func (t *maintainer) searchPresentFile(ctx context.Context, term int64) error {
	if t.searchedTerm == term {
		return nil
	}
	if err := t.holdOverwritten(ctx, t.isPresent); err != nil {
		return err
	}
	t.searchedTerm = term
	return nil
}

// checkHeld compares the held copies with the leader's history, and keeps those that have acknowledged writes of their own.
func (r *Runner) checkHeld(ctx context.Context, status ovsdb.ClusterStatus, history raftguard.History, isOverdue bool) (err error) {
	cluster, term := guard.ClusterID(status.Cluster), uint64(status.Log.Term)
	if !r.keepsLosses() {
		return nil
	}
	isNewlyClosed := func(held Held) bool { return !r.isPresent(held) && !r.undecided[held.Name] }
	err = r.holdOverwritten(ctx, isNewlyClosed)
	areSearched := err == nil
	defer func() { r.heldLogs = nil }()
	// One loss is in each copy of a file that was held more than once. Another log may end at the same place by chance.
	type branch struct {
		server, lastID string
		fork           uint64
		end            raftguard.Position
	}
	var kept []branch
	all := r.Disk.Held()
	for i, held := range slices.Backward(all) {
		if r.isPresent(held) || held.Kind == HoldToItsEnd && !areSearched {
			continue
		}
		if r.undecided[held.Name] && !history.IsUpTo(cluster, term) && !isOverdue {
			continue
		}
		log, fault := r.readHeld(ctx, held)
		kinship, fork := r.kinshipOf(ctx, held, log.Log, all[:i], history, status)
		this := branch{log.Server, log.LastID, fork, log.End()}
		switch {
		case kinship == raftguard.Contained && r.hasReplacedAny(ctx, held, all[:i]):
			continue // or that one would pass for an earlier log of the present file
		case fault != nil || !log.hasRows || kinship == raftguard.Contained || log.Cluster != "" && slices.Contains(kept, this):
		case kinship != raftguard.Undecided:
			fault = r.keepLost(ctx, held, fork)
			if fault == nil {
				kept = append(kept, this)
			}
		case !isOverdue:
			r.noteUndecided(held)
			continue
		default:
			r.Log.Warnf("%v: the leader writes no history, so %s is saved as a snapshot without a comparison", r.DB, held.Name)
			fault = r.Disk.SaveHeld(ctx, held)
		}
		if fault == nil {
			delete(r.undecided, held.Name)
			fault = r.Disk.Release(held)
		}
		if fault != nil {
			err = errors.Join(err, fmt.Errorf("look for lost writes in %s: %w", held.Name, fault))
		}
	}
	return err
}

// kinshipOf lets the rows tell where a copy's note cannot be trusted.
func (r *Runner) kinshipOf(
	ctx context.Context, held Held, log raftguard.Log, older []Held, history raftguard.History, status ovsdb.ClusterStatus,
) (raftguard.Kinship, uint64) {
	cluster := guard.ClusterID(status.Cluster)
	kinship, fork := history.Compare(log, cluster, uint64(status.Log.Term))
	switch {
	case slices.Contains(history.Discards, log.Cluster):
	case held.Kind == HoldDiverged:
		return raftguard.Unrelated, 0
	case held.Kind == HoldProvisional && (log.Cluster == cluster || slices.Contains(history.Replaces, log.Cluster)):
		// An image from before its peers joined has gone on alone, and used their terms again.
		return raftguard.Unrelated, 0
	case held.Kind == HoldProvisional && kinship == raftguard.Unrelated && log.Start == 1 && log.Received == 0:
		// This node created it, so any standalone file that it came from is held too.
		return kinship, log.Start
	case kinship == raftguard.Contained && r.isJoined(ctx, held, older):
		return raftguard.Unrelated, fork
	}
	return kinship, fork
}

// noteUndecided spares a copy another read until there is news.
func (r *Runner) noteUndecided(held Held) {
	if r.undecided == nil {
		r.undecided = map[string]bool{}
	}
	r.undecided[held.Name] = true
}

func (r *Runner) keepLost(ctx context.Context, held Held, fork uint64) error {
	loss, err := r.Disk.KeepLost(ctx, held, fork)
	if err != nil || loss == nil {
		return err
	}
	r.Log.Record(events.Loss, loss, "%v: %v; see: ovndb-ocf raft status", r.DB, loss)
	return r.Server.PublishLosses(ctx)
}

// tellLosses puts back a loss that the database has dropped, and lets go of one that an operator has dismissed.
func (t *maintainer) tellLosses(ctx context.Context) error {
	if !t.keepsLosses() || t.since(t.toldLosses) < scrubInterval {
		return nil
	}
	t.toldLosses = t.Clock.Now()
	return t.Server.PublishLosses(ctx)
}
