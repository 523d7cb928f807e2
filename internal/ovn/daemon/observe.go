package daemon

import (
	"context"
	"errors"
	"net/netip"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// State is what a server is doing.
type State string

// The states.
const (
	Down State = "not running"
	// Frozen is a server that neither answers nor works.
	Frozen State = "frozen"
	// Busy is a server that works but did not answer in time, as in a large resync.
	Busy State = "busy"
	// Backup is a read-only server, parked or following.
	Backup State = "read-only"
	Active State = "active"
)

// Observation is one server as it was found.
type Observation struct {
	State State
	// Follows says that a backup is not parked, and Master is whom it follows.
	Follows bool
	Master  netip.Addr
	// Synced says that it has finished a sync, though its master may have died since.
	Synced  bool
	Listens bool
	// FileIsGone says that the database was deleted under the server.
	FileIsGone bool
}

// Observed is both servers as they were found.
type Observed ovn.Pair[Observation]

// Both reports whether both servers are in a state.
func (o Observed) Both(state State) bool { return o[ovn.NB].State == state && o[ovn.SB].State == state }

// Any reports whether either server is in a state.
func (o Observed) Any(state State) bool { return o[ovn.NB].State == state || o[ovn.SB].State == state }

// IsParked reports whether both are read-only, follow nothing and have no listener.
func (o Observed) IsParked() bool {
	return o.Both(Backup) && !o[ovn.NB].Follows && !o[ovn.SB].Follows && !o[ovn.NB].Listens && !o[ovn.SB].Listens
}

// Follow reports whether both follow that address.
func (o Observed) Follow(source netip.Addr) bool {
	return o.Both(Backup) && source.IsValid() && o[ovn.NB].Master == source && o[ovn.SB].Master == source
}

// Listen reports whether both have a listener.
func (o Observed) Listen() bool { return o[ovn.NB].Listens && o[ovn.SB].Listens }

// HaveSynced reports whether both have finished a sync.
func (o Observed) HaveSynced() bool { return o[ovn.NB].Synced && o[ovn.SB].Synced }

func (o Observed) String() string {
	return "NB is " + string(o[ovn.NB].State) + ", SB is " + string(o[ovn.SB].State)
}

// Observe looks at both servers. One that has not answered when ctx ends is Busy.
func (s *Servers) Observe(ctx context.Context) (seen Observed) {
	_ = ovn.OnBoth(func(db ovn.DB) error {
		seen[db] = s.server(db).observe(ctx)
		seen[db].FileIsGone = seen[db].State != Down && !statefile.Exists(s.Layout.File(db))
		return nil
	})
	return seen
}

func (s server) observe(ctx context.Context) Observation {
	var status ovsdb.SyncStatus
	var listeners []string
	err := Session(ctx, s.ControlSocket, func(ctx context.Context, conn *ovsdb.Conn) (err error) {
		status, err = conn.SyncStatus(ctx)
		if err == nil {
			listeners, err = conn.NetworkRemotes(ctx)
		}
		return err
	})
	switch {
	case err == nil && status.Active:
		return Observation{State: Active, Listens: len(listeners) > 0}
	case err == nil:
		_, address, _ := strings.Cut(status.SyncFrom, ":")
		source, _ := netip.ParseAddrPort(address) // a unix socket has no address
		return Observation{
			State: Backup, Follows: status.SyncFrom != parkedSource, Master: source.Addr(),
			Synced: status.Synced, Listens: len(listeners) > 0,
		}
	case errors.Is(err, process.ErrFrozen):
		return Observation{State: Frozen}
	case ctx.Err() != nil:
		return Observation{State: Busy}
	}
	// There is no control socket: the server has gone, is still loading, or is of no use.
	switch activity, alive := s.Process().Activity(); {
	case !alive:
		return Observation{State: Down}
	case activity.State == 'R' || activity.State == 'D':
		if !statefile.Exists(s.ControlSocket) {
			return Observation{State: Busy}
		}
	}
	return Observation{State: Frozen}
}
