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
	blockSize  = 4096
)

// Retention bounds one database's journal. An Age of 0 means that none is recorded.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

func onDisk(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }

// prune deletes what is too old, and then the oldest until there is room for some bytes. It never deletes the last generation.
func (r *Recorder) prune(needed int64) {
	r.pruned = time.Now()
	generations, losses := r.Generations(), r.lastLosses()
	sizes := map[string]int64{}
	r.room = r.Retention.Bytes
	for i, g := range generations {
		if sizes[g.Name] = r.sizes[g.Name]; sizes[g.Name] == 0 || i >= len(generations)-2 {
			sizes[g.Name] = g.bytes()
		}
		r.room -= sizes[g.Name]
	}
	for _, aroundLoss := range []bool{false, true} {
		for i, g := range generations[:max(len(generations)-1, 0)] {
			ended := generations[i+1].Began
			isOld := !aroundLoss && time.Since(ended) > r.Retention.Age
			if HoldsLoss(g.Began, ended, losses) == aroundLoss && (isOld || min(r.room, r.spareRoom()) < needed) && g.remove() == nil {
				r.room += sizes[g.Name]
			}
		}
	}
	r.sizes, r.room = sizes, min(r.room, r.spareRoom())
	if generations = r.Generations(); len(generations) > 0 {
		r.pruneNotes(generations[0].Began)
	}
}

// HoldsLoss reports whether a span of time has a share in the time around one of some losses.
func HoldsLoss(from, to time.Time, losses []time.Time) bool {
	return slices.ContainsFunc(losses, func(loss time.Time) bool { return from.Before(loss.Add(lossMargin)) && to.After(loss.Add(-lossMargin)) })
}

// lastLosses are those of the pair's NB.
func (j Journal) lastLosses() (losses []time.Time) {
	j.DB = ovn.NB.In(j.DB.IsInterconnect())
	for _, name := range j.Notes() {
		if !name.IsLoss {
			continue
		} else if note, err := j.ReadNote(name); err == nil && note.Loss != nil {
			losses = append(losses, note.Loss.Time)
		}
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
