package pcs

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"
)

// The databases' ports.
const (
	NBPort = 6641
	SBPort = 6642
)

// The last byte of the addresses that are not a node's. The bridge owns 254,
// which the shell agent dials to park a server.
const (
	vipHost      = 100
	balancerHost = 200
	bridgeHost   = 254
)

func ipv4(host int) netip.Addr { return netip.MustParseAddr(fmt.Sprint("192.0.2.", host)) }
func ipv6(host int) netip.Addr { return netip.MustParseAddr(fmt.Sprintf("fd00::%x", host)) }

// MasterIP returns the address that clients use.
func (l *Lab) MasterIP() netip.Addr {
	switch {
	case l.LoadBalancer:
		return ipv4(balancerHost)
	case l.IPv6:
		return ipv6(vipHost)
	}
	return ipv4(vipHost)
}

// ip runs lines of ip(8) in a namespace.
func (n *namespace) ip(format string, args ...any) error {
	_, err := n.run(strings.NewReader(fmt.Sprintf(format, args...)+"\n"), "ip", "-batch", "-")
	return err
}

func (l *Lab) buildBridge() {
	var err error
	l.bridge, err = startNamespace(syscall.CLONE_NEWNET, []string{"--net"}, os.Stderr, "cat")
	l.must(err)
	l.must(l.bridge.ip(`link set lo up
		link add br0 address 02:00:00:00:00:fe type bridge mcast_snooping 0
		addr add %v/24 dev br0
		addr add %v/24 dev br0
		addr add %v/64 dev br0 nodad
		link set br0 up`, ipv4(bridgeHost), ipv4(balancerHost), ipv6(bridgeHost)))
	if l.LoadBalancer {
		l.balance(NBPort)
		l.balance(SBPort)
	}
}

// balance forwards each connection to the first node that accepts it, as a
// load balancer with a TCP health check does.
func (l *Lab) balance(port uint16) {
	var listener net.Listener
	l.must(l.bridge.inside(func() (err error) {
		listener, err = net.Listen("tcp", netip.AddrPortFrom(l.MasterIP(), port).String())
		return err
	}))
	l.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.forward(client, port)
		}
	}()
}

func (l *Lab) forward(client net.Conn, port uint16) {
	defer client.Close()
	for number := 1; number <= l.Size; number++ {
		var server net.Conn
		if l.bridge.inside(func() (err error) {
			server, err = net.DialTimeout("tcp", netip.AddrPortFrom(ipv4(number), port).String(), 100*time.Millisecond)
			return err
		}) != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}

// Isolate drops every frame to and from the node, with the carrier up.
func (n *Node) Isolate() {
	n.lab.must(n.lab.bridge.ip("link set %s nomaster", n.cable))
	n.isolated = true
}

// Reconnect undoes Isolate.
func (n *Node) Reconnect() {
	n.lab.must(n.lab.bridge.ip("link set %s master br0", n.cable))
	n.isolated = false
}

// CutReplication drops what the master's databases send to the node. The cluster's own traffic passes.
func (n *Node) CutReplication() {
	n.lab.t.Helper()
	n.Run("nft", fmt.Sprintf(
		"add table inet cut; add chain inet cut in { type filter hook input priority 0; }; add rule inet cut in tcp sport { %d, %d } drop",
		NBPort, SBPort))
}

// MendReplication undoes CutReplication.
func (n *Node) MendReplication() {
	n.lab.t.Helper()
	n.Run("nft", "delete table inet cut")
}

// SetToken changes Corosync's token timeout in a running cluster.
func (l *Lab) SetToken(token time.Duration) {
	l.t.Helper()
	for _, node := range l.Nodes {
		node.Run("sed", "-i", fmt.Sprintf("s/token:.*/token: %d/", token.Milliseconds()), "/etc/corosync/corosync.conf")
	}
	l.Run("corosync-cfgtool", "-R")
}
