package member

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
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// upkeep is the real Server.Upkeep of one member.
type upkeep struct {
	raft.Node
	// server is that member's ID.
	server  string
	upgrade upgrade

	scrubbed, audited, compared time.Time
	// scrubbedFile is the state of the file at the last scrub that found nothing.
	scrubbedFile string
	diverged     *guard.Reason
	reminded     reminders
}

func (h *hostServer) Upkeep(ctx context.Context, status ovsdb.ClusterStatus) (outcome Upkeep, err error) {
	if h.upkeep == nil || h.upkeep.server != status.Server {
		h.upkeep = &upkeep{Node: h.Node, server: status.Server, compared: time.Now().Add(scrubInterval - rowAudit)}
	}
	t := h.upkeep
	if !status.Connected {
		return outcome, t.scrub(ctx, status)
	}
	isBusy, requestsErr := t.heedRequests(ctx, status)
	upgradeErr := t.upgradeIfDue(ctx, status)
	unfit, auditErr := t.audit(ctx, status)
	return Upkeep{IsBusy: isBusy, Unfit: unfit}, errors.Join(requestsErr, upgradeErr, auditErr, t.scrub(ctx, status))
}

func (t *upkeep) remind(interval time.Duration, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if t.reminded.isDue(text, interval, time.Now()) {
		t.Log.Warnf("%s", text)
	}
}

// heedRequests does what another node has asked of this member, and reports whether a next step follows at once.
func (t *upkeep) heedRequests(ctx context.Context, status ovsdb.ClusterStatus) (isBusy bool, err error) {
	known, err := t.GlobalKeys(ctx)
	if err != nil {
		return false, err
	}
	if known.Get(raft.CompactKey) == raft.ShortID(status.Server) {
		err = t.Compact(ctx, status)
	}
	var wanted raft.Config
	if !status.Leader || wanted.SetElectionTimer(known.Get(raft.TimerKey)) != nil {
		return false, err
	}
	return true, errors.Join(err, t.TakeTimerStep(ctx, status, int64(wanted.ElectionTimer)))
}

// scrub mends a damaged file, and tells the peers what it cannot mend.
func (t *upkeep) scrub(ctx context.Context, status ovsdb.ClusterStatus) error {
	if time.Since(t.scrubbed) < scrubInterval {
		return nil
	}
	t.scrubbed = time.Now()
	info, _ := os.Stat(t.File) // a missing file has an identity too
	// A disk can spoil a file and leave its dates alone.
	state, fault := fmt.Sprint(dbfile.Identity(info), status.Log.Committed(), t.scrubbed.Truncate(time.Hour)), ""
	if state != t.scrubbedFile {
		fault = t.FileFault(ctx)
		if fault != "" && !t.Disk().IsFull() && t.Mend(ctx, fault) == nil {
			fault = ""
		}
	}
	t.scrubbedFile = state
	if fault != "" {
		t.scrubbedFile = ""
		t.remind(peerAudit, "%v: the file is damaged, and could not be written again: %s", t.DB, fault)
	}
	if !status.Connected {
		return nil
	}
	known, err := t.GlobalKeys(ctx)
	if err != nil {
		return err
	}
	served, err := t.servedSchema(ctx)
	if err != nil {
		return err
	}
	return t.PublishFault(ctx, status.Server, cmp.Or(t.diverged, t.Fault(fault, string(served.Version))), known)
}

// audit warns of a split, since a member never leaves its cluster for another on its own judgement.
// It says that this member is unfit if its rows differ from those of all the others, which agree.
func (t *upkeep) audit(ctx context.Context, status ovsdb.ClusterStatus) (unfit string, err error) {
	rowsAreDue := time.Since(t.compared) >= rowAudit
	if time.Since(t.audited) < peerAudit && !rowsAreDue {
		return "", nil
	}
	t.audited = time.Now()
	states := raftguard.PeerStates{Answers: append(t.AskPeers(ctx), t.AskServer(ctx)), Witnessed: guard.ClusterID(status.Cluster)}
	// Answers that were cut short say nothing of the peers.
	if err := ctx.Err(); err != nil {
		return "", err
	}
	for _, rival := range raftguard.RivalsOf(states.Witnessed, states.Answers) {
		t.remind(0, "%v is split: cluster %v runs beside this one; see: ovndb-ocf raft status", t.DB, rival)
	}
	if len(status.Members) != len(states.Answers) {
		const message = "%v has %d members, and the list of peers has %d; see: ovndb-ocf raft status"
		t.remind(time.Hour, message, t.DB, len(status.Members), len(states.Answers))
	}
	if rowsAreDue {
		t.compared = time.Now()
	}
	isSuspect := raftguard.ClusterOf(states.Witnessed, states.Answers).CountsDiffer() || t.diverged != nil
	if !isSuspect && (!rowsAreDue || !raft.IsSmall(states)) {
		return "", nil
	}
	defer debug.FreeOSMemory()
	for i := range states.Answers {
		states.Answers[i].Fault = nil
	}
	if !t.CompareRows(ctx, states) {
		return "", nil
	}
	own := states.Answers[len(states.Answers)-1]
	cannotAgree := func(a raftguard.Answer) bool { return a.Fault != nil || !a.Connected || a.Closed }
	agreeing := slices.DeleteFunc(raftguard.ClusterOf(own.Cluster, states.Answers), cannotAgree)
	t.diverged = own.Fault
	if own.Fault == nil || 2*len(agreeing) <= len(status.Members) {
		return "", nil
	} else if err := t.SaveMemory(ctx); err != nil {
		return "", err
	}
	return own.Fault.Message, nil
}
