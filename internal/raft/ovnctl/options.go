// Package ovnctl reads ovn-ctl's options, and the files that hold them, into a Raft member's configuration.
package ovnctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

var (
	ctlOption = pattern.Lazy(`^--(no-)?(db-|ovn-|ovnnb-|ovnsb-|ovnbr-|ovsdb-|(monitor|restart|ovs-rundir)(=|$))`)
	// forDB matches the name of an option that concerns one database, and forOthers one that concerns no member.
	forDB     = pattern.Lazy(`^(db-|ovn-|ovsdb-)((?:ic-)?[ns]b)(-.*)$`)
	forOthers = pattern.Lazy(`^(monitor|restart|ov[sn]-rundir|db-sock|db-conf-file|ovn-manage-ovsdb|` +
		`(ovn-(northd|controller|ic|br-controller|ovnbr)|db-ovnbr|ovnbr)-.*)$`)
	// peersOption matches a list by which northd or ovn-ic reaches a database.
	peersOption = pattern.Lazy(`^--(?:ovn([ns]b)|ovn-northd-([ns]b)|ovn-(ic-[ns]b))-db=(.*)$`)
)

// IsOption reports whether an argument is meant for ovn-ctl.
func IsOption(arg string) bool { return ctlOption().MatchString(arg) }

// Options are ovn-ctl's options and command, then "--" and ovsdb-server's. They may begin with ovn-ctl's own path.
type Options []string

func (o Options) split() (own, servers Options) {
	if i := slices.Index(o, "--"); i >= 0 {
		return o[:i], o[i+1:]
	}
	return o, nil
}

func commandFor(db ovn.DB) string {
	return "run_" + strings.ReplaceAll(db.Short(), "-", "_") + "_ovsdb"
}

// DB returns the one database that the options are for, if there is one.
func (o Options) DB() (db ovn.DB, found bool) {
	addressOption := func(db ovn.DB) string { return "--db-" + db.Short() + "-cluster-local-addr=" }
	for _, mark := range []func(ovn.DB) string{commandFor, addressOption} {
		named := slices.DeleteFunc(slices.Clone(ovn.All), func(db ovn.DB) bool {
			return !slices.ContainsFunc(o, func(option string) bool { return strings.HasPrefix(option, mark(db)) })
		})
		if len(named) == 1 {
			return named[0], true
		}
	}
	return 0, false
}

// values returns the options that concern a member of a database, by their names with X for that database.
func (o Options) values(db ovn.DB) (map[string]string, error) {
	values := map[string]string{}
	for _, option := range o {
		if list := peersOption().FindStringSubmatch(option); list != nil {
			// The other database's list has the same hosts. A socket says nothing of the peers.
			keys := map[string]string{db.Short(): "peers", db.Other().Short(): "other-peers"}
			key, known := keys[list[1]+list[2]+list[3]]
			if known && !strings.HasPrefix(list[4], "unix:") {
				values[key] = list[4]
			}
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimPrefix(option, "--"), "=")
		if !hasValue {
			negated, isNegated := strings.CutPrefix(name, "no-")
			name, value = negated, "yes"
			if isNegated {
				value = "no"
			}
		}
		match := forDB().FindStringSubmatch(name)
		if match != nil {
			name = match[1] + "X" + match[3]
		}
		isForOtherServer := match != nil && (match[2] != db.Short() || strings.HasPrefix(match[3], "-relay-"))
		switch {
		case option == commandFor(db) || filepath.Base(option) == "ovn-ctl" && !IsOption(option):
		case IsOption(option) && (isForOtherServer || forOthers().MatchString(name)):
		case !IsOption(option) || ctlSetters[name] == nil:
			return nil, fmt.Errorf("%.60q is not an option of ovn-ctl that applies to a member of %v", option, db)
		default:
			values[name] = value
		}
	}
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	return values, nil
}

// Apply sets what the options say of the configuration's database. As with
// ovn-ctl, the node that has a local address and no remote one bootstraps.
func (o Options) Apply(ctx context.Context, c *raft.Config) error {
	own, servers := o.split()
	values, err := own.values(c.DB)
	if err != nil {
		return err
	}
	if err := c.AddPeers(cmp.Or(values["peers"], values["other-peers"])); err != nil {
		return fmt.Errorf("the list of peers: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if set := ctlSetters[name]; set == nil {
			continue
		} else if err := set(c, values[name]); err != nil {
			return fmt.Errorf("--%s=%.60s: %w", strings.Replace(name, "X", c.DB.Short(), 1), values[name], err)
		}
	}
	if local := values["db-X-cluster-local-addr"]; local != "" {
		c.Bootstrap = values["db-X-cluster-remote-addr"] == ""
		if err := c.SetAddress(ctx, local); err != nil {
			return fmt.Errorf("--db-%s-cluster-local-addr: %w", c.DB.Short(), err)
		}
	}
	if !slices.ContainsFunc(c.Peers, func(p raft.Peer) bool { return p.Protocol != "" }) {
		c.Client.TLS = c.Client.Key != "" && c.Raft.TLS
	}
	if plain, _ := ocf.ParseBool(values["db-X-create-insecure-remote"]); plain { // its setter has checked it
		listener := raft.Peer{Host: strings.Trim(cmp.Or(values["db-X-addr"], "0.0.0.0"), "[]")}
		c.PlainListener, err = listener.Resolve(ctx, c.Address)
		if err != nil {
			return fmt.Errorf("--db-%s-addr: %w", c.DB.Short(), err)
		}
	}
	return addServerOptions(c, servers)
}

