package daemon

import (
	"net"
	"net/netip"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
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
	source := sourceFor(n.MasterIP)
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

// sourceFor asks the routing table. Connecting a UDP socket sends nothing.
func sourceFor(destination netip.Addr) netip.Addr {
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
