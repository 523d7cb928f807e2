package status

import (
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// unguarded names the nodes that run the shell agent.
func (e Evidence) unguarded(rows []Row) []Problem {
	var shell []string
	for _, row := range rows {
		if row.Agent == ShellAgent {
			shell = append(shell, string(row.Node))
		}
	}
	if len(shell) == 0 {
		return nil
	}
	return []Problem{problem(Warning, Unguarded, "ovndb-ocf install",
		"the shell agent runs on %s and promotes any copy; in a bundle, change the image instead", strings.Join(shell, ", ")).on(guard.Node(shell[0]))}
}
