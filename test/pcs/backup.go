package pcs

import (
	"net/netip"
	"os"
	"sync"
)

// Host returns a command that runs another on the bridge, and the address there.
// A server that runs so is outside every node, and outlives them.
func (l *Lab) Host() (prefix []string, address netip.Addr) {
	return []string{"nsenter", "--target", l.bridge.pid(), "--net"}, ipv4(bridgeHost)
}

// ReplaceAll cuts the power of every node at once, and boots new ones with nothing but the software.
func (l *Lab) ReplaceAll() {
	l.t.Helper()
	var cuts sync.WaitGroup
	for _, node := range l.Nodes {
		cuts.Go(node.PowerOff)
	}
	cuts.Wait()
	for _, node := range l.Nodes {
		l.must(os.RemoveAll(node.Path("")))
		node.format()
	}
	l.Boot(l.Nodes...)
}
