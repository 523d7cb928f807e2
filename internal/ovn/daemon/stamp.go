package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// sealAttempts is how often a seal races the clients before they are dropped.
const sealAttempts = 8

func stampComment(stamp guard.Stamp) string { return "ovndb-ocf: stamp " + stamp.String() }

// stamp writes a stamp, in one transaction with any other operations.
func (s server) stamp(ctx context.Context, stamp guard.Stamp, more ...ovsdb.Operation) error {
	operations := []ovsdb.Operation{s.setKey(dbfile.StampKey, stamp.String()), ovsdb.Comment(stampComment(stamp))}
	results, err := s.Transact(ctx, append(operations, more...)...)
	if err == nil && results[0].Count != 1 {
		err = fmt.Errorf("%v has no global row to stamp", s.DB)
	}
	return err
}

func (s server) setKey(key, value string) ovsdb.Operation {
	return ovsdb.SetKey(s.DB.Global(), ovsdb.Where{}, "external_ids", key, value)
}

// Stamp writes a stamp, durably: a floor must not outlast it in a power cut.
func (s *Servers) Stamp(ctx context.Context, stamp guard.Stamp) error {
	return s.stampDurably(ctx, ovn.NB, stamp)
}

// StampTerm writes the first stamp of the last of some terms, and with it the list.
func (s *Servers) StampTerm(ctx context.Context, terms guard.Terms) error {
	first := terms[len(terms)-1].Term.First()
	return s.stampDurably(ctx, ovn.NB, first, s.server(ovn.NB).setKey(dbfile.TermsKey, terms.Encode()))
}

// StampSB is Stamp for SB. If SB has that stamp already, it changes nothing.
func (s *Servers) StampSB(ctx context.Context, stamp guard.Stamp) error {
	return s.stampDurably(ctx, ovn.SB, stamp)
}

func (s *Servers) stampDurably(ctx context.Context, db ovn.DB, stamp guard.Stamp, more ...ovsdb.Operation) error {
	if err := s.server(db).stamp(ctx, stamp, more...); err != nil {
		return err
	}
	return statefile.Sync(s.Path(db))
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
