// Package raft runs and mends one member of an OVSDB Raft cluster.
//
// Raft elects for itself. The risks are founding a second cluster and leaving
// ghosts in the first; the rules for both are in package guard.
package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// OVN's usual ports.
var (
	ClientPorts = ovn.Pair[uint16]{6641, 6642}
	Ports       = ovn.Pair[uint16]{6643, 6644}
)

const resolveTimeout = 3 * time.Second

// Config describes one database on one node.
type Config struct {
	DB      ovn.DB     `json:"db"`
	Address netip.Addr `json:"address,omitzero"`
	// Peers may include this node.
	Peers []Peer `json:"peers"`
	// Client is where clients and peers ask, and Raft is where members talk. They share their credentials.
	Client ovn.Endpoint `json:"client"`
	Raft   ovn.Endpoint `json:"raft"`

	File    string `json:"file"`
	Socket  string `json:"socket"`
	Control string `json:"control"`
	PidFile string `json:"pid_file"`
	Schema  string `json:"schema"`
	LogFile string `json:"log_file"`

	// Bootstrap lets the node found although peers are silent, once they have been for BootstrapWait.
	Bootstrap     bool          `json:"-"`
	BootstrapWait time.Duration `json:"-"`
	// ElectionTimer is a new cluster's, in milliseconds, or 0 for OVS's default.
	ElectionTimer uint64 `json:"-"`
	// These are ovn-ctl's create-insecure-remote, the reverse of its use-remote-in-db
	// and cluster-schema-upgrade, and its disable-file-column-diff.
	PlainListener netip.Addr `json:"-"`
	NoConnections bool       `json:"-"`
	NoUpgrade     bool       `json:"-"`
	NoDiffs       bool       `json:"-"`
	// ServerOptions go to ovsdb-server as they are.
	ServerOptions []string `json:"-"`
}

// DefaultConfig has OVN's usual paths and ports.
func DefaultConfig(db ovn.DB, layout ovn.Layout) Config {
	return Config{
		DB: db, Client: ovn.Endpoint{Port: ClientPorts[db]}, Raft: ovn.Endpoint{Port: Ports[db]},
		File: layout.File(db), Schema: layout.Schema(db), LogFile: layout.LogFile(db),
		Socket: layout.DaemonFile(db, "sock"), Control: layout.DaemonFile(db, "ctl"), PidFile: layout.DaemonFile(db, "pid"),
	}
}

// Peer is a node as an operator names it.
type Peer struct {
	// Host is an address or a name.
	Host string `json:"host"`
	// Protocol and Port are set if it was given as a remote.
	Protocol string `json:"protocol,omitzero"`
	Port     uint16 `json:"port,omitzero"`
}

// ParsePeers reads addresses, names and remotes, parted by commas or spaces.
func ParsePeers(text string) (peers []Peer, err error) {
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",; \t\r\n\"'\u00a0", r) }) {
		peer, err := ParsePeer(word)
		if err != nil {
			return nil, err
		}
		peers = append(peers, peer)
	}
	return peers, nil
}

// ParsePeer reads HOST, HOST:PORT or tcp:HOST:PORT. An IPv6 address needs brackets only before a port.
func ParsePeer(text string) (peer Peer, err error) {
	rest := strings.ToLower(strings.Trim(text, " \t\r\n\"'"))
	if protocol, after, _ := strings.Cut(rest, ":"); protocol == "tcp" || protocol == "ssl" {
		peer.Protocol, rest = protocol, after
		if _, err := netip.ParseAddr(rest); err == nil && strings.Contains(rest, ":") {
			return peer, fmt.Errorf("%q is ambiguous: put the IPv6 address in brackets, as in tcp:[fd00::1]:6641", text)
		}
	}
	if host, port, err := net.SplitHostPort(rest); err == nil {
		if peer.Port, err = ParsePort(port); err != nil {
			return peer, fmt.Errorf("%q: %w", text, err)
		}
		rest = host
	} else if strings.HasPrefix(rest, "[") && strings.HasSuffix(rest, "]") {
		rest = rest[1 : len(rest)-1]
	}
	address, notAddress := netip.ParseAddr(rest)
	switch {
	case notAddress == nil && !address.IsUnspecified() && !address.IsMulticast() && address.Zone() == "":
		peer.Host = address.Unmap().String()
	case notAddress != nil && strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz0123456789._-") == "" && strings.Trim(rest, "0123456789.") != "" && rest[0] != '-':
		peer.Host = rest
	default:
		return peer, fmt.Errorf("%q is not one node's address, name, or tcp:HOST:PORT", text)
	}
	return peer, nil
}

