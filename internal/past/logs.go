package past

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// fromLogs finds a state in a source's log of the first database, and the state of the second that went with it.
func fromLogs(ctx context.Context, source Source, want Want, dir string) (State, error) {
	state := State{Name: source.String(), IsChosen: !want.At.IsZero()}
	first := want.DBs[0]
	log, err := open(ctx, source, first, want.At)
	if err != nil {
		return state, err
	}
	defer log.Close()
	state.Choice, err = log.Choose(want.At)
	if err != nil {
		return state, err
	}
	state.Damaged, state.Time = log.Intact, state.Choice.Time
	rows, err := state.write(ctx, log, state.Choice, first, dir)
	if err != nil {
		return state, fmt.Errorf("the state %s cannot be written: %w", state.When(), err)
	}
	state.Schema, state.Counts = rows.Schema.Name, ovn.CountsIn(rows)
	for _, loss := range log.Losses {
		if loss.IsOpenIn(rows) {
			state.OpenLosses = append(state.OpenLosses, loss)
		}
	}
	if len(want.DBs) == 1 {
		return state, nil
	}
	return state, state.addSB(ctx, source, want, dir)
}

// When completes "the state".
func (s State) When() string {
	switch loss := s.Choice.Loss; {
	case loss != nil:
		return fmt.Sprintf("before the %s at %s", loss.Kind, loss.Time.Local().Format(history.ExactTime))
	case s.Choice.IsSalvage:
		return fmt.Sprintf("before the damage at byte %d", s.Damaged)
	}
	return "after the write at " + s.Time.Local().Format(history.ExactTime)
}

// open reads what it takes to find a time in a log, or for the zero time, its last loss.
func open(ctx context.Context, source Source, db ovn.DB, at time.Time) (*history.History, error) {
	files, err := source.Log(ctx, db)
	if err != nil {
		return nil, err
	}
	log, err := history.OpenFor(ctx, files, at)
	if err != nil {
		return nil, UnreadableError{err}
	}
	if log.Database == nil {
		log.Close()
		return nil, fmt.Errorf("%v is damaged before its first row: %w", source, log.Damage)
	}
	return log, nil
}

// addSB adds nothing if the source has no SB of that time, since northd can fill one.
func (s *State) addSB(ctx context.Context, source Source, want Want, dir string) error {
	sb, at := want.DBs[1], want.At
	if at.IsZero() {
		at = s.Time
	}
	log, err := open(ctx, source, sb, at)
	if errors.Is(err, journal.ErrNothing) {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	choice, err := log.ChooseBeside(at, s.Choice.Loss)
	if errors.Is(err, history.ErrTooEarly) {
		return nil
	} else if err != nil {
		return err
	}
	rows, err := s.write(ctx, log, choice, sb, dir)
	if errors.Is(err, history.ErrNoRows) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%v cannot be written: %w", sb, err)
	}
	counts := ovn.CountsIn(rows)
	s.Counts.Datapaths, s.Counts.Bindings = counts.Datapaths, counts.Bindings
	return nil
}

// write returns the rows without their columns.
func (s *State) write(ctx context.Context, log *history.History, choice history.Choice, db ovn.DB, dir string) (*ovsdb.Database, error) {
	path := filepath.Join(dir, db.FileName())
	written, err := log.Write(ctx, choice, path)
	if err != nil {
		return nil, err
	}
	s.Paths[db.Side()] = path
	return written.Database, nil
}
