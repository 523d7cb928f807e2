package ovn

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

const (
	// resyncTime bounds the gap between the two records of a resync, which is no wipe.
	resyncTime = 2 * time.Minute
	// collapseWindow is how fast most rows must go for that to count as a collapse.
	collapseWindow = time.Hour
)

// History is what a file's log tells. A compaction erases it.
type History struct {
	*Contents
	// Points has the first record, and each that changed the counts or the lineage.
	Points []Point
	Losses []Loss

	file    *os.File
	records []dated
}

type dated struct {
	time   time.Time
	offset int64
}

// Point is the state after one record.
type Point struct {
	Time   time.Time    `json:"time"`
	Counts guard.Counts `json:"counts"`

	lineage guard.Lineage
	offset  int64
}

// Starts reports whether a loss began at the point.
func (p Point) Starts(loss Loss) bool { return p.offset == loss.Offset }

// LossKind is a way to lose data.
type LossKind string

// The kinds of loss.
const (
	// Wipe leaves no network, Collapse under half of them, and Replacement another cloud's.
	Wipe        LossKind = "wipe"
	Collapse    LossKind = "collapse"
	Replacement LossKind = "replacement"
)

// Loss is a fall in the counts that the log shows.
type Loss struct {
	Kind LossKind `json:"kind"`
	// Time is that of the first record that lost rows, and Whole that of the record before it.
	Time   time.Time    `json:"time"`
	Whole  time.Time    `json:"last_good"`
	Before guard.Counts `json:"before"`
	After  guard.Counts `json:"after"`
	Offset int64        `json:"offset"`
}

// OpenHistory replays a file, and holds it open so that a compaction cannot take the log away.
func OpenHistory(ctx context.Context, path string) (*History, error) {
	file, info, err := ovsdb.Open(path)
	if err != nil {
		return nil, err
	}
	h := &History{Contents: new(Contents), file: file}
	if h.File, err = ovsdb.Read(ctx, file, info.Size(), ovsdb.Options{Observe: h.observe}); err != nil {
		file.Close()
		return nil, err
	}
	h.findLosses()
	return h, nil
}

// Close closes the file.
func (h *History) Close() { h.file.Close() }

func (h *History) observe(db *ovsdb.Database, record ovsdb.Record) {
	h.Contents.observe(db, record)
	when := record.Date
	if !isPlausible(when) {
		when = h.End()
	}
	h.records = append(h.records, dated{when, record.Offset})
	point := Point{when, CountsIn(db), h.Lineage, record.Offset}
	last := len(h.Points) - 1
	switch {
	case last >= 0 && point.Counts == h.Points[last].Counts && point.lineage == h.Points[last].lineage:
	case last > 0 && h.RefilledAt == record.Offset && when.Sub(h.Points[last].Time) < resyncTime:
		h.Points[last].Counts, h.Points[last].lineage = point.Counts, point.lineage
	default:
		h.Points = append(h.Points, point)
	}
}

// End returns the time of the last record.
func (h *History) End() time.Time {
	if len(h.records) == 0 {
		return time.Time{}
	}
	return h.records[len(h.records)-1].time
}

func (h *History) findLosses() {
	// Peaks holds the points that may yet be the last before a loss, the largest first.
	var peaks []int
	falling := false
	for i, point := range h.Points {
		if i == 0 {
			peaks = []int{0}
			continue
		}
		for len(peaks) > 1 && point.Time.Sub(h.Points[peaks[0]+1].Time) > collapseWindow {
			peaks = peaks[1:]
		}
		previous, from, kind := h.Points[i-1], peaks[0], LossKind("")
		replaced := point.lineage != previous.lineage && previous.lineage != "" && previous.Counts.Size() > 0
		falling = falling && !replaced && point.Counts.Size() <= previous.Counts.Size() && point.Time.Sub(previous.Time) < resyncTime
		switch {
		case falling:
			h.Losses[len(h.Losses)-1].After = point.Counts
		case point.Counts.Size() == 0 && previous.Counts.Size() > 0:
			kind, from = Wipe, i-1
		case replaced:
			kind, from = Replacement, i-1
		case point.Counts.HasCollapsedFrom(h.Points[from].Counts):
			kind, falling = Collapse, true
		}
		if kind != "" {
			first := h.Points[from+1]
			h.Losses = append(h.Losses, Loss{kind, first.Time, h.timeBefore(first.offset), h.Points[from].Counts, point.Counts, first.offset})
		}
		for len(peaks) > 0 && (kind != "" || falling || h.Points[peaks[len(peaks)-1]].Counts.Size() <= point.Counts.Size()) {
			peaks = peaks[:len(peaks)-1]
		}
		peaks = append(peaks, i)
	}
}

func (h *History) timeBefore(offset int64) time.Time {
	return h.records[max(slices.IndexFunc(h.records, func(r dated) bool { return r.offset == offset })-1, 0)].time
}

// Unhealed returns the last loss that the file has not made up for.
func (h *History) Unhealed() (Loss, bool) {
	for _, loss := range slices.Backward(h.Losses) {
		if now := h.Points[len(h.Points)-1].Counts; now.Size() == 0 || now.HasCollapsedFrom(loss.Before) {
			return loss, true
		}
	}
	return Loss{}, false
}

// OffsetAfter returns where the first record that is later than a time begins,
// and false if the log has nothing as old.
func (h *History) OffsetAfter(t time.Time) (int64, bool) {
	i := slices.IndexFunc(h.records, func(r dated) bool { return r.time.After(t) })
	if i < 0 {
		return h.Intact, true
	}
	return h.records[i].offset, i > 0
}

// Before returns the database as it was before the record at an offset.
func (h *History) Before(ctx context.Context, offset int64) (*Contents, error) {
	return read(ctx, h.file, 0, offset, ovsdb.KeepAll)
}
