package undo

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

// ErrGoesOn says that a client has taken more since the plan was made.
var ErrGoesOn = errors.New("the loss has gone on")

// end plans again, since a client may have gone on with a loss while the operator read the plan.
func (u *Undo) end(ctx context.Context) error {
	if u.LostWrites != nil {
		return u.endLostWrites(ctx)
	} else if len(u.ends) == 0 {
		return nil
	}
	losses, err := u.rereadLosses(ctx)
	if err != nil {
		return err
	}
	window := u.request.Window
	isPart := len(u.request.Only) > 0 || !window.Since.IsZero() && !u.Releases || !window.Until.IsZero()
	for _, l := range losses {
		rest, err := u.plan(ctx, l.work)
		switch {
		case err != nil:
		case len(rest.Changes) == 0:
			err = u.records.End(ctx, l.record, history.IsUndone)
		case !isPart:
			err = fmt.Errorf("%w, in %d more rows", ErrGoesOn, len(rest.Changes))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lossToEnd is a loss, with the work that takes all of it back.
type lossToEnd struct {
	record history.Recorded
	work   Work
}

// rereadLosses returns those that the undo ends, as the log has them now.
func (u *Undo) rereadLosses(ctx context.Context) (losses []lossToEnd, err error) {
	log, err := Read(ctx, u.request.OpenLogs, u.ends[0].Time.Add(-loss.Window), Window{})
	if err != nil {
		return nil, err
	}
	for _, record := range u.ends {
		if found := log.Find(record); found != nil {
			losses = append(losses, lossToEnd{record, u.heeding(log.Of(found))})
		}
	}
	return losses, nil
}

func (u *Undo) endLostWrites(ctx context.Context) error {
	if len(u.request.Only) > 0 {
		return nil
	}
	writes := *u.LostWrites
	writes.Undone = true
	return u.records.Dismiss(ctx, writes)
}
