package raft

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pattern"
)

// OptionsFiles are where OSP17 keeps ovn-ctl's options: in its containers, and on their host.
var OptionsFiles = []string{"/etc/sysconfig/ovn_cluster", "/var/lib/config-data/ansible-generated/ovn/etc/sysconfig/ovn_cluster"}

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

// SetAddress takes this node's address or name.
func (c *Config) SetAddress(ctx context.Context, text string) error {
	peer, err := ParsePeer(text)
	if err == nil && peer.Port != 0 {
		err = fmt.Errorf("%q has a port; give the address alone", text)
	}
	if err == nil {
		c.Address, err = peer.Resolve(ctx, netip.IPv4Unspecified())
	}
	return err
}

// AddPeers adds a list of peers. Client remotes also tell whether clients use TLS.
func (c *Config) AddPeers(text string) error {
	peers, err := ParsePeers(text)
	for _, peer := range peers {
		if c.Peers = append(c.Peers, peer); peer.Protocol == "ssl" {
			c.Client.TLS = true
		}
	}
	return err
}

// SetElectionTimer takes milliseconds.
func (c *Config) SetElectionTimer(text string) (err error) {
	if c.ElectionTimer, err = strconv.ParseUint(strings.TrimSpace(text), 10, 64); err != nil || c.ElectionTimer < 100 || c.ElectionTimer > 600_000 {
		return errors.New("want milliseconds from 100 to 600000")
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
	"db-X-cluster-local-proto": func(c *Config, v string) (err error) { c.Raft.TLS, err = ovn.ParseIsTLS(v); return err },

	// Apply reads these itself, and every member has the same Raft port and protocol.
	"db-X-cluster-local-addr": set(nil), "db-X-addr": set(nil), "db-X-create-insecure-remote": setIf(true, nil),
	"db-X-cluster-remote-port": set(nil), "db-X-cluster-remote-proto": set(nil), "db-X-detach": set(nil),

	"db-X-file":      set(func(c *Config, v string) { c.File = v }),
	"db-X-sock":      set(func(c *Config, v string) { c.Socket = v }),
	"db-X-ctrl-sock": set(func(c *Config, v string) { c.Control = v }),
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

var (
	assignment = pattern.Lazy(`^(?:export\s+)?(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^\n#"']*)[ \t]*(?:#.*)?(?:\n|$)`)
	optionWord = pattern.Lazy(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
)

// ParseOptionsFile reads a file of shell assignments as data. It returns the
// database's own options, and the list of peers from northd's.
func ParseOptionsFile(text string, db ovn.DB) (CtlOptions, error) {
	text = strings.NewReplacer("\ufeff", "", "\\\r\n", " ", "\\\n", " ", "\r", "\n", "\u00a0", " ").Replace(text)
	variables := map[string][]string{}
	for rest := strings.TrimSpace(text); rest != ""; rest = strings.TrimSpace(rest) {
		line, after, _ := strings.Cut(rest, "\n")
		match := assignment().FindStringSubmatch(rest)
		switch {
		case line[0] == '#':
			rest = after
			continue
		case match == nil:
			return nil, fmt.Errorf("%.60q is not NAME=\"options\"", line)
		}
		name, value := match[1], match[2]
		if rest = rest[len(match[0]):]; strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
			value = strings.ReplaceAll(value[1:len(value)-1], `\"`, `"`)
		}
		variables[name] = nil
		for _, word := range optionWord().FindAllString(value, -1) {
			variables[name] = append(variables[name], strings.NewReplacer(`"`, "", "'", "").Replace(word))
		}
	}
	name := "OVN_" + db.String() + "_DB_OPTS"
	own, found := variables[name]
	if !found {
		return nil, fmt.Errorf("it does not set %s", name)
	}
	for _, option := range variables["OVN_NORTHD_OPTS"] {
		for _, prefix := range []string{"--ovn" + db.Short() + "-db=", "--ovn-northd-" + db.Short() + "-db="} {
			if remotes, found := strings.CutPrefix(option, prefix); found {
				own = append(own, "--ovn"+db.Short()+"-db="+remotes)
			}
		}
	}
	if i := slices.IndexFunc(own, func(option string) bool { return strings.ContainsAny(option, "$`") }); i >= 0 {
		return nil, fmt.Errorf("%.60q needs a shell to expand it; write the value out", own[i])
	}
	return own, nil
}
