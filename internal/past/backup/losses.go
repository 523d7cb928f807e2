package backup

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// openLosses returns those that the end of a log has not made up for. The headers are those of its files.
func openLosses(h *history.History, headers []journal.Header) (losses []history.Loss) {
	for _, loss := range h.Losses {
		// A new file of another lineage is another cluster.
		isNoDeletion := loss.IsNewFile && (h.LineageAt(loss.Whole) != h.Lineage || isLostTail(loss, headers))
		if !isNoDeletion && loss.IsOpenIn(h.Database) {
			losses = append(losses, loss)
		}
	}
	return losses
}

// isLostTail reports whether a loss is that of a file's last records, as in a power cut. The cluster has gone on without them.
func isLostTail(loss history.Loss, headers []journal.Header) bool {
	for i := 1; i < len(headers); i++ {
		isSameFile := headers[i].Fingerprint != "" && headers[i].Fingerprint == headers[i-1].Fingerprint
		if isSameFile && headers[i].Began.Sub(loss.Time).Abs() < time.Second {
			return true
		}
	}
	return false
}

// checkForLoss returns the largest loss that is still open, of all that are noted and those in a candidate's last files.
func (d *download) checkForLoss(ctx context.Context, c *candidate, noted []history.Loss) error {
	since := earlier(c.sinceLast(2), c.Time.Add(-history.LossSpan))
	h, err := history.Open(ctx, d.aside().openerOf(c.nodeJournals, ovn.NB), since, c.at)
	if err != nil {
		return err
	}
	defer h.Close()
	isAtEnd := h.Lineage == c.lineage
	losses := slices.DeleteFunc(slices.Clone(noted), func(loss history.Loss) bool {
		if isAtEnd {
			return !loss.IsOpenIn(h.Database)
		}
		return !c.Counts.NBIsEmpty()
	})
	if isAtEnd {
		var headers []journal.Header
		for _, g := range c.generations[ovn.NB] {
			g.Fingerprint = d.fetched[g.path()].fingerprint
			headers = append(headers, g.Header)
		}
		losses = append(losses, openLosses(h, headers)...)
		if loss, isOpen := h.OpenLoss(); isOpen && len(losses) == 0 && !loss.IsNewFile {
			losses = append(losses, loss)
		}
	}
	if len(losses) == 0 {
		return nil
	}
	slices.Reverse(losses)
	largest := slices.MaxFunc(losses, func(a, b history.Loss) int { return cmp.Compare(a.Before.Size(), b.Before.Size()) })
	return history.LossError{Loss: largest}
}

// shipLosses notes in the place each open loss in NB's journal since a time. The watch for losses sees none
// that happens while it does not run, and a host that prunes has no key with which to look for itself.
func (s *shipper) shipLosses(ctx context.Context, since time.Time) error {
	defer debug.FreeOSMemory()
	var headers []journal.Header
	for _, g := range s.journal.Generations() {
		headers = append(headers, g.Header)
	}
	h, err := history.Open(ctx, s.journal.OpenLogs, since, time.Time{})
	if errors.Is(err, journal.ErrNothing) {
		return nil
	} else if err != nil {
		return err
	}
	defer h.Close()
	if h.Database == nil || len(headers) == 0 {
		return nil
	}
	to := nodeJournals{name: journalsName(s.node, headers[len(headers)-1].Chain)}
	for _, loss := range openLosses(h, headers) {
		if h.LineageAt(loss.Whole) != h.Lineage {
			continue
		}
		note := journal.Note{Time: loss.Time.UTC(), Lineage: h.Lineage, Counts: loss.After, Loss: &loss}
		name := journal.NoteName{Time: note.Time, Lineage: note.Lineage, IsLoss: true}
		if err := putValue(ctx, s.Backup, to.noteObject(name), note); err != nil {
			return err
		}
	}
	return nil
}

// timesOf returns those of some losses, and of the states before them.
func timesOf(losses []history.Loss) (times []time.Time) {
	for _, loss := range losses {
		times = append(times, loss.Time, loss.Whole)
	}
	return times
}
