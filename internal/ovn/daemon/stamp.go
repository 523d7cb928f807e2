package daemon

import (
	"context"
	"errors"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// sealAttempts is how often a seal races the clients before they are dropped.
const sealAttempts = 8

func stampComment(stamp guard.Stamp) string { return "ovndb-ocf: stamp " + stamp.String() }

func (s server) stamp(ctx context.Context, stamp guard.Stamp) error {
	results, err := s.Transact(ctx,
		ovsdb.SetKey(ovn.NB.Global(), ovsdb.Where{}, "external_ids", dbfile.StampKey, stamp.String()), ovsdb.Comment(stampComment(stamp)))
	if err == nil && results[0].Count != 1 {
		err = errors.New("NB has no global row to stamp")
	}
	return err
}

// Stamp writes a stamp, durably: a floor must not outlast it in a power cut.
func (s *Servers) Stamp(ctx context.Context, stamp guard.Stamp) error {
	if err := s.server(ovn.NB).stamp(ctx, stamp); err != nil {
		return err
	}
	return statefile.Sync(s.Path(ovn.NB))
}

// Seal makes both servers read-only, with a stamp after last as NB's final
// record, and returns that stamp. The listeners stay open for the followers.
func (s *Servers) Seal(ctx context.Context, last guard.Stamp) (guard.Stamp, error) {
	nb, sb := s.server(ovn.NB), s.server(ovn.SB)
	banner, err := nb.Control(ctx, "version")
	if err != nil {
		return guard.Stamp{}, err
	}
	// Before 2.13, a client that is connected can write on after the server has gone read-only.
	gentle := ovn.IsAtLeast(banner, "2.13.0")
	s.noteParked(ovn.NB)
	s.noteParked(ovn.SB)
	if seen := sb.observe(ctx); seen.State == Active {
		if err := sb.without(ctx, gentle, func() error { return sb.follow(ctx, parkedSource) }); err != nil {
			return guard.Stamp{}, err
		}
	}
	for attempt := 1; attempt <= sealAttempts+1; attempt++ {
		last = last.Next()
		var isLast bool
		err := nb.without(ctx, gentle && attempt <= sealAttempts, func() (err error) {
			isLast, err = s.trySeal(ctx, last)
			return err
		})
		if err != nil {
			return guard.Stamp{}, err
		}
		if isLast {
			return last, ovn.OnBoth(func(db ovn.DB) error { return statefile.Sync(s.Path(db)) })
		}
	}
	return guard.Stamp{}, errors.New("a local client kept writing after the seal")
}

// without runs a step with the clients dropped and locked out, unless it is to
// be gentle. That drops the followers too, and costs them a resync.
func (s server) without(ctx context.Context, gentle bool, step func() error) error {
	if gentle {
		return step()
	}
	if err := errors.Join(s.closeListeners(ctx), step(), s.dropClients(ctx)); err != nil {
		return err
	}
	return s.openListeners(ctx)
}

func (s *Servers) trySeal(ctx context.Context, seal guard.Stamp) (isLast bool, err error) {
	nb := s.server(ovn.NB)
	_, before := s.ChangedSince(dbfile.Position{})
	err = Session(ctx, nb.ControlSocket, func(ctx context.Context, ctl *ovsdb.Conn) error {
		if _, err := ctl.Control(ctx, "ovsdb-server/disconnect-active-ovsdb-server"); err != nil {
			return err
		}
		if _, err := ctl.Control(ctx, "ovsdb-server/set-active-ovsdb-server", parkedSource); err != nil {
			return err
		}
		if err := nb.stamp(ctx, seal); err != nil {
			return err
		}
		_, err := ctl.Control(ctx, "ovsdb-server/connect-active-ovsdb-server")
		return err
	})
	if err == nil {
		// It also returns only after the server has applied its new role to the clients.
		err = nb.follow(ctx, parkedSource)
	}
	_, known := s.File(ovn.NB).Tail(before, func(record ovsdb.Record) { isLast = record.Comment == stampComment(seal) })
	return isLast && known, err
}
