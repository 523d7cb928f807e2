package ovnctl

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// Files are where ovn-ctl's options are kept: by OSP17 in its containers and on their host, and by Debian and Ubuntu.
var Files = []string{
	"/etc/sysconfig/ovn_cluster",
	"/var/lib/config-data/ansible-generated/ovn/etc/sysconfig/ovn_cluster",
	"/etc/default/ovn-central",
}

// UsualFile returns the first of them that describes a member of a database, or "".
func UsualFile(db ovn.DB) string {
	for _, path := range Files {
		if text, err := os.ReadFile(path); err == nil && bytes.Contains(text, []byte("--db-"+db.Short()+"-cluster-local-addr")) {
			return path
		}
	}
	return ""
}

// FileFor returns the file that a member is to run by: the named one, or else the usual one unless its peers are known without that.
func (o Options) FileFor(db ovn.DB, named string, hasPeers bool) string {
	if named != "" || hasPeers || o.listsPeers() {
		return named
	}
	return UsualFile(db)
}

// Configure applies an options file, unless its path is empty, and then more of ovn-ctl's options.
func Configure(ctx context.Context, c *raft.Config, path string, more Options) error {
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		inFile, err := ParseFile(string(text), c.DB)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		inFile, extra := inFile.split()
		given, moreExtra := more.split()
		more = slices.Concat(inFile, given, Options{"--"}, extra, moreExtra)
	}
	return more.Apply(ctx, c)
}

// ParseFile reads a file of shell assignments as data. It returns the
// database's own options, and the list of peers from northd's.
func ParseFile(text string, db ovn.DB) (Options, error) {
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
			value := literal(cmp.Or(assignment.Value, new(syntax.Word)).Parts)
			for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(value)) {
				if err != nil {
					return nil, fmt.Errorf("%s: %w", assignment.Name.Value, err)
				}
				words = append(words, literal(word.Parts))
			}
			variables[assignment.Name.Value] = words
		}
	}
	name := "OVN_" + strings.ReplaceAll(db.String(), "-", "_") + "_DB_OPTS"
	own, found := variables[name]
	if shared, isSet := variables["OVN_CTL_OPTS"]; !found && !isSet {
		return nil, fmt.Errorf("it does not set %s or OVN_CTL_OPTS", name)
	} else if !found {
		own = shared
	}
	peerLists := slices.DeleteFunc(variables["OVN_NORTHD_OPTS"], func(option string) bool { return !peersOption().MatchString(option) })
	own = append(peerLists, own...)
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
