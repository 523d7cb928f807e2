package daemon

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// followersListener is where a master listens for its followers.
//
// It is a plain remote, because clients treat the Connection table as theirs: "set connection ." needs it to have
// one row, and set-connection deletes all others. Only a row can give a listener a role or a probe other than 5 s.
// So there is a row with the same target while a follower is too busy to answer, and in place of the remote under RBAC.
type followersListener struct {
	// Address is the zero address if followers use the clients' listener.
	Address netip.Addr `json:"address,omitzero"`
	// Probe is the row's inactivity probe, in milliseconds.
	Probe int `json:"probe"`
	// Reopens says that the server drops the listener's peers when a row comes or goes. It then has a row only while its file is large.
	Reopens bool `json:"reopens,omitzero"`
}

// A follower is silent for about a second for every 6 MB of a dump, and a plain remote bears 10 s.
// The gap between the two sizes keeps compactions from changing the listener.
const largeFile, smallFile = 32 << 20, 8 << 20

// longestProbe stands in for no probe at all, with which a dead follower would keep the row for ever.
const longestProbe = 10 * 60 * 1000

// followersListenerAt takes the more patient of the two probes: a follower answers
// nothing while it loads a large dump, and would be dropped again and again.
func (n Network) followersListenerAt(own netip.Addr) followersListener {
	switch {
	case !n.MasterIPOnly:
		return followersListener{}
	case n.ClientProbe == 0 || n.FollowerProbe == 0:
		return followersListener{Address: own, Probe: longestProbe}
	}
	return followersListener{Address: own, Probe: max(n.ClientProbe, n.FollowerProbe)}
}

// listenerFile has the followersListener of a server that is, or has just been, the master.
func (s server) listenerFile() string { return s.Layout.RunFile("listener-" + s.DB.Short()) }

func (s server) storedListener() followersListener {
	listener, _ := statefile.Read[followersListener](s.listenerFile()) // with none, followers use master_ip
	return listener
}

// storeListener fails no promotion, since followers can use master_ip.
func (s server) storeListener(listener followersListener) {
	if listener != s.storedListener() {
		_ = statefile.WriteVolatile(s.listenerFile(), listener)
	}
}

// forgetListener is best effort, because a read-only disk must not fail a stop.
func (s server) forgetListener() { _ = statefile.Remove(s.listenerFile()) }

// listenerPlan is what the Connection rows allow.
type listenerPlan struct {
	// target is empty if there is to be no listener.
	target string
	// role is the one that restricts clients. A hypervisor can reach this listener too.
	role string
	// isLarge says that the row cannot wait until a follower needs it.
	isLarge bool
}

func (s server) planListener(listener followersListener, rows []connection) (plan listenerPlan) {
	address := listener.Address
	clients := slices.DeleteFunc(slices.Clone(rows), connection.isForFollowers)
	for _, row := range clients {
		// A listener on every address serves the followers too, and cannot open while theirs has the port.
		if s.IsReachedBy(row.target, address) {
			return listenerPlan{}
		}
		plan.role = max(plan.role, row.role)
	}
	// Without the clients' row, nothing says whether there is RBAC.
	if address.IsValid() && len(clients) > 0 {
		plan.target = s.Listener(address)
	}
	if info, err := os.Stat(s.Layout.File(s.DB)); err == nil && listener.Reopens {
		hasRow := slices.ContainsFunc(rows, func(row connection) bool { return row.target == plan.target })
		plan.isLarge = info.Size() >= largeFile || hasRow && info.Size() >= smallFile
	}
	return plan
}

func (p listenerPlan) isPlain() bool { return p.target != "" && p.role == "" && !p.isLarge }

// rowPolicy says what becomes of a row that would only lend its probe.
type rowPolicy int

const (
	withoutRow rowPolicy = iota
	withRow
	rowAsItIs
)

func (s server) mendListener(ctx context.Context, listener followersListener, policy rowPolicy) (listenerPlan, error) {
	rows, _, err := s.connections(ctx)
	if err != nil {
		return listenerPlan{}, err
	}
	plan := s.planListener(listener, rows)
	return plan, s.carryOut(ctx, listener, plan, rows, policy)
}

