package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// heedNotes does what another node has asked of this member, and has the leader list the members.
func (t *maintainer) heedNotes(ctx context.Context, status ovsdb.ClusterStatus) error {
	known, err := t.readNotes(ctx)
	if err != nil {
		return err
	}
	t.noteSuccessor(status, known)
	if known.get(compactKey) == shortID(status.Server) {
		err = t.compact(ctx, status)
	}
	if !status.Leader {
		return err
	}
	var wanted Config
	if text := known.get(timerKey); wanted.SetElectionTimer(text) == nil {
		t.ready = false // the next step follows at once
		err = errors.Join(err, t.takeTimerStep(ctx, status, int64(wanted.ElectionTimer)))
	}
	return errors.Join(err, t.publishMembers(ctx, status, known))
}

// savePeriodically takes the first snapshot at once: it is how the node remembers the cluster if it loses its file.
func (t *maintainer) savePeriodically(ctx context.Context) error {
	if !t.nextSnapshot.IsZero() && (t.SnapshotInterval == 0 || time.Now().Before(t.nextSnapshot)) {
		return nil
	}
	t.nextSnapshot = time.Now().Add(t.SnapshotInterval)
	defer debug.FreeOSMemory()
	if err := t.save(ctx, snapshot.Periodic); err != nil {
		t.nextSnapshot = time.Now().Add(min(t.SnapshotInterval, peerAudit))
		return fmt.Errorf("no snapshot: %w", err)
	}
	return nil
}

// scrub mends a damaged file, and tells the peers what it cannot mend.
func (t *maintainer) scrub(ctx context.Context, status ovsdb.ClusterStatus) error {
	if time.Since(t.scrubbed) < scrubInterval {
		return nil
	}
	t.scrubbed = time.Now()
	info, _ := os.Stat(t.File) // a missing file has an identity too
	// A disk can spoil a file and leave its dates alone.
	state, fault := fmt.Sprint(dbfile.Identity(info), status.Log.Committed(), t.scrubbed.Truncate(time.Hour)), ""
	if state != t.scrubbedFile {
		if fault = t.fileFault(ctx); fault != "" && !t.Disk().IsFull() && t.mend(ctx, fault) == nil {
			fault = ""
		}
	}
	if t.scrubbedFile = state; fault != "" {
		t.scrubbedFile = ""
		t.remind(peerAudit, "%v: the file is damaged, and could not be written again: %s", t.DB, fault)
	}
	if !status.Connected {
		return nil
	}
	known, err := t.readNotes(ctx)
	if err != nil {
		return err
	}
	served, err := t.servedSchema(ctx)
	if err != nil {
		return err
	}
	return t.publishFault(ctx, status.Server, cmp.Or(t.diverged, t.fault(fault, string(served.Version))), known)
}

// audit warns of a split, since a member never leaves its cluster for another on its own judgement.
// It has this member rebuilt if its rows differ from those of all the others, which agree.
func (t *maintainer) audit(ctx context.Context, status ovsdb.ClusterStatus) error {
	rowsAreDue := time.Since(t.compared) >= rowAudit
	if time.Since(t.audited) < peerAudit && !rowsAreDue {
		return nil
	}
	t.audited = time.Now()
	states := raftguard.PeerStates{Answers: append(t.AskPeers(ctx), t.askServer(ctx)), Witnessed: guard.ClusterID(status.Cluster)}
	for _, rival := range raftguard.RivalsOf(states.Witnessed, states.Answers) {
		t.remind(0, "%v is split: cluster %v runs beside this one; see: ovndb-ocf raft status", t.DB, rival)
	}
	if known, err := t.readNotes(ctx); err == nil && status.Leader && known.listing().HasUnlisted(states.Answers) {
		return t.publishMembers(ctx, status, "")
	}
	if len(status.Members) != len(states.Answers) {
		t.remind(time.Hour, "%v has %d members, and the list of peers has %d; see: ovndb-ocf raft status", t.DB, len(status.Members), len(states.Answers))
	}
	if rowsAreDue {
		t.compared = time.Now()
	}
	if !raftguard.ClusterOf(states.Witnessed, states.Answers).CountsDiffer() && t.diverged == nil && (!rowsAreDue || !IsSmall(states)) {
		return nil
	}
	defer debug.FreeOSMemory()
	for i := range states.Answers {
		states.Answers[i].Fault = nil
	}
	if !t.CompareRows(ctx, states) {
		return nil
	}
	own := states.Answers[len(states.Answers)-1]
	agreeing := slices.DeleteFunc(raftguard.ClusterOf(own.Cluster, states.Answers), func(a raftguard.Answer) bool { return a.Fault != nil || !a.Connected || a.Closed })
	if t.diverged = own.Fault; own.Fault == nil || 2*len(agreeing) <= len(status.Members) {
		return nil
	} else if err := t.saveMemory(ctx); err != nil {
		return err
	}
	return t.giveUpFile("%s", own.Fault.Message)
}
