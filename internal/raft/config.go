// Package raft is one node's part in an OVSDB Raft cluster: its configuration, its file, its server and its peers.
//
// Package member runs that server, and package admin has the operator's commands. Raft elects for itself.
// The risks are a second cluster, and dead members in the first; the rules for both are in package raftguard.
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
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
)

// OVN's usual ports.
var (
	ClientPorts = [...]uint16{6641, 6642, 6645, 6646}
	Ports       = [...]uint16{6643, 6644, 6647, 6648}
)

// NoDiffs is the option with which ovsdb-server writes whole columns to its file.
const NoDiffs = "--disable-file-column-diff"

// Config describes one database on one node.
type Config struct {
	daemon.Server `json:",embed"`
	Address       netip.Addr `json:"address,omitzero"`
	// Host is the name by which members know this node, if it was given one. It outlasts a change of address.
	Host string `json:"host,omitzero"`
	// Peers may include this node.
	Peers []Peer `json:"peers"`
	// Client is where clients and peers ask, and Raft is where members talk. They share their credentials.
	Client daemon.Endpoint `json:"client"`
	Raft   daemon.Endpoint `json:"raft"`

	File string `json:"file"`
	// Schema is the installed one. It is empty on a container's host, which has other programs and paths.
	Schema string `json:"schema"`
	// ServedAs is the server's own path for File, where it runs in a container and this process does not.
	ServedAs string `json:"-"`

	// Bootstrap lets the node create a provisional cluster although peers are silent, once they have been for BootstrapWait.
	Bootstrap     bool          `json:"-"`
	BootstrapWait time.Duration `json:"-"`
	// ElectionTimer is a new cluster's, in milliseconds, or 0 for OVS's default.
	ElectionTimer uint64 `json:"election_timer,omitzero"`
	// These are ovn-ctl's create-insecure-remote, and the reverse of its use-remote-in-db and cluster-schema-upgrade.
	PlainListener netip.Addr `json:"-"`
	NoConnections bool       `json:"-"`
	NoUpgrade     bool       `json:"no_upgrade,omitzero"`
	// ServerOptions go to ovsdb-server as they are. Remotes are those that would open it to clients, which wait until it may.
	ServerOptions []string `json:"-"`
	Remotes       []string `json:"-"`
	// User is whom the server runs as, or nil for this process's own.
	User *syscall.Credential `json:"-"`
}

// DefaultConfig has OVN's usual paths and ports.
func DefaultConfig(db ovn.DB, layout ovn.Layout) Config {
	return Config{
		Server: daemon.ServerIn(layout, db), Client: daemon.Endpoint{Port: ClientPorts[db]}, Raft: daemon.Endpoint{Port: Ports[db]},
		File: layout.File(db), Schema: layout.Schema(db),
	}
}

// ClientOf returns where a peer takes questions. A list may have been copied
// from the other database's options, or name the Raft ports.
func (c Config) ClientOf(peer Peer) daemon.Endpoint {
	endpoint := c.Client
	isUsualPort := slices.Contains(append(ClientPorts[:], Ports[:]...), peer.Port)
	if peer.Port != 0 && peer.Port != c.Raft.Port && !isUsualPort || peer.Port == ClientPorts[c.DB] {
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
			if !c.Address.IsValid() {
				c.Host = peer.Name()
			}
			local = append(local, address)
			if c.Client.Port == ClientPorts[c.DB] {
				c.Client = c.ClientOf(peer)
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
		_, err := c.Credentials().TLSConfig()
		return err
	}
	return nil
}

// Credentials returns an endpoint that has TLS if either port does.
func (c Config) Credentials() daemon.Endpoint {
	endpoint := c.Client
	endpoint.TLS = endpoint.Key != ""
	return endpoint
}

// SetCredentials sets the files for TLS, where they are not empty.
func (c *Config) SetCredentials(key, cert, caCert string) {
	for _, endpoint := range []*daemon.Endpoint{&c.Client, &c.Raft} {
		endpoint.Key = cmp.Or(key, endpoint.Key)
		endpoint.Cert = cmp.Or(cert, endpoint.Cert)
		endpoint.CACert = cmp.Or(caCert, endpoint.CACert)
	}
}

// SetAddress takes this node's address or name.
func (c *Config) SetAddress(ctx context.Context, text string) error {
	peer, err := ParsePeer(text)
	if err == nil && peer.Port != 0 {
		err = fmt.Errorf("%q has a port; give the address alone", text)
	}
	if err == nil {
		c.Address, err = peer.Resolve(ctx, netip.IPv4Unspecified())
		c.Host = peer.Name()
	}
	return err
}

// AddPeers adds a list of peers. Client remotes also tell whether clients use TLS.
func (c *Config) AddPeers(text string) error {
	peers, err := ParsePeers(text)
	for _, peer := range peers {
		c.Peers = append(c.Peers, peer)
		if peer.Protocol == "ssl" {
			c.Client.TLS = true
		}
	}
	return err
}

// SetElectionTimer takes milliseconds.
func (c *Config) SetElectionTimer(text string) (err error) {
	c.ElectionTimer, err = strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil || c.ElectionTimer < 100 || c.ElectionTimer > 600_000 {
		return errors.New("want milliseconds from 100 to 600000")
	}
	return nil
}

// raftAddress returns the address by which the members know this node.
func (c Config) raftAddress() string {
	if c.Host == "" {
		return c.Raft.Remote(c.Address)
	}
	return fmt.Sprintf("%s:%s:%d", c.Raft.Protocol(), c.Host, c.Raft.Port)
}
