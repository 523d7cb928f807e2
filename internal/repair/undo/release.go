package undo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

const (
	// northdsHeadStart is how long northd gets to receive the rows before it may act, beside twice the time that they took to write.
	northdsHeadStart = time.Second
	lookInterval     = 100 * time.Millisecond
)

// endAndRelease ends the losses, and then the hold once northd can have the rows, which took some time to write.
// It reports false if somebody else has ended the hold meanwhile.
func (u *Undo) endAndRelease(ctx context.Context, writing time.Duration) (isReleased bool, err error) {
	headStart := time.Now().Add(northdsHeadStart + 2*writing)
	// Whatever the log has by now, the plans that end the losses see.
	news, err := followNews(ctx, u.journal)
	if err != nil {
		return false, err
	}
	defer news.close()
	if err := u.end(ctx); err != nil {
		return false, err
	}
	if err := u.awaitRelease(ctx, news, headStart); err != nil {
		return false, err
	}
	state, err := u.control.State(ctx)
	if err != nil || state.Hold == nil {
		return false, err
	}
	err = u.control.Release(ctx, u.brake)
	return err == nil, err
}

// awaitRelease returns nil once nothing speaks against one. Its last look is at the log, since the brake does not hold
// a second time for what comes during a hold.
func (u *Undo) awaitRelease(ctx context.Context, news *news, headStart time.Time) error {
	defer progress.Begin(ctx, "waiting for northd to have the rows").End()
	isDue := func() bool { return time.Now().After(headStart) && time.Now().After(news.northdHasLeader()) }
	for {
		var objection error
		wasDue := isDue()
		if wasDue {
			objection = u.checkRelease(ctx)
		} else if err := process.Sleep(ctx, lookInterval); err != nil {
			return err
		}
		err := news.read(ctx)
		switch {
		case err != nil:
			return err
		case news.hasHarm:
			return ErrGoesOn
		case objection != nil || wasDue && isDue():
			return objection
		}
	}
}

// checkRelease says what a release would let through to the instances, or returns nil.
func (u *Undo) checkRelease(ctx context.Context) error {
	losses, err := u.records.List(ctx)
	if err != nil {
		return err
	}
	if !u.endsHold(losses.Open()) {
		return errors.New("another loss has begun meanwhile")
	}
	exposed, err := u.exposed(ctx)
	if err != nil {
		return err
	}
	if len(exposed) >= min(u.brake.Ports, max(u.brake.Hold.Ports, 1)) {
		return fmt.Errorf("NB still lacks %d bound ports", len(exposed))
	}
	if u.request.Unattended == nil {
		return nil
	}
	return u.checkNoneIsWanted(ctx, exposed)
}

// exposed lists the bound ports that a release would cut off, but for those that an operator has seen to be left out.
// It goes by the rows as they are now, since the plan does not know what preceded the journal.
func (u *Undo) exposed(ctx context.Context) ([]string, error) {
	var conns ovn.Pair[*ovsdb.Conn]
	for _, db := range ovn.Both {
		conn, err := u.databases.Dial(ctx, db)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		conns[db] = conn
	}
	exposed, err := brake.Exposed(ctx, conns[ovn.NB], conns[ovn.SB])
	if u.Neutron != nil && u.request.Unattended == nil {
		exposed = slices.DeleteFunc(exposed, func(port string) bool { return slices.Contains(u.Neutron.Gone, portNamed(port)) })
	}
	return exposed, err
}

func portNamed(name string) neutron.Subject {
	return neutron.Subject{Kind: neutron.Port, ID: neutron.ID(name)}
}

// checkNoneIsWanted holds an undo that nobody watches to more than an operator's: it may cut off no port that Neutron has.
func (u *Undo) checkNoneIsWanted(ctx context.Context, ports []string) error {
	var ids []neutron.ID
	for _, port := range ports {
		ids = append(ids, neutron.ID(port))
	}
	inventory, err := u.request.Neutron.ReadSome(ctx, ids)
	if err != nil {
		return err
	}
	if inventory.IsBlank {
		return errors.New("Neutron's database has become blank") //nolint:staticcheck // it is a name
	}
	for _, port := range ports {
		if inventory.Has(portNamed(port)) {
			return fmt.Errorf("NB still lacks the bound port %s", port)
		}
	}
	return nil
}
