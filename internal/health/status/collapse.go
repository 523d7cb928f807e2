package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

// collapseMemory is how long a collapse that leaves some networks is reported. It may have been meant.
const collapseMemory = 24 * time.Hour

func (e Evidence) openLosses() (open []history.Recorded) {
	for _, r := range e.Losses {
		if r.State == history.IsOpen {
			r.Probes = nil
			open = append(open, r)
		}
	}
	return open
}

// recorded names the open losses, the newest first. One that may be a teardown is named for a day.
func (e Evidence) recorded(open []history.Recorded) (problems []Problem) {
	for _, r := range slices.Backward(open) {
		id := Word(r.ID)
		what := fmt.Sprintf("NB lost %s at %s, which reaches %d ports", r.Deleted(), r.Time.Local().Format(time.RFC3339), r.Ports)
		switch {
		case loss.IsCritical(r):
			problems = append(problems, problem(Critical, Collapse, "ovndb-ocf undo "+id,
				"%s; if that was meant, run ovndb-ocf accept --loss %s, and otherwise undo it", what, id))
		case r.IsCertain:
			problems = append(problems, problem(Warning, OpenLoss, "ovndb-ocf undo "+id,
				"%s; if that was meant, run ovndb-ocf accept --loss %s, and otherwise undo it", what, id))
		case !r.HasLapsed(e.Now):
			problems = append(problems, problem(Warning, OpenLoss, "ovndb-ocf losses",
				"%s, one call at a time; if that was a tenant's teardown, run ovndb-ocf accept --loss %s", what, id))
		}
	}
	return problems
}

// isOnRecord reports whether a loss that has a record accounts for rows that NB had at some time.
func (e Evidence) isOnRecord(had time.Time) bool {
	return slices.ContainsFunc(e.Losses, func(r history.Recorded) bool {
		return r.State != history.IsUndone && r.End.Add(time.Minute).After(had)
	})
}

// isStillReported reports whether a collapse is recent, or NB is empty to this day and no witness is on record.
func (e Evidence) isStillReported(collapsed time.Time, now guard.Counts) bool {
	return e.Now.Sub(collapsed) < collapseMemory || now.NBIsEmpty() && e.View.Witness == nil
}

// collapse looks for networks that this node once had, whichever agent runs.
func (e Evidence) collapse() []Problem {
	if e.Own == nil || e.Own.Interconnect || e.hasNoMaster() {
		return nil
	}
	own := cmp.Or(e.Master, e.Own)
	if own.Damage != "" || e.awaitsRows() && e.Master == nil || e.isCatchingUp() {
		return nil
	}
	now := own.Counts
	isResync := e.awaitsRows() && !now.NBIsEmpty()
	if loss := e.Loss; loss != nil && !isResync && !e.isOnRecord(loss.End) && e.isStillReported(loss.Time, now) {
		at := loss.Time.Local().Format(time.RFC3339)
		what := fmt.Sprintf("NB fell from %d ports to %d at %s (deleted: %s)", loss.Before.Ports, loss.After.Ports, at, loss.Deleted())
		if e.Journal != nil && e.Journal.Since.Before(loss.Time) {
			return []Problem{problem(levelOf(now, loss.Before), Collapse, "ovndb-ocf undo", "%s; if nobody meant that, undo it", what)}
		}
		for _, s := range e.Snapshots {
			if s.Reason == snapshot.BeforeLoss && s.Taken.Equal(loss.Time) {
				return []Problem{e.restoreBefore(s, now, what)}
			}
		}
		return []Problem{problem(levelOf(now, loss.Before), Collapse, "ovndb-ocf history "+Word(e.NBFile),
			"%s, and this node's log still has the rows; copy the file before it is compacted", what).on(e.Node)}
	}
	if problems := e.fallFromSnapshots(now); problems != nil {
		return problems
	}
	return e.emptiness(own)
}

