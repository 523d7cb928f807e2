package mend

import (
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

type taking struct {
	*loss.Transaction
	seen time.Time
	// client is the transaction's comment, and isRepeat says that it takes a row which a mend has brought back.
	client   string
	isRepeat bool
	// cutsOff says that it deletes an instance's port that was up.
	cutsOff bool
}

func (t taking) isOpen() bool { return t.IsInCertainLoss() && !t.HasEnded() }

func (w *Watcher) noteTaking(t *loss.Transaction, entry history.Entry) {
	client, _, _ := strings.Cut(entry.Comment, "\n")
	w.takings = append(w.takings, taking{
		Transaction: t, seen: time.Now(), client: client,
		isRepeat: w.mended.isTakenBy(t, entry.Changes), cutsOff: slices.ContainsFunc(entry.Changes, deletesPortInUse),
	})
}

func deletesPortInUse(d ovsdb.Difference) bool {
	isInstances := d.Table == neutron.Port.Table() && d.A.Get("type").Text() == ""
	return isInstances && !d.InB && d.A.Get("up").Text() == "true" && ovn.IsNeutrons(d.A)
}

// forgetTakings keeps those that are, or may yet be, part of an open loss.
func (w *Watcher) forgetTakings() {
	w.takings = slices.DeleteFunc(w.takings, func(t taking) bool {
		// The Finder no longer follows the state of an old loss.
		isCurrent := w.standing.hold != nil || time.Since(t.seen) < loss.Gap
		return t.Answer != loss.Awaited && (!t.isOpen() || !isCurrent)
	})
	if len(w.takings) == 0 && w.standing.hold == nil {
		clear(w.outlived)
	}
}