// addServerOptions holds back what would open the server to clients, or take it out of this process's care.
func addServerOptions(c *raft.Config, options []string) error {
	for i := 0; i < len(options); i++ {
		switch name, value, hasValue := strings.Cut(options[i], "="); {
		case name == "--detach" || name == "--monitor" || name == "--sync-from" || name == "--config-file":
			return fmt.Errorf("ovsdb-server's %s does not go with a member that runs in the foreground", name)
		case name != "--remote":
			c.ServerOptions = append(c.ServerOptions, options[i])
		case hasValue:
			c.Remotes = append(c.Remotes, value)
		case i+1 < len(options):
			i++
			c.Remotes = append(c.Remotes, options[i])
		default:
			return errors.New("ovsdb-server's --remote has no value")
		}
	}
	return nil
}

// setUser takes USER, USER:GROUP or :GROUP.
func setUser(c *raft.Config, text string) error {
	name, groupName, _ := strings.Cut(text, ":")
	account, err := user.Lookup(cmp.Or(name, "root"))
	if err != nil {
		return err
	}
	ids, _ := account.GroupIds() // it may have no further groups
	ids = append([]string{account.Uid, account.Gid}, ids...)
	if groupName != "" {
		group, err := user.LookupGroup(groupName)
		if err != nil {
			return err
		}
		ids[1] = group.Gid
	}
	numbers := make([]uint32, len(ids))
	for i, id := range ids {
		n, _ := strconv.ParseUint(id, 10, 32) // on Linux an ID is a number
		numbers[i] = uint32(n)
	}
	c.User = &syscall.Credential{Uid: numbers[0], Gid: numbers[1], Groups: numbers[2:], NoSetGroups: os.Geteuid() != 0}
	return nil
}

func serverOption(name string) func(*raft.Config, string) error {
	return set(func(c *raft.Config, value string) { c.ServerOptions = append(c.ServerOptions, name+"="+value) })
}

// ctlSetters is keyed by option, with X for the database.
var ctlSetters = map[string]func(*raft.Config, string) error{
	"ovn-user":                 setUser,
	"db-X-cluster-remote-addr": (*raft.Config).AddPeers,
	"db-X-election-timer":      (*raft.Config).SetElectionTimer,
	"db-X-port":                func(c *raft.Config, v string) (err error) { c.Client.Port, err = raft.ParsePort(v); return err },
	"db-X-cluster-local-port":  func(c *raft.Config, v string) (err error) { c.Raft.Port, err = raft.ParsePort(v); return err },
	"db-X-cluster-local-proto": func(c *raft.Config, v string) (err error) { c.Raft.TLS, err = daemon.ParseIsTLS(v); return err },

	// Apply reads these itself, and every member has the same Raft port and protocol.
	"db-X-cluster-local-addr": set(nil), "db-X-addr": set(nil), "db-X-create-insecure-remote": setIf(true, nil),
	"db-X-cluster-remote-port": set(nil), "db-X-cluster-remote-proto": set(nil), "db-X-detach": set(nil),
	// These mean nothing to a member under ovn-ctl either.
	"db-X-probe-interval-to-active": set(nil), "db-X-pid": set(nil), "db-X-sync-from-proto": set(nil), "db-X-sync-from-port": set(nil),

	"db-X-file":      set(func(c *raft.Config, v string) { c.File = v }),
	"db-X-sock":      set(func(c *raft.Config, v string) { c.Socket = v }),
	"db-X-ctrl-sock": set(func(c *raft.Config, v string) { c.ControlSocket = v }),
	"db-X-pidfile":   set(func(c *raft.Config, v string) { c.PidFile = v }),
	"db-X-schema":    set(func(c *raft.Config, v string) { c.Schema = v }),
	"ovn-X-logfile":  set(func(c *raft.Config, v string) { c.LogFile = v }),
	"ovn-X-log":      set(func(c *raft.Config, v string) { c.ServerOptions = append(c.ServerOptions, strings.Fields(v)...) }),

	"ovn-X-db-ssl-key":     set(func(c *raft.Config, v string) { c.SetCredentials(v, "", "") }),
	"ovn-X-db-ssl-cert":    set(func(c *raft.Config, v string) { c.SetCredentials("", v, "") }),
	"ovn-X-db-ssl-ca-cert": set(func(c *raft.Config, v string) { c.SetCredentials("", "", v) }),

	"ovn-X-db-ssl-protocols":    serverOption("--ssl-protocols"),
	"ovn-X-db-ssl-ciphers":      serverOption("--ssl-ciphers"),
	"ovn-X-db-ssl-ciphersuites": serverOption("--ssl-ciphersuites"),
	"ovn-X-db-ssl-server-name":  serverOption("--ssl-server-name"),

	"db-X-use-remote-in-db":          setIf(false, func(c *raft.Config) { c.NoConnections = true }),
	"db-cluster-schema-upgrade":      setIf(false, func(c *raft.Config) { c.NoUpgrade = true }),
	"ovsdb-disable-file-column-diff": setIf(true, func(c *raft.Config) { c.ServerOptions = append(c.ServerOptions, raft.NoDiffs) }),
}

func set(store func(*raft.Config, string)) func(*raft.Config, string) error {
	return func(c *raft.Config, value string) error {
		if store != nil {
			store(c, value)
		}
		return nil
	}
}

func setIf(wanted bool, store func(*raft.Config)) func(*raft.Config, string) error {
	return func(c *raft.Config, text string) error {
		value, err := ocf.ParseBool(text)
		if err == nil && value == wanted && store != nil {
			store(c)
		}
		return err
	}
}

// listsPeers reports whether the options have a list by which northd reaches the members.
func (o Options) listsPeers() bool { return slices.ContainsFunc(o, peersOption().MatchString) }
