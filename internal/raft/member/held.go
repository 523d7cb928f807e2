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
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// historyPatience is how long a leader has to write its history. One that ovn-ctl has started never does.
const historyPatience = 10 * time.Minute

// A copy of NB is held whenever something may take its writes: before the file is replaced, before a server starts on it, and
// when that server loses its leader, since the next may overwrite its log. A leader may also send its own file at any moment,
// so the present one is always held to its end. Once the node is a member with a leader, checkHeld finds what the cluster lacks.
// northd makes SB again, so SB has no writes to lose.

func (r *Runner) keepsLosses() bool { return r.DB.Side() == ovn.NB }

// hold does not keep a member from serving if it fails.
func (r *Runner) hold(kind HoldKind) {
	if !r.keepsLosses() {
		return
	}
	if err := r.Disk.Hold(kind); err != nil {
		r.remind(time.Hour, "%v: writes that only this node has might go unreported: %v", r.DB, err)
	}
}

// holdFile leaves out the entries of a provisional cluster's only member, which are all committed.
func (r *Runner) holdFile() {
	if !r.joining && (r.provisional == nil || !r.isAlone) {
		r.hold(HoldAsItIs)
	}
}

// holdPresentFile follows each compaction. It comes before the server's status is read, which is then later than any closed file.
func (r *Runner) holdPresentFile() {
	if file := r.Disk.FileID(); file != r.presentFile {
		r.presentFile = file
		r.hold(HoldToItsEnd)
	}
}

// isPresent reports whether a copy is the file that the server runs on, or did when the round began.
func (r *Runner) isPresent(held Held) bool {
	return held.Kind == HoldToItsEnd && (held.FileID == r.presentFile || held.FileID == r.Disk.FileID())
}

// holdIfLeaderless holds the file each time that the server loses its leader. A longer log shows that it had one between two looks.
func (t *maintainer) holdIfLeaderless(status ovsdb.ClusterStatus) {
	t.isAlone = len(status.Members) == 1
	switch {
	case !status.Connected && (!t.isHeld || status.Log.Next != t.heldNext):
		t.isHeld, t.heldNext = true, status.Log.Next
		t.holdFile()
	case status.Connected && (t.isHeld || t.connected.IsZero()):
		t.isHeld, t.connected = false, t.Clock.Now()
	}
}

// commit is the only way to replace the file, which is of some cluster or of none.
func (r *Runner) commit(old guard.ClusterID) (aside string, err error) {
	if !r.keepsLosses() {
		return r.Disk.Commit()
	}
	kind := HoldAsItIs
	if _, isProvisional := r.Disk.ProvisionalMark(old); isProvisional {
		kind = HoldProvisional
	}
	if err := r.Disk.Hold(kind); err != nil {
		return "", fmt.Errorf("keep the old file: %w", err)
	}
	r.presentFile = ""
	for _, held := range r.Disk.Held() {
		if r.isPresent(held) {
			_ = r.Disk.Release(held) // it would only be compared a second time
		}
	}
	return r.Disk.Commit()
}

// checkHeld compares the held copies with the leader's history, and keeps those that have acknowledged writes of their own.
func (r *Runner) checkHeld(ctx context.Context, status ovsdb.ClusterStatus, history raftguard.History, isOverdue bool) (err error) {
	cluster, term := guard.ClusterID(status.Cluster), uint64(status.Log.Term)
	if !r.keepsLosses() {
		return nil
	}
	// One loss is in each copy of a file that was held more than once.
	type branch struct {
		fork uint64
		end  raftguard.Position
	}
	var kept []branch
	for _, held := range slices.Backward(r.Disk.Held()) {
		if r.isPresent(held) {
			continue
		}
		if r.undecided[held.Name] && !history.IsUpTo(cluster, term) && !isOverdue {
			continue
		}
		log, hasRows, fault := r.Disk.ReadHeld(ctx, held)
		kinship, fork := compareHeld(held, log, history, status)
		this := branch{fork, log.End()}
		switch {
		case fault != nil || !hasRows || kinship == raftguard.Contained || log.Cluster != "" && slices.Contains(kept, this):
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

func compareHeld(held Held, log raftguard.Log, history raftguard.History, status ovsdb.ClusterStatus) (raftguard.Kinship, uint64) {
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
