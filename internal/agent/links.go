package agent

import (
	"net/netip"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
)

// followerLinks is allFollowerLinks, except that it does not look for the link of one that the floor has passed.
// That is done when the cluster is asked.
func (a *Agent) followerLinks() []daemon.Link {
	return a.findLinks(func(stream *Stream) bool { return stream.Raises == 0 })
}

func (a *Agent) allFollowerLinks() []daemon.Link {
	return a.findLinks(func(*Stream) bool { return true })
}

// findLinks lists all of the host's connections only if a wanted one is not where it was. That takes the kernel milliseconds.
func (a *Agent) findLinks(isWanted func(*Stream) bool) (links []daemon.Link) {
	var isMissing bool
	for _, follower := range a.leading().Followers {
		for _, db := range ovn.Both {
			stream := follower.of(db)
			link, found := a.Servers.Recheck(daemon.Link{DB: db, Local: stream.Local, Peer: stream.Link})
			if found {
				links = append(links, link)
			}
			isMissing = isMissing || !found && stream.Link.IsValid() && isWanted(stream)
		}
	}
	if isMissing {
		return a.Servers.Links()
	}
	return links
}

// followerHosts lists the addresses that followers have reported to connect from.
func (a *Agent) followerHosts() []netip.Addr {
	return a.hostsOf(func(*Follower) bool { return true })
}

// answeringHosts leaves out those whose servers are known not to read.
func (a *Agent) answeringHosts() []netip.Addr {
	return a.hostsOf(func(f *Follower) bool { return !f.Unanswered })
}

func (a *Agent) hostsOf(isWanted func(*Follower) bool) (hosts []netip.Addr) {
	for _, follower := range a.leading().Followers {
		if follower.NB.Link.IsValid() && isWanted(follower) {
			hosts = append(hosts, follower.NB.Link.Addr())
		}
	}
	return hosts
}

// isDelivered reports whether some hosts have received all that was sent to
// them, leaving out links that have stalled unless told to be patient.
func (a *Agent) isDelivered(hosts []netip.Addr, patient bool) bool {
	return !slices.ContainsFunc(a.Servers.Links(), func(link daemon.Link) bool {
		return slices.Contains(hosts, link.Peer.Addr()) && !link.Drained && (patient || !link.Stalled)
	})
}
