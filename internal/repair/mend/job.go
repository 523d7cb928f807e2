package mend

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// job is something to mend. The zero value is none.
type job struct {
	kind jobKind
	loss guard.LossID
}

type jobKind int

// The kinds, the most urgent first.
const (
	forHold jobKind = iota + 1
	// forPorts is for a loss that has deleted ports in use and tripped no hold, as when they go one at a time.
	forPorts
	forLostWrites
)

func (j job) String() string {
	if j.kind == forHold {
		return "the hold for the loss " + string(j.loss)
	}
	return "the loss " + string(j.loss)
}

func (w *Watcher) nextJob() job {
	if !w.standing.setting.Mends {
		return job{}
	}
	if hold := w.standing.hold; hold != nil {
		return job{forHold, hold.Loss}
	}
	for _, t := range slices.Backward(w.takings) {
		if t.cutsOff && t.isOpen() && t.RecordedIn() != "" && !w.isLetThrough(t) {
			return job{forPorts, t.RecordedIn()}
		}
	}
	for _, global := range w.tailer.Rows().Rows(ovn.NB.Global()) {
		for _, writes := range guard.OpenLosses(dbfile.LossesIn(global.Get("external_ids"))) {
			if writes.Node == w.name {
				return job{forLostWrites, writes.ID}
			}
		}
	}
	return job{}
}

// isLetThrough reports whether an operator has turned the brake off, or has released it since a transaction.
func (w *Watcher) isLetThrough(t taking) bool {
	return !w.standing.brake.On || t.Date.Before(w.standing.brake.Released)
}

// isOfJob reports whether the job calls for the undo of a loss.
func (w *Watcher) isOfJob(r history.Recorded) bool {
	if w.job.kind == forHold {
		return w.standing.hold != nil && w.standing.hold.Covers(r)
	}
	return r.State == history.IsOpen
}