// ParsePort reads a TCP port.
func ParsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("want a port from 1 to 65535")
	}
	return uint16(port), nil
}

// Resolve returns the peer's address: like, if it has that one, and otherwise one of like's family if it can.
func (p Peer) Resolve(ctx context.Context, like netip.Addr) (netip.Addr, error) {
	if address, err := netip.ParseAddr(p.Host); err == nil {
		return address, nil
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", p.Host)
	if err != nil {
		return netip.Addr{}, err
	}
	for i := range found {
		found[i] = found[i].Unmap()
	}
	if slices.Contains(found, like) {
		return like, nil
	}
	return found[max(slices.IndexFunc(found, func(a netip.Addr) bool { return a.Is6() == like.Is6() }), 0)], nil
}

// clientOf returns where a peer takes questions. A list may have been copied
// from the other database's options, or name the Raft ports.
func (c Config) clientOf(peer Peer) ovn.Endpoint {
	endpoint := c.Client
	if !slices.Contains([]uint16{0, c.Raft.Port, ClientPorts[c.DB.Other()], Ports[ovn.NB], Ports[ovn.SB]}, peer.Port) {
		endpoint.Port = peer.Port
	}
	return endpoint
}

// Locate finds which of the peers this node is, unless Address is set, and takes its client port from there.
func (c *Config) Locate(ctx context.Context) error {
	var local []netip.Addr
	interfaces, _ := net.InterfaceAddrs() // without them, --address is needed
	for _, peer := range c.Peers {
		address, err := peer.Resolve(ctx, c.Address)
		isLocal := slices.ContainsFunc(interfaces, func(a net.Addr) bool { return strings.HasPrefix(a.String(), address.String()+"/") })
		if err == nil && (address == c.Address || !c.Address.IsValid() && isLocal) && !slices.Contains(local, address) {
			if local = append(local, address); c.Client.Port == ClientPorts[c.DB] {
				c.Client = c.clientOf(peer)
			}
		}
	}
	switch {
	case c.Address.IsValid():
	case len(local) == 1:
		c.Address = local[0]
	default:
		return fmt.Errorf("%d of the peers have an address of this node, not 1", len(local))
	}
	return nil
}

// Check says what keeps the node from running a member.
func (c Config) Check() error {
	switch usesTLS := c.Client.TLS || c.Raft.TLS; {
	case c.Client.Port == c.Raft.Port:
		return fmt.Errorf("the client port and the Raft port are both %d", c.Raft.Port)
	case usesTLS && (c.Client.Key == "" || c.Client.Cert == "" || c.Client.CACert == ""):
		return errors.New("ssl needs --private-key, --certificate and --ca-cert")
	case usesTLS:
		_, err := c.credentials().TLSConfig()
		return err
	}
	return nil
}

// credentials returns an endpoint that has TLS if either port does.
func (c Config) credentials() ovn.Endpoint {
	endpoint := c.Client
	endpoint.TLS = endpoint.Key != ""
	return endpoint
}

// SetCredentials sets the files for TLS, where they are not empty.
func (c *Config) SetCredentials(key, cert, caCert string) {
	for _, endpoint := range []*ovn.Endpoint{&c.Client, &c.Raft} {
		endpoint.Key, endpoint.Cert, endpoint.CACert = cmp.Or(key, endpoint.Key), cmp.Or(cert, endpoint.Cert), cmp.Or(caCert, endpoint.CACert)
	}
}
