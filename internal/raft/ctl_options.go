package raft

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pattern"
)

var ctlOptionPattern = pattern.Lazy(`^--(db-|ovn-|ovnnb-|ovnsb-|ovsdb-|no-monitor$)`)

// IsCtlOption reports whether an argument is meant for ovn-ctl.
func IsCtlOption(arg string) bool { return ctlOptionPattern().MatchString(arg) }

// CtlOptions are ovn-ctl's options and command.
type CtlOptions []string

// DB returns the one database that the options are for, if there is one.
func (o CtlOptions) DB() (db ovn.DB, found bool) {
	for _, mark := range []string{"run_%s_ovsdb", "--db-%s-cluster-local-addr="} {
		var named []ovn.DB
		for _, db := range ovn.Both {
			if slices.ContainsFunc(o, func(option string) bool { return strings.HasPrefix(option, fmt.Sprintf(mark, db.Short())) }) {
				named = append(named, db)
			}
		}
		if len(named) == 1 {
			return named[0], true
		}
	}
	return 0, false
}

// Apply sets what the options say of the configuration's database. As with
// ovn-ctl, the node that has a local address and no remote one bootstraps.
func (o CtlOptions) Apply(ctx context.Context, c *Config) error {
	values := map[string]string{}
	own, other := c.DB.Short(), c.DB.Other().Short()
	for _, option := range o {
		name, value, _ := strings.Cut(option, "=")
		switch name = strings.TrimPrefix(name, "--"); {
		case name == "no-monitor", name == "run_"+own+"_ovsdb", strings.HasPrefix(name, "ovn-northd-"), name == "ovn-manage-ovsdb":
		case strings.HasPrefix(name, "db-"+other+"-"), strings.HasPrefix(name, "ovn-"+other+"-"), name == "ovn"+other+"-db":
		case !IsCtlOption(option) || ctlSetters[strings.Replace(name, own, "X", 1)] == nil:
			return fmt.Errorf("%.60q is not an option of ovn-ctl that applies to a member of %v", option, c.DB)
		case value != "":
			values[strings.Replace(name, own, "X", 1)] = value
		}
	}
	for name, value := range values {
		if err := ctlSetters[name](c, value); err != nil {
			return fmt.Errorf("--%s=%.60s: %w", strings.Replace(name, "X", own, 1), value, err)
		}
	}
	if local := values["db-X-cluster-local-addr"]; local != "" {
		c.Bootstrap = values["db-X-cluster-remote-addr"] == ""
		if err := c.SetAddress(ctx, local); err != nil {
			return fmt.Errorf("--db-%s-cluster-local-addr: %w", own, err)
		}
	}
	if !slices.ContainsFunc(c.Peers, func(p Peer) bool { return p.Protocol != "" }) {
		c.Client.TLS = c.Client.Key != "" && c.Raft.TLS
	}
	if plain, _ := ocf.ParseBool(values["db-X-create-insecure-remote"]); plain { // its setter has checked it
		c.PlainListener = netip.IPv4Unspecified()
		if address, err := netip.ParseAddr(strings.Trim(values["db-X-addr"], "[]")); err == nil {
			c.PlainListener = address
		}
	}
	return nil
}

// ctlSetters is keyed by option, with X for "nb" or "sb".
var ctlSetters = map[string]func(*Config, string) error{
	"ovnX-db":                  (*Config).AddPeers,
	"db-X-cluster-remote-addr": (*Config).AddPeers,
	"db-X-election-timer":      (*Config).SetElectionTimer,
	"db-X-port":                func(c *Config, v string) (err error) { c.Client.Port, err = ParsePort(v); return err },
	"db-X-cluster-local-port":  func(c *Config, v string) (err error) { c.Raft.Port, err = ParsePort(v); return err },
	"db-X-cluster-local-proto": func(c *Config, v string) (err error) { c.Raft.TLS, err = daemon.ParseIsTLS(v); return err },

	// Apply reads these itself, and every member has the same Raft port and protocol.
	"db-X-cluster-local-addr": set(nil), "db-X-addr": set(nil), "db-X-create-insecure-remote": setIf(true, nil),
	"db-X-cluster-remote-port": set(nil), "db-X-cluster-remote-proto": set(nil), "db-X-detach": set(nil),

	"db-X-file":      set(func(c *Config, v string) { c.File = v }),
	"db-X-sock":      set(func(c *Config, v string) { c.Socket = v }),
	"db-X-ctrl-sock": set(func(c *Config, v string) { c.ControlSocket = v }),
	"db-X-pidfile":   set(func(c *Config, v string) { c.PidFile = v }),
	"db-X-schema":    set(func(c *Config, v string) { c.Schema = v }),
	"ovn-X-logfile":  set(func(c *Config, v string) { c.LogFile = v }),
	"ovn-X-log":      set(func(c *Config, v string) { c.ServerOptions = append(c.ServerOptions, strings.Fields(v)...) }),

	"ovn-X-db-ssl-key":     set(func(c *Config, v string) { c.SetCredentials(v, "", "") }),
	"ovn-X-db-ssl-cert":    set(func(c *Config, v string) { c.SetCredentials("", v, "") }),
	"ovn-X-db-ssl-ca-cert": set(func(c *Config, v string) { c.SetCredentials("", "", v) }),

	"db-X-use-remote-in-db":          setIf(false, func(c *Config) { c.NoConnections = true }),
	"db-cluster-schema-upgrade":      setIf(false, func(c *Config) { c.NoUpgrade = true }),
	"ovsdb-disable-file-column-diff": setIf(true, func(c *Config) { c.NoDiffs = true }),
}

func set(store func(*Config, string)) func(*Config, string) error {
	return func(c *Config, value string) error {
		if store != nil {
			store(c, value)
		}
		return nil
	}
}

func setIf(wanted bool, store func(*Config)) func(*Config, string) error {
	return func(c *Config, text string) error {
		value, err := ocf.ParseBool(text)
		if err == nil && value == wanted && store != nil {
			store(c)
		}
		return err
	}
}