// awaitsRows is true of a follower whose NB lacks even the global row. A resync deletes every row before it takes the master's.
func (e Evidence) awaitsRows() bool {
	isFollower := e.Raft == nil && e.Fault == nil && e.View.Master() != e.Node
	return isFollower && e.Own.Lineages.NB == ""
}

// isCatchingUp is true of a Raft member whose file has yet to get the cluster's rows. A member that joins begins with none.
func (e Evidence) isCatchingUp() bool {
	for _, db := range e.Raft {
		for _, peer := range db.Peers {
			if db.DB == ovn.NB.Short() && peer.Leader {
				return e.Own.Counts.NBLostFrom(peer.Counts) != "" || e.Own.Counts.NBIsEmpty() && !peer.Counts.NBIsEmpty()
			}
		}
	}
	return e.Raft != nil && e.Own.Lineages.NB == "" && e.Files[ovn.NB].WipedAt == 0
}

// fallFromSnapshots looks for a recent snapshot with far more rows, and no record of what became of them.
func (e Evidence) fallFromSnapshots(now guard.Counts) []Problem {
	for _, s := range e.Snapshots {
		isGrave := !e.IsWatched || levelOf(now, s.Copy.Counts) == Critical
		if lost := now.NBLostFrom(s.Copy.Counts); e.Now.Sub(s.Taken) < collapseMemory && lost != "" && isGrave && !e.isOnRecord(s.Taken) {
			if s.Reason == snapshot.BeforeLoss {
				return []Problem{e.restoreBefore(s, now, "NB has "+lost)}
			}
			return []Problem{problem(levelOf(now, s.Copy.Counts), Collapse, "ovndb-ocf snapshot list",
				"NB has %s that the snapshot %s has", lost, s.ID).on(e.Node)}
		}
	}
	return nil
}

// emptiness names a database that serves without networks, although no loss is on record here.
func (e Evidence) emptiness(own *guard.Copy) []Problem {
	now := own.Counts
	// The first switches of a new cloud come moments before their datapaths.
	if now.SBIsEmpty() && guard.LosesMost(now.Switches, now.Switches) && own.Lineages.Complete() {
		return []Problem{problem(Critical, guard.Empty, "",
			"SB is empty although NB has %d switches, so hypervisors have no flows; start northd, or see its log", now.Switches)}
	}
	if slices.ContainsFunc(e.Losses, func(r history.Recorded) bool { return r.State != history.IsUndone && r.After.Size() == 0 }) {
		return nil
	}
	if now.NBIsEmpty() && e.Saved.Exists() && e.Saved.Lineage != own.Lineages.NB {
		saved := savedOn{e.Saved, cmp.Or(e.View.Master(), e.Node)}
		return []Problem{saved.advice(Critical, guard.Empty, "a new NB without networks is served")}
	}
	if now.NBIsEmpty() && e.View.Witness == nil && e.Raft == nil && e.View.Master() != "" {
		return []Problem{problem(Warning, guard.Empty, "ovndb-ocf status",
			"NB is empty; if it had networks, the log of a node that was a follower may still have them").on("the other nodes")}
	}
	return nil
}

// levelOf is Critical once instances have lost their networks: without ACLs a port passes nothing, or everything.
func levelOf(now, had guard.Counts) Level {
	if now.Switches == 0 || now.Ports == 0 && had.Ports > 0 || now.ACLs == 0 && had.ACLs > 0 {
		return Critical
	}
	return Warning
}

// restoreBefore advises the snapshot of the moment before a loss. Each node dates its own, so the master's has another ID.
func (e Evidence) restoreBefore(s snapshot.Snapshot, now guard.Counts, what string) Problem {
	name, master := Word(s.ID), cmp.Or(e.View.Master(), e.Node)
	if master != e.Node {
		name = "before-loss"
	}
	return problem(levelOf(now, s.Copy.Counts), Collapse, "ovndb-ocf restore "+name,
		"%s; if nobody meant that, a snapshot has the moment before", what).on(master)
}
