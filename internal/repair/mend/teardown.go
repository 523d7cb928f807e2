package mend

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

// teardownPause is the most seconds between two calls of what is recorded as one teardown.
const teardownPause = 10

// settleTeardowns ends each loss that Neutron has made, and has the others told of. It reports whether any has yet to be.
func (w *Watcher) settleTeardowns(ctx context.Context) (hasMore bool) {
	for _, l := range slices.Clone(w.finder.Losses) {
		if l.IsCertain || !l.IsFound || l.State != history.IsOpen {
			continue
		}
		has := func(answer loss.Answer) bool {
			return slices.ContainsFunc(l.Transactions, func(t *loss.Transaction) bool { return t.Answer == answer })
		}
		// Neutron's "gone" is never a reason to end a hold, and so none to end its loss.
		isHeld := w.standing.hold != nil && w.standing.hold.Covers(l.Recorded)
		isMeant := has(loss.Meant) && !has(loss.Unproven) && !isHeld
		if l.IsRecorded && !isMeant && !has(loss.Awaited) {
			continue
		}
		hasMore = true
		if !has(loss.Awaited) && w.isTrusted() && w.hasWaited(w.lastSeenOf(l), teardownPause) {
			w.settle(ctx, l.Recorded, isMeant)
		}
	}
	return hasMore
}

// lastSeenOf says when a loss last grew.
func (w *Watcher) lastSeenOf(l *loss.Loss) time.Time { return w.deleted.Add(-w.finder.Since(l)) }

func (w *Watcher) settle(ctx context.Context, r history.Recorded, isMeant bool) {
	if isMeant {
		if _, err := w.compareNow(ctx); err != nil {
			w.fail(ctx, err)
			return
		}
		r.State = history.WasMeant
	}
	_ = w.record(ctx, r) // the next round tries again
}
