package member

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
)

// PlanListeners goes by the Connection rows. RBAC exists only through
// those rows, so a plain listener stands in while there is not one, and no longer.
func (h *hostServer) PlanListeners(ctx context.Context) (Listeners, error) {
	results, err := h.Transact(ctx, ovsdb.Select("Connection", "target", "external_ids"))
	if err != nil {
		return Listeners{}, err
	}
	isLent := func(row map[string]ovsdb.Datum) bool { return daemon.IsLent(row["external_ids"]) }
	hasLentRows := slices.ContainsFunc(results[0].Rows, isLent)
	rows := slices.DeleteFunc(results[0].Rows, isLent)
	standsIn := len(rows) == 0 && !h.NoConnections && !h.PlainListener.IsValid() && len(h.Remotes) == 0
	wanted := map[string]bool{h.DB.ConnectionsRemote(): !h.NoConnections, h.Client.Listener(h.Address): standsIn}
	if h.PlainListener.IsValid() {
		wanted[daemon.Endpoint{Port: h.Client.Port}.Listener(h.PlainListener)] = true
	}
	for _, remote := range h.Remotes {
		wanted[remote] = true
	}
	isOnPort := func(remote string) bool { return h.Client.IsReachedBy(remote, h.Address) }
	hasRow := !h.NoConnections && slices.ContainsFunc(rows, func(row map[string]ovsdb.Datum) bool { return isOnPort(row["target"].Text()) })
	takesPort := standsIn || h.PlainListener.IsValid() || hasRow || slices.ContainsFunc(h.Remotes, isOnPort)
	return Listeners{
		Wanted: wanted, TakesPort: takesPort, StandsIn: standsIn, Port: h.Client.Remote(h.Address),
		HasSpareRows: hasLentRows && len(rows) > 0,
	}, nil
}

func (h *hostServer) SetListeners(ctx context.Context, listeners Listeners) error {
	if listeners.HasSpareRows {
		if err := h.RemoveLentRows(ctx); err != nil {
			return err
		}
	}
	if err := h.setRemotes(ctx, listeners); err != nil || !listeners.StandsIn {
		return err
	}
	// Its failure must not keep the member from the rest of its round.
	lender := daemon.Lender{Server: h.Server, Endpoint: h.Client, Address: h.Address, MayLend: h.doPeersKnowLentRows}
	if err := h.standIn.Maintain(ctx, lender); err != nil && ctx.Err() == nil {
		h.Log.Warnf("%v: a busy client may be dropped: %v", h.DB, err)
	}
	return nil
}

// doPeersKnowLentRows passes over a peer that does not answer, since that has no clients to lose.
func (h *hostServer) doPeersKnowLentRows(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	isUnaware := parallel.Map(h.Peers, func(peer raft.Peer) bool {
		address, err := peer.Resolve(ctx, h.Address)
		if err != nil || address == h.Address {
			return false
		}
		conn, err := h.DialPeer(ctx, address)
		if err != nil {
			return false
		}
		defer conn.Close()
		isHeld, err := conn.IsLockHeld(ctx, daemon.LenderLock)
		return err != nil || !isHeld
	})
	return !slices.Contains(isUnaware, true)
}

func (h *hostServer) setRemotes(ctx context.Context, listeners Listeners) error {
	open, err := h.Listeners(ctx)
	for remote, want := range listeners.Wanted {
		switch isOpen := slices.Contains(open, remote); {
		case err != nil:
			return err
		case want && !isOpen:
			err = h.Do(ctx, "add-remote", remote)
		case !want && isOpen:
			err = h.Do(ctx, "remove-remote", remote)
		}
	}
	return err
}

func (h *hostServer) CloseListeners(ctx context.Context) error {
	open, err := h.Listeners(ctx)
	if err != nil {
		return err
	}
	return h.DoEach(ctx, "remove-remote", open)
}
