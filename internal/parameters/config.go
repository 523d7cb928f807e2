// Package parameters reads the resource's parameters, and describes them to Pacemaker.
package parameters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/age"
)

// Config is the resource's parameters.
type Config struct {
	Ctl string
	// Raft is nil for active/backup.
	Raft          *RaftConfig
	Network       daemon.Network
	ManageNorthd  bool
	StandbyNorthd bool
	Policy        guard.Policy

	SnapshotDir      string
	SnapshotInterval time.Duration
	Retention        snapshot.Retention
	Journal          journal.Retention

	// IgnoresCopiesElsewhere keeps a new cluster from using databases in OVN's usual
	// directories. It is set when the environment has chosen another.
	IgnoresCopiesElsewhere bool
}

// setter stores a parsed value in the field that it is given.
func setter[T any](parse func(string) (T, error), field func(*Config) *T) func(*Config, string) error {
	return func(config *Config, text string) error {
		value, err := parse(text)
		if err == nil {
			*field(config) = value
		}
		return err
	}
}

func setReplicationAddress(config *Config, text string) error {
	network := &config.Network
	switch prefix, err := netip.ParsePrefix(text); {
	case strings.EqualFold(text, "auto"):
	case strings.EqualFold(text, "master_ip"):
		network.ReplicateViaMasterIP = true
	case err == nil:
		network.ReplicationNetwork = prefix.Masked()
	default:
		return errors.New("want auto, master_ip, or a network such as 172.17.1.0/24")
	}
	return nil
}

// Parse reads the parameters. The configuration is complete even if the
// error is not nil, with defaults in place of bad values.
func Parse(env ocf.Env) (Config, error) {
	config, err := ocf.Parse(env, All)
	if config.Raft == nil && !config.Network.MasterIP.IsValid() {
		err = cmp.Or(err, ocf.Errorf(ocf.ErrConfigured, "parameter master_ip is required"))
	}
	if endpoints := config.Network.Endpoints; err == nil && endpoints[ovn.NB].Port == endpoints[ovn.SB].Port {
		err = ocf.Errorf(ocf.ErrConfigured, "parameters nb_master_port and sb_master_port are both %d", endpoints[ovn.NB].Port)
	}
	return config, err
}

// Defaults returns the configuration of a node that has no resource.
func Defaults() Config {
	config, _ := Parse(func(string) string { return "" }) // only master_ip is missing
	return config
}

// CheckCredentials checks that this node has the files that ssl needs.
func CheckCredentials(config Config) error {
	for db, endpoint := range config.Network.Endpoints {
		prefix := "ovn_" + ovn.DB(db).Short() + "_db_"
		for _, file := range [][2]string{{"privkey", endpoint.Key}, {"cert", endpoint.Cert}, {"cacert", endpoint.CACert}} {
			if _, err := os.ReadFile(file[1]); err != nil && endpoint.TLS {
				return ocf.Errorf(ocf.ErrInstalled, "parameter %s%s: %w", prefix, file[0], err)
			}
		}
		if _, err := endpoint.TLSConfig(); err != nil {
			return ocf.Errorf(ocf.ErrArgs, "parameters %sprivkey, cert and cacert: %w", prefix, err)
		}
	}
	return nil
}

// Member returns the configuration of one database on this node.
func (c Config) Member(ctx context.Context, db ovn.DB, layout ovn.Layout, self guard.Node, view pacemaker.View) (raft.Config, error) {
	member := raft.DefaultConfig(db, layout)
	member.Client, member.Peers, member.ElectionTimer = c.Network.Endpoints[db], c.Raft.Peers, c.Raft.ElectionTimer
	if !member.Client.TLS {
		member.Client = daemon.Endpoint{Port: member.Client.Port}
	}
	member.Raft = member.Client
	member.Raft.Port = c.Raft.Ports[db]
	if len(member.Peers) > 0 {
		if err := member.Locate(ctx); err != nil {
			return member, fmt.Errorf("parameter raft_peers: %w", err)
		}
		return member, member.Check()
	}
	for _, node := range view.Nodes() {
		if view.Hosts[node].MayRun {
			member.Peers = append(member.Peers, raft.Peer{Host: string(node)})
		}
	}
	if err := member.SetAddress(ctx, string(self)); err != nil || member.Address.IsLoopback() && len(member.Peers) > 1 {
		return member, errors.Join(fmt.Errorf("the name %s gives no address that peers can reach; set raft_peers", self), err)
	}
	member.Host = "" // nobody gave it, and not every OVS resolves names
	return member, member.Check()
}

// RaftConfig is the parameters of mode=raft.
type RaftConfig struct {
	// Peers is empty if they are the cluster's nodes.
	Peers         []raft.Peer
	Ports         ovn.Pair[uint16]
	ElectionTimer uint64
}

func setMode(config *Config, text string) error {
	switch strings.NewReplacer("/", "-", "_", "-").Replace(strings.ToLower(text)) {
	case "raft":
		config.Raft = new(RaftConfig)
	case "active-backup":
	default:
		return errors.New("want active-backup or raft")
	}
	return nil
}

// inRaft returns the parameters of mode=raft, which are checked but dropped in the other mode.
func (c *Config) inRaft() *RaftConfig { return cmp.Or(c.Raft, new(RaftConfig)) }

func parsePath(text string) (string, error) {
	if text != "" && !filepath.IsAbs(text) {
		return "", errors.New("want an absolute path")
	}
	return text, nil
}

func parseAddress(text string) (netip.Addr, error) {
	if text == "" {
		return netip.Addr{}, nil
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	address, err := netip.ParseAddr(text)
	if err != nil || address.IsUnspecified() || address.IsMulticast() || address.Zone() != "" {
		return netip.Addr{}, errors.New("want one IPv4 or IPv6 address, with no port or prefix")
	}
	return address.Unmap(), nil
}

func integerIn[T int | int64 | uint16 | uint64](low, high T) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < int64(low) || n > int64(high) {
			return 0, fmt.Errorf("want a whole number from %d to %d", low, high)
		}
		return T(n), nil
	}
}

// parseDuration takes a number alone for seconds, as Pacemaker does.
func parseDuration(text string) (time.Duration, error) {
	length, err := age.ParseSeconds(text)
	if err == nil && length > 366*age.Day {
		return 0, errors.New("want a time of at most 366 days")
	}
	return length, err
}

func parseDays(text string) (time.Duration, error) {
	if n, err := integerIn[int64](0, 3650)(text); err == nil {
		return time.Duration(n) * age.Day, nil
	}
	length, err := age.Parse(text)
	if err != nil || length < time.Hour || length > 3650*age.Day {
		return 0, errors.New("want a whole number from 0 to 3650, or a time such as 36h or 2w")
	}
	return length, nil
}

func parseMegabytes(text string) (int64, error) {
	n, err := integerIn[int64](1, 1<<30)(text)
	return n << 20, err
}
