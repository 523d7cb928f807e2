package raft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pattern"
)

// OptionsFiles are where OSP17 keeps ovn-ctl's options: in its containers, and on their host.
var OptionsFiles = []string{"/etc/sysconfig/ovn_cluster", "/var/lib/config-data/ansible-generated/ovn/etc/sysconfig/ovn_cluster"}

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
