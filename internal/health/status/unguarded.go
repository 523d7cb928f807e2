package status

import (
	"maps"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// withoutLeftovers drops what this agent published on nodes that have gone over to the shell
// agent. A host's attributes outlive a container, and one that was killed withdrew nothing.
func (e Evidence) withoutLeftovers() Evidence {
	e.View.Reports, e.View.Hosts = maps.Clone(e.View.Reports), maps.Clone(e.View.Hosts)
	if e.RunsShellAgent {
		delete(e.View.Reports, e.Node)
	}
	for node, host := range e.View.Hosts {
		if e.View.IsUnguarded(node) {
			host.Status, host.Warning = "", ""
			e.View.Hosts[node] = host
		}
	}
	return e
}

// unguarded names the nodes that run the shell agent. The command is for this
// node if it is one of them, and the master's turn comes last.
func (e Evidence) unguarded(rows []Row) []Problem {
	var shell []string
	var next guard.Node
	for _, row := range rows {
		if row.Agent != ShellAgent {
			continue
		}
		shell = append(shell, string(row.Node))
		if master := e.View.Master(); next == "" || next == master || row.Node == e.Node && row.Node != master {
			next = row.Node
		}
	}
	if len(shell) == 0 {
		return nil
	}
	command, where := "ovndb-ocf install", ""
	if e.Bundle != nil {
		command, where = "ovndb-ocf adopt", "; the command is for the host, not the container"
	}
	if !e.InContainer {
		where = ""
	}
	hosts := strings.Join(shell, ", ")
	return []Problem{problem(Warning, Unguarded, command, "the shell agent runs on %s and promotes any copy%s", hosts, where).on(next)}
}
