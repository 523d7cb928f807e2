package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// ExactTime is the form of a time that tells one record from the next.
const ExactTime = "2006-01-02T15:04:05.000Z07:00"

// ErrTooEarly marks a time before the first record.
var ErrTooEarly = errors.New("the log begins at")

// ErrNoRows marks a state from before the first row.
var ErrNoRows = errors.New("the database had no rows")

// Choice is a state to go back to.
type Choice struct {
	// end is the first record to leave out.
	end location
	// Time is that of the last record before that.
	Time time.Time
	// Loss is what it precedes, or else IsSalvage says that it precedes damage. With neither, it is a time's.
	Loss      *Loss
	IsSalvage bool
	// Gap is set if the time lies in one. The state is then that at its beginning.
	Gap *Gap
	// Candidates is set if the clock went back over the time.
	Candidates []Candidate
}

// endAt returns where a position is in the files, and false if no state precedes it.
func (h *History) endAt(i int) (location, bool) {
	if i == len(h.records) {
		return location{len(h.logs.Files) - 1, h.Intact}, true
	}
	for i > 0 && h.records[i].continues {
		i--
	}
	return h.before(i), i > 0
}

// before returns the end of the state before a record, which may be in the file before that record's.
func (h *History) before(record int) location {
	if last := h.records[max(record-1, 0)].file; last != h.records[record].file {
		return location{last, h.logs.Files[last].Size}
	}
	return h.records[record].location
}

// Choose picks the state at a time. For the zero time it picks the one before the last loss
// that has not been made up for, or else before any damage, or else before the last loss.
func (h *History) Choose(at time.Time) (Choice, error) {
	last := location{len(h.logs.Files) - 1, h.Intact}
	if !at.IsZero() {
		position, candidates := h.dates.after(at)
		end, reaches := h.endAt(position)
		if !reaches {
			earliest := h.Points[0].Time.Local().Format(ExactTime)
			return Choice{}, fmt.Errorf("%w %s; try another node, a backup or a snapshot", ErrTooEarly, earliest)
		}
		choice := Choice{end: end, Time: h.dates[position-1], IsSalvage: h.Damage != nil && end == last, Candidates: candidates}
		for _, gap := range h.Gaps {
			if at.After(gap.From) && at.Before(gap.To) {
				choice.Gap = &gap
			}
		}
		return choice, nil
	}
	loss, unhealed := h.Unhealed()
	switch salvage := h.Damage != nil; {
	case unhealed:
	case salvage:
		return Choice{end: last, Time: h.End(), IsSalvage: true}, nil //nolint:nilerr // damage is what it salvages from
	case len(h.Losses) == 0:
		return Choice{}, errors.New("the log shows no wipe, collapse or damage; try another node, or choose a time with --at")
	default:
		loss = h.Losses[len(h.Losses)-1]
	}
	return h.chooseBefore(loss), nil
}

func (h *History) chooseBefore(loss Loss) Choice {
	return Choice{end: h.before(loss.record), Time: loss.Whole, Loss: &loss}
}

// ChooseBeside picks the state of SB that went with NB's at a time, or before NB's loss. A follower may have got SB's share of that first.
func (h *History) ChooseBeside(at time.Time, nb *Loss) (Choice, error) {
	for _, own := range h.Losses {
		if nb != nil && own.Time.Sub(nb.Time).Abs() < resyncTime {
			return h.chooseBefore(own), nil
		}
	}
	if nb != nil {
		at = nb.Time.Add(-time.Millisecond)
	}
	return h.Choose(at)
}

// ChooseLast picks the state after the last sound record.
func (h *History) ChooseLast() Choice { return Choice{end: location{len(h.logs.Files) - 1, h.Intact}} }

// State replays the chosen state, with some columns.
func (h *History) State(ctx context.Context, choice Choice, keep func(table, column string) bool) (*dbfile.Contents, error) {
	state, err := dbfile.ReadPart(ctx, h.logs.Files[choice.end.file], choice.end.offset, keep)
	if err == nil && state.Damage != nil {
		err = fmt.Errorf("the database was not sound: %w", state.Damage)
	}
	return state, err
}

// Write writes the chosen state to a new file, unless it is empty or unsound, and returns that file's counts.
// Afterwards the history has no rows of its own.
func (h *History) Write(ctx context.Context, choice Choice, path string) (state *dbfile.Contents, err error) {
	h.Database = ovsdb.NewDatabase(h.Schema)
	debug.FreeOSMemory()
	err = dbfile.CreateChecked(path, func(w io.Writer) error {
		return ovsdb.CopyAsStandalone(ctx, w, h.logs.Files[choice.end.file], choice.end.offset)
	}, func(partial string) error {
		state, err = dbfile.ReadFile(ctx, partial, nil)
		switch {
		case err != nil:
			return err
		case state.Damage != nil && state.Database != nil:
			return fmt.Errorf("the database was not sound: %w", state.Damage)
		case state.Database == nil || state.IsEmpty():
			return ErrNoRows
		}
		return nil
	})
	return state, err
}

// StateAt replays the state that a source had at a time.
func StateAt(ctx context.Context, openLogs Opener, at time.Time, keep func(table, column string) bool) (*dbfile.Contents, Choice, error) {
	h, err := Open(ctx, openLogs, at, at)
	if err != nil {
		return nil, Choice{}, err
	}
	defer h.Close()
	choice, err := h.Choose(at)
	if err != nil {
		return nil, choice, err
	}
	h.Contents = nil
	state, err := h.State(ctx, choice, keep)
	return state, choice, err
}

// OpenFor opens what Choose needs of a source.
func OpenFor(ctx context.Context, openLogs Opener, at time.Time) (h *History, err error) {
	if at.IsZero() {
		h, _, err = OpenToLastLoss(ctx, openLogs, time.Now())
		return h, err
	}
	return Open(ctx, openLogs, at, at)
}

// Last is a database after some record.
type Last struct {
	Point
	Stamp guard.Stamp
	// Cluster and Index are those of a Raft entry.
	Cluster string
	Index   uint64
	// Written is the time of the last transaction, which a compaction is not. It is zero if what was read has none.
	Written time.Time
}

// Latest returns the state after the last record up to a time, or to the end for the zero time, that left a lineage in place.
func (h *History) Latest(lineage guard.Lineage, at time.Time) (last Last, found bool) {
	position := h.positionAt(at)
	for i, s := range h.steps {
		if s.lineage != lineage {
			continue
		}
		end := position
		if i+1 < len(h.steps) {
			end = min(end, h.steps[i+1].record)
		}
		for n := s.record; n < end; n++ {
			r := h.records[n]
			if r.isWrite {
				last.Written = h.dates[n]
			}
			last.Point, found = Point{Time: h.dates[n], Counts: s.Counts}, true
			last.Stamp, last.Cluster, last.Index = r.stamp, r.cluster, r.index
		}
	}
	return last, found
}
