package journal

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
)

// LastWithNetworks returns the best state in NB's journal that has networks, or nil.
// It compares the last two generations that have one, since the very last may be a snapshot that has healed a lost file.
func (j Journal) LastWithNetworks(ctx context.Context) *guard.Saved {
	defer debug.FreeOSMemory()
	var found []*guard.Saved
	for _, g := range slices.Backward(j.Generations()) {
		if saved := j.lastWithNetworksIn(ctx, g); saved != nil {
			found = append(found, saved)
		}
		if len(found) == 2 {
			break
		}
	}
	return guard.BestSaved(found...)
}

// lastWithNetworksIn returns the end of a generation, or the moment before it was emptied. One that cannot be read has neither.
func (j Journal) lastWithNetworksIn(ctx context.Context, g Generation) *guard.Saved {
	r := j.Open(g)
	defer r.Close()
	log, err := history.Read(ctx, r, r.Size())
	if err != nil || log.Database == nil {
		return nil
	}
	var until time.Time
	at := j.endOfPair(g)
	if loss, isMissing := log.Unhealed(); isMissing && log.Points[len(log.Points)-1].Counts.NBIsEmpty() {
		until, at = loss.Whole, loss.Time.Add(-time.Millisecond)
	}
	lineage := log.LineageAt(until)
	last, found := log.Latest(lineage, until)
	if !found || last.Counts.NBIsEmpty() {
		return nil
	}
	if at.Before(last.Time) {
		at = last.Time
	}
	return &guard.Saved{
		Kind: guard.InJournal, Restore: []string{"snapshot", "restore", "--at", at.UTC().Format(history.ExactTime)},
		Lineage: lineage, Stamp: last.Stamp, Time: cmp.Or(last.Written, last.Time), Counts: last.Counts,
	}
}

// endOfPair returns the last moment at which a generation of NB, and the one of SB that went with its end, were both in place.
// SB has northd's answer and the hypervisors' claims only after NB's last write.
func (j Journal) endOfPair(g Generation) time.Time {
	nbEnd := cmp.Or(End(g.Segments()).Time, g.Began)
	sb := Journal{DB: j.DB.Other(), Stores: j.Stores}
	end := nbEnd
	for _, other := range sb.Generations() {
		sbEnd := End(other.Segments()).Time
		if !other.Began.After(nbEnd) && sbEnd.After(end) {
			end = sbEnd
		}
	}
	for _, next := range j.Generations() {
		if next.Name > g.Name && !next.Began.After(end) {
			return next.Began.Add(-time.Millisecond)
		}
	}
	return end
}
