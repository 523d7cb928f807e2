package mend

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/undo"
)

// supervisor looks again before each step of an undo, since a plan takes seconds, and NB's log is not read meanwhile.
type supervisor struct {
	*Watcher
	began     time.Time
	isForHold bool
}

var errOvertaken = errors.New("an operator, another node or a client has acted meanwhile")

// MayApply implements undo.Supervisor.
func (s supervisor) MayApply(ctx context.Context) error {
	s.standing.at = time.Time{}
	if err := errors.Join(s.refreshStanding(ctx), s.read(ctx)); err != nil {
		return err
	}
	if s.undone.After(s.began) || s.elected.After(s.began) || s.isForHold && (s.standing.hold == nil || s.goesOn()) {
		return errOvertaken
	}
	return nil
}

// MayRelease implements undo.Supervisor. The brake does not hold a second time for what comes during a hold.
func (s supervisor) MayRelease(ctx context.Context) error {
	if err := s.read(ctx); err != nil {
		return err
	} else if s.goesOn() {
		return undo.ErrGoesOn
	}
	return nil
}

func (s supervisor) goesOn() bool {
	return slices.ContainsFunc(s.takings, func(t taking) bool { return t.IsBeyondAPI && t.seen.After(s.began) })
}
