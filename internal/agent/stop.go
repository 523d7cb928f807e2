package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// Stop returns once every daemon has exited. Nothing else can make it fail,
// because a failed stop gets the host fenced.
func (a *Agent) Stop(ctx context.Context) error {
	// The servers' memory may be the only sound copy that this node has.
	scrubbing, cancel := share(ctx, 0.25)
	defer cancel()
	a.scrub(scrubbing)
	if err := a.stopDaemons(ctx); err != nil {
		return err
	}
	// In a bundle the files may go with the container, so the snapshot cannot wait.
	saving, cancel := share(ctx, 0.8)
	defer cancel()
	a.warn("roll back", a.rollBack(saving))
	a.warn("finish the stop", a.Together(
		a.optional("snapshot at stop", func() error {
			_, err := a.save(saving, snapshot.AtStop)
			return err
		}),
		// Pre-stop notify has normally reset the score. Changing it here aborts the
		// transition at a worse moment.
		a.optional("reset the score and the report", func() error { return a.Withdraw(ctx) }),
	))
	a.forget()
	return nil
}

func (a *Agent) stopDaemons(ctx context.Context) error {
	if err := errors.Join(a.stopNorthd(ctx), a.Servers.Stop(ctx)); err != nil {
		return fmt.Errorf("stop the daemons: %w", err)
	}
	return nil
}
