package member

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// A copy of NB is held whenever something may take its writes or its note of the history: before the file is replaced, before
// a server starts on it, and when that server loses its leader. A leader may also overwrite the log or send its own file at any
// moment, so the present one is always held to its end. Once the member's log was compared with the leader's, checkHeld finds what the
// cluster lacks. northd makes SB again, so SB has no writes to lose.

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
		t.comparedTerm, t.searchedTerm = 0, 0 // the next leader may use the same number
		t.holdFile()
	case status.Connected && (t.isHeld || t.patientSince.IsZero()):
		t.isHeld, t.patientSince = false, t.Clock.Now()
	}
}

// holdOverwritten holds the states that leaders have overwritten in some of the copies that are held to their end.
func (r *Runner) holdOverwritten(ctx context.Context, isWanted func(Held) bool) (err error) {
	for _, held := range r.Disk.Held() {
		if held.Kind != HoldToItsEnd || !isWanted(held) {
			continue
		}
		if fault := r.Disk.HoldOverwritten(ctx, held); fault != nil {
			err = errors.Join(err, fmt.Errorf("look for overwritten entries in %s: %w", held.Name, fault))
		}
	}
	return err
}

// commit is the only way to replace the file, which is of some cluster or of none.
func (r *Runner) commit(ctx context.Context, old guard.ClusterID) (aside string, err error) {
	if !r.keepsLosses() {
		return r.Disk.Commit()
	}
	kind := HoldAsItIs
	if r.isMarked(old) {
		kind = HoldProvisional
	}
	if err := r.Disk.Hold(kind); err != nil {
		return "", fmt.Errorf("keep the old file: %w", err)
	}
	r.presentFile = ""
	if err := r.holdOverwritten(ctx, r.isPresent); err != nil {
		return "", err
	}
	for _, held := range r.Disk.Held() {
		if r.isPresent(held) {
			_ = r.Disk.Release(held) // it would only be compared a second time
		}
	}
	return r.Disk.Commit()
}
