package member

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
)

// sweepInterval is the pause between two looks for rows that former members have lent.
const sweepInterval = time.Minute

// PlanListeners goes by the Connection rows. RBAC exists only through
// those rows, so a plain listener stands in while there is not one, and no longer.
func (h *hostServer) PlanListeners(ctx context.Context) (Listeners, error) {
	results, err := h.Transact(ctx, ovsdb.Select("Connection", "target", "external_ids"))
	if err != nil {
		return Listeners{}, err
	}
	isLent := func(row map[string]ovsdb.Datum) bool { return daemon.IsLent(row["external_ids"]) }
	var lent []string
	for _, row := range results[0].Rows {
		if isLent(row) {
			lent = append(lent, row["target"].Text())
		}
	}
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
		HasSpareRows: len(lent) > 0 && len(rows) > 0, Lent: lent,
	}, nil
}

func (h *hostServer) SetListeners(ctx context.Context, listeners Listeners) error {
	// Beside an operator's rows, a lent one would be a way around their roles.
	if listeners.HasSpareRows {
		if err := h.RemoveLentRows(ctx, nil); err != nil {
			return err
		}
	}
	open, err := h.Listeners(ctx)
	if err != nil {
		return err
	}
	// A row that comes before the listener opens drops no client.
	if listeners.StandsIn {
		h.maintainLentRows(ctx, listeners.Lent, open)
	}
	return h.setRemotes(ctx, listeners, open)
}

// maintainLentRows only warns, since its failure must not keep the member from the rest of its round.
func (h *hostServer) maintainLentRows(ctx context.Context, lent, open []string) {
	own := h.Client.Listener(h.Address)
	lender := daemon.Lender{
		Server: h.Server, Endpoint: h.Client, Address: h.Address, MayLend: h.doPeersKnowLentRows,
		HasRow: slices.Contains(lent, own), IsOpen: slices.Contains(open, own),
	}
	if err := h.plainRemote.Maintain(ctx, lender); err != nil && ctx.Err() == nil {
		h.Log.Warnf("%v: a busy client may be dropped: %v", h.DB, err)
	}
	hasPeersRows := len(lent) > 1 || len(lent) == 1 && !lender.HasRow
	if !hasPeersRows || time.Since(h.swept) < sweepInterval {
		return
	}
	h.swept = time.Now()
	if err := h.removeFormerMembersRows(ctx); err != nil && ctx.Err() == nil {
		h.Log.Warnf("%v: remove the Connection rows of former members: %v", h.DB, err)
	}
}

// removeFormerMembersRows is for the leader, whose list of members is the current one.
func (h *hostServer) removeFormerMembersRows(ctx context.Context) error {
	status, err := h.Status(ctx)
	if err != nil || !status.Leader {
		return err
	}
	members := []netip.Addr{h.Address}
	for _, member := range status.Members {
		peer, err := raft.ParsePeer(member.Address)
		if err != nil {
			return err
		}
		address, err := peer.Resolve(ctx, h.Address)
		if err != nil {
			return err
		}
		members = append(members, address)
	}
	return h.RemoveLentRows(ctx, members)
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

func (h *hostServer) setRemotes(ctx context.Context, listeners Listeners, open []string) (err error) {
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
	if err != nil || len(open) == 0 {
		return err
	}
	if err := h.DoEach(ctx, "remove-remote", open); err != nil {
		return err
	}
	// The server frees a port after its reply, and before it answers a new connection.
	_, err = h.Listeners(ctx)
	return err
}
