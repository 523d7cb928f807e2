package status

import "github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"

// roleMetrics has a number for each role, so that one series shows a node's roles over time.
func (s Status) roleMetrics(e *exposition) {
	if !s.Pacemaker {
		return
	}
	role := e.gauge("role", "A node's role: 2 promoted, 1 unpromoted, 0 any other.", "node")
	for _, row := range s.Nodes {
		switch pacemaker.Role(row.Role) {
		case pacemaker.Promoted:
			role(2, string(row.Node))
		case pacemaker.Unpromoted:
			role(1, string(row.Node))
		default:
			role(0, string(row.Node))
		}
	}
}
