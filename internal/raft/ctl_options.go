package raft

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pattern"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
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

// OptionsFiles are where OSP17 keeps ovn-ctl's options: in its containers, and on their host.
var OptionsFiles = []string{"/etc/sysconfig/ovn_cluster", "/var/lib/config-data/ansible-generated/ovn/etc/sysconfig/ovn_cluster"}

// UsualOptionsFile returns the one of them that exists, or "".
func UsualOptionsFile() string {
	if i := slices.IndexFunc(OptionsFiles, statefile.Exists); i >= 0 {
		return OptionsFiles[i]
	}
	return ""
}

// ApplyOptions applies an options file, unless its path is empty, and then more of ovn-ctl's options.
func (c *Config) ApplyOptions(ctx context.Context, path string, more CtlOptions) error {
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		inFile, err := ParseOptionsFile(string(text), c.DB)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		more = append(inFile, more...)
	}
	return more.Apply(ctx, c)
}

// ParseOptionsFile reads a file of shell assignments as data. It returns the
// database's own options, and the list of peers from northd's.
func ParseOptionsFile(text string, db ovn.DB) (CtlOptions, error) {
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(text)
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, fmt.Errorf(`it is not NAME="options" on each line: %w`, err)
	}
	variables := map[string][]string{}
	for _, statement := range file.Stmts {
		if call, is := statement.Cmd.(*syntax.CallExpr); is && len(call.Args) > 0 {
			return nil, fmt.Errorf(`%.60q is not NAME="options"`, text[statement.Pos().Offset():statement.End().Offset()])
		}
	}
	for node := range syntax.Preorder(file) {
		if assignment, is := node.(*syntax.Assign); is && assignment.Name != nil && !assignment.Naked {
			// The start scripts split the value into words once more.
			var words []string
			for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(literal(cmp.Or(assignment.Value, new(syntax.Word)).Parts))) {
				if err != nil {
					return nil, fmt.Errorf("%s: %w", assignment.Name.Value, err)
				}
				words = append(words, literal(word.Parts))
			}
			variables[assignment.Name.Value] = words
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

// literal removes the quotes from a word. What only a shell could expand stays as it was written.
func literal(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(strings.ReplaceAll(literal(part.Parts), `\"`, `"`))
		default:
			_ = syntax.NewPrinter().Print(&text, part) // a Builder takes everything
		}
	}
	return text.String()
}
