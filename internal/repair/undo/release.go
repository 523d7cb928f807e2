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

func (u *Undo) releaseAt(ctx context.Context, at time.Time) error {
	defer progress.Begin(ctx, "releasing the brake").End()
	if err := process.Sleep(ctx, time.Until(at)); err != nil {
		return err
	}
	exposed, err := u.exposed(ctx)
	if err != nil {
		return err
	}
	if len(exposed) >= min(u.brake.Ports, max(u.brake.Hold.Ports, 1)) {
		return fmt.Errorf("NB still lacks %d bound ports", len(exposed))
	}
	if u.request.Unattended != nil {
		if err := u.checkNoneIsWanted(ctx, exposed); err != nil {
			return err
		}
		if err := u.request.Unattended.MayRelease(ctx); err != nil {
			return err
		}
	}
	return u.control.Release(ctx, u.brake)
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