// carryOut closes what is wrong before it opens what is right, because OVS
// before 3.3 keeps the role with which a listener was opened.
func (s server) carryOut(ctx context.Context, listener followersListener, plan listenerPlan, rows []connection, policy rowPolicy) error {
	var right, wrong []connection
	for _, row := range rows {
		if row.isForFollowers() && row.target == plan.target && row.role == plan.role {
			right = append(right, row)
		} else if row.isForFollowers() {
			wrong = append(wrong, row)
		}
	}
	if err := s.removeRows(ctx, wrong); err != nil {
		return err
	}
	if err := s.mendRemote(ctx, listener.Address, plan); err != nil {
		return err
	}
	switch {
	case plan.isPlain() && policy == withoutRow:
		return s.removeRows(ctx, right)
	case plan.target == "" || len(right) > 0 || plan.isPlain() && policy == rowAsItIs:
		return nil
	}
	columns := s.rowFor(listener.Address, listener.Probe)
	if plan.role != "" {
		columns["role"] = plan.role
	}
	_, err := s.Transact(ctx, addConnection(s.DB, forFollowers, columns)...)
	return err
}

// rowFor returns a row that gives a probe to the listener at an address.
func (s server) rowFor(address netip.Addr, probe int) ovsdb.Columns {
	columns := ovsdb.Columns{"target": s.Listener(address), "inactivity_probe": probe}
	// The server reopens a listener whose DSCP changes, and that of a plain remote differs between releases.
	if dscp, isOpen := process.DSCP(netip.AddrPortFrom(address, s.Port)); isOpen {
		columns["other_config"] = ovsdb.Map("dscp", strconv.Itoa(dscp))
	}
	return columns
}

func (s server) removeRows(ctx context.Context, rows []connection) error {
	if len(rows) == 0 {
		return nil
	}
	var operations []ovsdb.Operation
	for _, row := range rows {
		operations = append(operations, removeConnection(s.DB, row.id))
	}
	_, err := s.Transact(ctx, operations...)
	return err
}

// mendRemote has the plain remote open only while the server listens for clients.
func (s server) mendRemote(ctx context.Context, address netip.Addr, plan listenerPlan) error {
	if !address.IsValid() {
		return nil
	}
	remotes, err := s.Listeners(ctx)
	if err != nil {
		return err
	}
	target, clients := s.Listener(address), s.DB.ConnectionsRemote()
	if plan.isPlain() && slices.Contains(remotes, clients) && !slices.Contains(remotes, target) {
		if err := s.Do(ctx, "add-remote", target); err != nil {
			return err
		}
		// An action may have closed the listeners meanwhile.
		remotes, err = s.Listeners(ctx)
		if err != nil {
			return err
		}
	}
	if slices.Contains(remotes, target) && (!plan.isPlain() || !slices.Contains(remotes, clients)) {
		return s.removeRemote(ctx, target)
	}
	return nil
}

// removeRemote is content if the remote has gone already.
func (s server) removeRemote(ctx context.Context, remote string) error {
	err := s.Do(ctx, "remove-remote", remote)
	if ovsdb.IsRefusal(err) {
		return nil
	}
	return err
}

// setListener is an action's share. It leaves the listener to WatchConnections afterwards.
func (s server) setListener(ctx context.Context, listener followersListener, policy rowPolicy) error {
	if listener.Address.IsValid() {
		var err error
		listener.Reopens, err = s.reopensListeners(ctx)
		if err != nil {
			return err
		}
	}
	if old := s.storedListener(); old.Address != listener.Address {
		s.forgetListener()
		if err := s.mendRemote(ctx, old.Address, listenerPlan{}); err != nil {
			return err
		}
	}
	_, err := s.mendListener(ctx, listener, policy)
	if ovsdb.IsRefusal(err) {
		// The sentry has added the same row.
		_, err = s.mendListener(ctx, listener, policy)
	}
	s.storeListener(listener)
	return err
}

// openFollowersListener writes no row, so it also serves a master that has gone read-only.
func (s server) openFollowersListener(ctx context.Context) error {
	listener := s.storedListener()
	if !listener.Address.IsValid() {
		return nil
	}
	rows, _, err := s.connections(ctx)
	if err != nil {
		return err
	}
	return s.mendRemote(ctx, listener.Address, s.planListener(listener, rows))
}

// handOverListener turns the listener into a row, for the followers that still run this agent. Nothing would look after a
// plain remote. A row under RBAC goes, since no other node could remove it later.
func (s server) handOverListener(ctx context.Context, isActive bool) error {
	listener := s.storedListener()
	s.forgetListener()
	if !isActive || !listener.Address.IsValid() {
		return s.mendRemote(ctx, listener.Address, listenerPlan{})
	}
	rows, _, err := s.connections(ctx)
	if err != nil {
		return err
	}
	kept := listener
	if s.planListener(listener, rows).role != "" {
		kept = followersListener{}
	}
	_, err = s.mendListener(ctx, kept, withRow)
	return errors.Join(err, s.mendRemote(ctx, listener.Address, listenerPlan{}))
}
