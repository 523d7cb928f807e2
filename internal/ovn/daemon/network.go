package daemon

import (
	"net"
	"net/netip"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Network is how clients and followers reach the master.
type Network struct {
	MasterIP  netip.Addr
	Endpoints ovn.Pair[Endpoint]
	// MasterIPOnly is false behind a load balancer, where the master listens on every address.
	MasterIPOnly bool
	// ClientProbe and FollowerProbe are inactivity probes in milliseconds; 0 is none.
	ClientProbe, FollowerProbe int
	// ReplicateViaMasterIP keeps followers off the master's own address. If it
	// is false, that address is in ReplicationNetwork, or else on the way to MasterIP.
	ReplicateViaMasterIP bool
	ReplicationNetwork   netip.Prefix
}

// clientAddress returns the address on which the master listens for clients.
func (n Network) clientAddress() netip.Addr {
	switch {
	case n.MasterIPOnly:
		return n.MasterIP
	case n.MasterIP.Is6():
		return netip.IPv6Unspecified()
	}
	return netip.IPv4Unspecified()
}

// OwnAddress returns the address at which followers can reach this node
// wherever the VIP is, or the zero address if there is none.
func (n Network) OwnAddress() netip.Addr {
	if n.ReplicateViaMasterIP {
		return netip.Addr{}
	}
	source := localAddressFor(n.MasterIP)
	if !n.ReplicationNetwork.IsValid() && source.IsValid() && source != n.MasterIP {
		return source
	}
	// The VIP is here already, so the route to it says nothing.
	return n.chooseAddress(localPrefixes())
}

func (n Network) chooseAddress(local []netip.Prefix) netip.Addr {
	// The node's own address is older than any VIP. The kernel lists IPv4
	// addresses oldest first, and IPv6 addresses newest first.
	if n.MasterIP.Is6() {
		slices.Reverse(local)
	}
	for _, prefix := range local {
		wanted := prefix.Contains(n.MasterIP)
		if n.ReplicationNetwork.IsValid() {
			wanted = n.ReplicationNetwork.Contains(prefix.Addr())
		}
		if wanted && prefix.Addr() != n.MasterIP && (n.MasterIPOnly || prefix.Addr().Is6() == n.MasterIP.Is6()) {
			return prefix.Addr()
		}
	}
	return netip.Addr{}
}

// localAddressFor asks the routing table. Connecting a UDP socket sends nothing.
func localAddressFor(destination netip.Addr) netip.Addr {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(destination, 9)))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String()) // a failure is the zero address
	return local.Addr().Unmap()
}

func localPrefixes() (prefixes []netip.Prefix) {
	addresses, _ := net.InterfaceAddrs() // with none, followers use master_ip
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// Link is a connection to one of the master's ports, as seen from either end.
type Link struct {
	DB    ovn.DB         `json:"db"`
	Local netip.AddrPort `json:"local"`
	Peer  netip.AddrPort `json:"peer"`
	// Drained says that the peer has received all that was sent, and Stalled
	// that it has stopped receiving.
	Drained bool `json:"-"`
	Stalled bool `json:"-"`
}

func linkOn(db ovn.DB, socket process.Socket) Link {
	return Link{db, socket.Local, socket.Remote, socket.Unacknowledged == 0, socket.Retransmits > 0}
}

// Links lists the connections to this node's database ports. The kernel is
// asked because sync-status goes on saying "replicating" after a link has died.
func (s *Servers) Links() (links []Link) {
	for _, socket := range process.Established() {
		for _, db := range ovn.Both {
			if socket.Local.Port() == s.Endpoints[db].Port {
				links = append(links, linkOn(db, socket))
			}
		}
	}
	return links
}

// OwnLinks returns a follower's replication connections. A database that has none gets the zero Link.
func (s *Servers) OwnLinks() (links ovn.Pair[Link]) {
	sockets := process.Established()
	for db, id := range s.Processes() {
		for _, socket := range id.Owned(sockets) {
			if socket.Remote.Port() == s.Endpoints[db].Port {
				links[db] = linkOn(ovn.DB(db), socket)
			}
		}
	}
	return links
}

// Recheck looks at one known link again, at a fraction of the cost of the others.
// If it says false, they decide.
func (s *Servers) Recheck(link Link) (Link, bool) {
	socket, found := process.Lookup(link.Local, link.Peer)
	return linkOn(link.DB, socket), found
}
