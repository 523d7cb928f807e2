package raft

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// listen opens the listeners of the Connection rows. RBAC exists only through
// those rows, so a plain listener stands in while there is not one, and no longer.
func (t *maintainer) listen(ctx context.Context, status ovsdb.ClusterStatus) error {
	results, err := t.Transact(ctx, ovsdb.Select("Connection", "target"))
	if err != nil {
		return err
	}
	t.standsIn = len(results[0].Rows) == 0 && !t.NoConnections && !t.PlainListener.IsValid() && len(t.Remotes) == 0
	wanted := map[string]bool{t.DB.ConnectionsRemote(): !t.NoConnections, t.Client.Listener(t.Address): t.standsIn}
	if t.PlainListener.IsValid() {
		wanted[daemon.Endpoint{Port: t.Client.Port}.Listener(t.PlainListener)] = true
	}
	for _, remote := range t.Remotes {
		wanted[remote] = true
	}
	isGiven := slices.ContainsFunc(t.Remotes, func(remote string) bool { return t.Client.IsReachedBy(remote, t.Address) })
	if t.standsIn || t.PlainListener.IsValid() || isGiven || !t.NoConnections && slices.ContainsFunc(results[0].Rows, func(row map[string]ovsdb.Datum) bool {
		return t.Client.IsReachedBy(row["target"].Text(), t.Address)
	}) {
		t.responder.close()
		t.responder = nil
	} else {
		t.remind(time.Hour, "%v: no Connection row listens on %s, so only peers are answered there", t.DB, t.Client.Remote(t.Address))
		t.answerForServer(guard.ClusterID(status.Cluster))
	}
	open, err := t.Listeners(ctx)
	for remote, want := range wanted {
		switch isOpen := slices.Contains(open, remote); {
		case err != nil:
			return err
		case want && !isOpen:
			err = t.Do(ctx, "add-remote", remote)
		case !want && isOpen:
			err = t.Do(ctx, "remove-remote", remote)
		}
	}
	return err
}
