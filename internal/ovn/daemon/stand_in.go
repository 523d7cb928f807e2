package daemon

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// lendTimeout bounds a write, which without quorum would wait for ever.
const lendTimeout = 2 * time.Second

// StandIn is the plain remote that a Raft member listens on while its database has no Connection row.
//
// Only a row can give a listener a probe other than 5 s, and every member tries to open every row's target.
// So a member lends its listener a row only while a client is too busy to answer.
type StandIn struct {
	peers    busyPeers
	applied  rowPolicy
	nextLook time.Time
}

// IsLent tells such a row from an operator's, by its external_ids.
func IsLent(externalIDs ovsdb.Datum) bool { return externalIDs.Get(listenerKey) == forBusyClients }

// Tend adds or removes the row. It must be called about once a second, and mostly returns at once.
func (s *StandIn) Tend(ctx context.Context, member Server, endpoint Endpoint, address netip.Addr) error {
	if time.Now().Before(s.nextLook) {
		return nil
	}
	if s.nextLook.IsZero() {
		s.peers, s.applied = busyPeers{owner: member, silences: silencesOfTheLiving}, rowAsItIs
	}
	policy, pause := s.peers.look(ctx, netip.AddrPortFrom(address, endpoint.Port), s.applied)
	s.nextLook = time.Now().Add(pause)
	if policy == withoutRow && s.applied == withoutRow {
		return nil
	}
	err := server{Server: member, Endpoint: endpoint}.lend(ctx, address, policy)
	if err == nil {
		s.applied = policy
	}
	return err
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

func (s server) lend(ctx context.Context, address netip.Addr, policy rowPolicy) error {
	ctx, cancel := context.WithTimeout(ctx, lendTimeout)
	defer cancel()
	rows, _, err := s.connections(ctx)
	if err != nil {
		return err
	}
	target := s.Listener(address)
	own := slices.DeleteFunc(rows, func(row connection) bool { return row.purpose != forBusyClients || row.target != target })
	switch {
	case policy == withRow && len(own) == 0:
		_, err = s.Transact(ctx, addConnection(s.DB, forBusyClients, s.rowFor(address, PatientProbe))...)
		return err
	case policy == withRow || len(own) == 0:
		return nil
	}
	// Where that would drop every client, the row stays.
	reopens, err := s.reopensListeners(ctx)
	if err != nil || reopens {
		return err
	}
	return s.removeRows(ctx, own)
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

// RemoveLentRows is for a database that has an operator's rows. A lent one would be a way around their roles.
func (s Server) RemoveLentRows(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lendTimeout)
	defer cancel()
	member := server{Server: s}
	rows, _, err := member.connections(ctx)
	if err != nil {
		return err
	}
	return member.removeRows(ctx, slices.DeleteFunc(rows, func(row connection) bool { return row.purpose != forBusyClients }))
}
