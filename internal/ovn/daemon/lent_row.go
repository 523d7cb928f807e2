package daemon

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// lendTimeout bounds a write, which without quorum would wait for ever.
const lendTimeout = 2 * time.Second

// PlainRemote is what a Raft member listens on while its database has no Connection row.
//
// Only a row can give a listener a probe other than 5 s, and every member tries to open every row's target.
// So a member lends its listener a row only while a client is too busy to answer.
// A server that reopens the listener for that keeps its row instead, and gets it while it has no clients if it can.
type PlainRemote struct {
	reopens  bool
	peers    busyPeers
	applied  rowPolicy
	nextLook time.Time
	// lock is the socket that holds LenderLock, as of locked.
	lock   *os.File
	locked time.Time
}

// LenderLock is held on the server of a member that knows a lent row for what it is.
// An earlier release takes one for an operator's, and closes its own listener.
const LenderLock = "ovndb_ocf_lends"

// relockInterval is for a server that has restarted, or has dropped its clients.
const relockInterval = 30 * time.Second

// IsLent tells such a row from an operator's, by its external_ids.
func IsLent(externalIDs ovsdb.Datum) bool { return externalIDs.Get(listenerKey) == forBusyClients }

// Lender is the member whose listener it is.
type Lender struct {
	Server
	Endpoint Endpoint
	Address  netip.Addr
	// HasRow says that the database has one for this listener, and IsOpen that the server has the listener.
	HasRow, IsOpen bool
	// MayLend reports whether every peer that answers holds LenderLock.
	MayLend func(context.Context) bool
}

// Maintain adds or removes the row. It must be called about once a second, and mostly returns at once.
func (s *PlainRemote) Maintain(ctx context.Context, member Lender) error {
	if time.Now().Before(s.nextLook) {
		return nil
	}
	if time.Since(s.locked) >= relockInterval {
		s.announce(ctx, member.Server)
	}
	// It is not yet known what a row would do to the clients.
	if s.lock == nil {
		return nil
	}
	if s.nextLook.IsZero() {
		s.peers, s.applied = busyPeers{owner: member.Server, silences: silencesOfTheLiving}, rowAsItIs
	}
	listener := netip.AddrPortFrom(member.Address, member.Endpoint.Port)
	if s.reopens {
		return s.keepRow(ctx, member, listener)
	}
	policy, pause := s.peers.look(ctx, listener, s.applied)
	s.nextLook = time.Now().Add(pause)
	if policy == withoutRow && s.applied == withoutRow {
		return nil
	}
	err := member.lend(ctx, policy)
	if err == nil {
		s.applied = policy
	}
	return err
}

// keepRow drops the listener's clients at most once, and only if a busy one is about to be dropped anyway.
func (s *PlainRemote) keepRow(ctx context.Context, member Lender, listener netip.AddrPort) error {
	if member.HasRow {
		return nil
	}
	policy := withRow
	peers, err := process.Peers(listener)
	// Until the listener opens, those are the peers of whatever answers in the server's place.
	if member.IsOpen && (err != nil || len(peers) > 0) {
		policy, _ = s.peers.look(ctx, listener, withoutRow)
	}
	s.nextLook = time.Now().Add(recheckInterval)
	if policy != withRow {
		return nil
	}
	err = member.lend(ctx, withRow)
	if err != nil {
		s.nextLook = time.Now().Add(relockInterval)
	}
	return err
}

// announce readies the server for its peers' rows. It would log its failure to bind each on every pass of its loop.
func (s *PlainRemote) announce(ctx context.Context, member Server) {
	ctx, cancel := context.WithTimeout(ctx, lendTimeout)
	defer cancel()
	// Without these, no peer lends a row. The server still logs "listen failed", within a limit of rate.
	if _, err := member.Control(ctx, "vlog/set", "socket_util:emer"); err != nil {
		return
	}
	reopens, err := server{Server: member}.reopensListeners(ctx)
	if err != nil {
		return
	}
	s.reopens = reopens
	lock, err := ovsdb.Steal(ctx, member.Socket, LenderLock)
	if err != nil {
		return
	}
	if s.lock != nil {
		s.lock.Close()
	}
	s.lock, s.locked = lock, time.Now()
}

// silencesOfTheLiving leaves a peer that takes no packets to the plain remote's probe.
func silencesOfTheLiving(listener netip.AddrPort) (map[netip.AddrPort]time.Duration, error) {
	peers, _ := process.Peers(listener) // where the kernel does not tell, no client is known to be busy
	silences := map[netip.AddrPort]time.Duration{}
	for address, peer := range peers {
		if peer.Retransmits == 0 {
			silences[address] = peer.Silence
		}
	}
	return silences, nil
}

func (l Lender) lend(ctx context.Context, policy rowPolicy) error {
	ctx, cancel := context.WithTimeout(ctx, lendTimeout)
	defer cancel()
	s := server{Server: l.Server, Endpoint: l.Endpoint}
	rows, _, err := s.connections(ctx)
	if err != nil {
		return err
	}
	target := s.Listener(l.Address)
	own := slices.DeleteFunc(rows, func(row connection) bool { return row.purpose != forBusyClients || row.target != target })
	switch {
	case policy != withRow && len(own) > 0:
		return s.removeRows(ctx, own)
	case policy != withRow || len(own) > 0:
		return nil
	}
	if !l.MayLend(ctx) {
		return nil
	}
	_, err = s.Transact(ctx, addConnection(s.DB, forBusyClients, s.rowFor(l.Address, PatientProbe))...)
	return err
}

// reopensListeners reports whether the server drops a listener's peers when a row comes or goes.
// Since OVS 3.3, an empty role in a row differs from the lack of one. NB's rows have no role.
func (s server) reopensListeners(ctx context.Context) (bool, error) {
	if s.DB != ovn.SB {
		return false, nil
	}
	banner, err := s.Control(ctx, "version")
	return ovn.IsAtLeast(banner, "3.3.0"), err
}

// RemoveLentRows removes those that lend a probe to none of some addresses.
func (s Server) RemoveLentRows(ctx context.Context, kept []netip.Addr) error {
	ctx, cancel := context.WithTimeout(ctx, lendTimeout)
	defer cancel()
	member := server{Server: s}
	rows, _, err := member.connections(ctx)
	if err != nil {
		return err
	}
	stays := func(row connection) bool {
		return row.purpose != forBusyClients || slices.Contains(kept, addressOf(row.target).Addr())
	}
	return member.removeRows(ctx, slices.DeleteFunc(rows, stays))
}
