package journal

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

const (
	// lossMargin is the time on either side of a loss that is pruned last.
	lossMargin = 10 * time.Minute
	// lossesKept is how many losses outlast the limit of age.
	lossesKept = 3
	// worthFreeing is the least that helps the servers on a disk which stays low.
	worthFreeing = 64 << 20
	blockSize    = 4096
)

// Retention bounds one database's journal. An Age of 0 means that none is recorded.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

func onDisk(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }

// ended is a generation that may be pruned.
type ended struct {
	Generation
	end   time.Time
	bytes int64
}

// prune deletes what is too old, and then the oldest until there is room for some bytes. It never deletes the last generation.
func (r *Recorder) prune(needed int64) {
	r.pruned = time.Now()
	generations, losses := r.Generations(), r.lastLosses()
	r.measure(generations)
	var ordinary, evidence []ended
	for i, g := range generations[:max(len(generations)-1, 0)] {
		e := ended{g, generations[i+1].Began, r.sizes[g.Name]}
		switch {
		case HoldsLoss(g.Began, e.end, losses):
			evidence = append(evidence, e)
		case time.Since(e.end) <= r.Retention.Age:
			ordinary = append(ordinary, e)
		case g.remove() == nil:
			r.room += e.bytes
		}
	}
	r.pruneEarly(r.choose(ordinary, evidence, needed))
	r.room = min(r.room, r.spareRoom())
	generations = r.Generations()
	if len(generations) > 0 {
		r.pruneNotes(generations[0].Began)
	}
}

// measure finds the size of each generation, and the room that the limit leaves.
func (r *Recorder) measure(generations []Generation) {
	sizes := map[string]int64{}
	r.room = r.Retention.Bytes
	for i, g := range generations {
		sizes[g.Name] = r.sizes[g.Name]
		if sizes[g.Name] == 0 || i >= len(generations)-2 {
			sizes[g.Name] = g.bytes()
		}
		r.room -= sizes[g.Name]
	}
	r.sizes = sizes
}

// choose returns the generations that go before their time, and why. The limit is always kept. Beyond that, they go
// only for a gain: all may go to make the whole of the room that is lacking, and the ordinary ones to give the servers a good part.
func (r *Recorder) choose(ordinary, evidence []ended, needed int64) (chosen []ended, cause string) {
	all := slices.Concat(ordinary, evidence)
	bytes, cause := -r.room, "to keep its limit"
	if lacking := needed - r.room; lacking <= bytesOf(all) {
		bytes = lacking
	}
	forDisk := needed - r.spareRoom()
	if forDisk > bytesOf(all) {
		forDisk = 0
		if bytesOf(ordinary) >= worthFreeing {
			forDisk = bytesOf(ordinary)
		}
	}
	if forDisk > bytes {
		bytes, cause = forDisk, "because the disk is low"
	}
	for _, e := range all {
		if bytes > 0 {
			chosen, bytes = append(chosen, e), bytes-e.bytes
		}
	}
	return chosen, cause
}

func bytesOf(generations []ended) (bytes int64) {
	for _, e := range generations {
		bytes += e.bytes
	}
	return bytes
}

func (r *Recorder) pruneEarly(generations []ended, cause string) {
	for _, e := range generations {
		if e.remove() != nil {
			continue
		}
		r.room += e.bytes
		r.Log.Warnf("the journal of %v has given up the time from %s to %s early (%d kB), %s",
			r.DB, e.Began.UTC().Format(time.RFC3339), e.end.UTC().Format(time.RFC3339), e.bytes>>10, cause)
	}
}

// HoldsLoss reports whether a span of time has a share in the time around one of some losses.
func HoldsLoss(from, to time.Time, losses []time.Time) bool {
	if to.Before(from) {
		from, to = to, from // the clock went back
	}
	return slices.ContainsFunc(losses, func(loss time.Time) bool {
		return from.Before(loss.Add(lossMargin)) && to.After(loss.Add(-lossMargin))
	})
}

// lastLosses are those of the pair's NB.
func (j Journal) lastLosses() (losses []time.Time) {
	j.DB = ovn.NB.In(j.DB.IsInterconnect())
	for _, loss := range j.Losses() {
		losses = append(losses, loss.Time)
	}
	losses = slices.CompactFunc(losses, time.Time.Equal)
	return losses[max(len(losses)-lossesKept, 0):]
}

func (g Generation) bytes() int64 {
	total := int64(blockSize)
	entries, _ := os.ReadDir(g.Dir) // one that is gone takes no room
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += onDisk(info.Size())
		}
	}
	return total
}

// remove renames first, so that a kill leaves no half of a generation.
func (g Generation) remove() error {
	discarded := filepath.Join(filepath.Dir(g.Dir), ".discarded")
	return errors.Join(os.RemoveAll(discarded), os.Rename(g.Dir, discarded), os.RemoveAll(discarded))
}
