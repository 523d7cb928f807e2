package daemon

import (
	"net/netip"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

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

// OwnLinks returns a follower's two replication connections, or none if either database lacks one.
func (s *Servers) OwnLinks() (links ovn.Pair[Link]) {
	sockets := process.Established()
	for db, id := range s.Processes() {
		for _, socket := range id.Owned(sockets) {
			if socket.Remote.Port() == s.Endpoints[db].Port {
				links[db] = linkOn(ovn.DB(db), socket)
			}
		}
	}
	if !links[ovn.NB].Local.IsValid() || !links[ovn.SB].Local.IsValid() {
		return ovn.Pair[Link]{}
	}
	return links
}

// Recheck looks at one known link again, at a fraction of the cost of the others.
// If it says false, they decide.
func (s *Servers) Recheck(link Link) (Link, bool) {
	socket, found := process.Lookup(link.Local, link.Peer)
	return linkOn(link.DB, socket), found
}
