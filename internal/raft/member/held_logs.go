package member

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// heldLog is what a held copy says of itself.
type heldLog struct {
	raftguard.Log
	hasRows bool
}

// readHeld reads each copy once, however long the member waits.
func (r *Runner) readHeld(ctx context.Context, held Held) (heldLog, error) {
	if log, isRead := r.heldLogs[held.Name]; isRead {
		return log, nil
	}
	log, hasRows, err := r.Disk.ReadHeld(ctx, held)
	if err != nil {
		return heldLog{}, err
	}
	if r.heldLogs == nil {
		r.heldLogs = map[string]heldLog{}
	}
	r.heldLogs[held.Name] = heldLog{log, hasRows}
	return r.heldLogs[held.Name], nil
}

// logOf gives no entries for a copy that cannot be read, which checkHeld reports.
func (r *Runner) logOf(ctx context.Context, held Held) raftguard.Log {
	log, _ := r.readHeld(ctx, held)
	return log.Log
}

// earlierLogs describes the held copies that the present file has grown from, through any compactions of the member's own.
func (r *Runner) earlierLogs(ctx context.Context, present raftguard.Log) (logs []raftguard.Log) {
	all, presentFile := r.Disk.Held(), r.Disk.FileID()
	isAncestor, oldest := map[string]bool{presentFile: true}, present
	for _, held := range slices.Backward(all) {
		if held.Kind != HoldToItsEnd || held.FileID == presentFile {
			continue
		}
		log := r.logOf(ctx, held)
		// A server's next file always begins later, so someone has put an older file in this one's place.
		// The round's own file may have been compacted since it was scanned.
		if log.Start >= oldest.Start && held.FileID != r.presentFile {
			continue
		}
		// A leader's file owes nothing to any before it.
		if !oldest.IsCompactedFrom(log) {
			break
		}
		isAncestor[held.FileID], oldest = true, log
		logs = append(logs, log)
	}
	for _, held := range all {
		if held.Kind == HoldAsItIs && isAncestor[held.FileID] {
			logs = append(logs, r.logOf(ctx, held))
		}
	}
	return logs
}

// hasReplaced reports whether someone has put a copy's file in the place of an older copy's. A server's next file always begins later.
func (r *Runner) hasReplaced(ctx context.Context, held, older Held) bool {
	return held.FileID != older.FileID && r.logOf(ctx, older).Start >= r.logOf(ctx, held).Start
}

// hasReplacedAny looks only at the copies that are held to their end.
func (r *Runner) hasReplacedAny(ctx context.Context, held Held, older []Held) bool {
	return held.Kind == HoldToItsEnd && slices.ContainsFunc(older, func(other Held) bool {
		return other.Kind == HoldToItsEnd && !r.isPresent(other) && r.hasReplaced(ctx, held, other)
	})
}

// isJoined reports whether older copies show that a copy's note is not of its own rows.
func (r *Runner) isJoined(ctx context.Context, held Held, older []Held) bool {
	log := r.logOf(ctx, held)
	return slices.ContainsFunc(older, func(other Held) bool {
		return !r.isPresent(other) && !r.hasReplaced(ctx, held, other) && log.IsJoinedTo(r.logOf(ctx, other))
	})
}
