package check

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
)

// brake says when an operator has turned it on, and nothing would notice a loss. By default it is part of the recorder.
type brake struct{}

var brakeUnarmed = metric("brake_unarmed", "Whether the brake is on, and this node would not notice a loss.")

func (brake) Describe() Description {
	return Description{status.Unarmed, []string{"OVNDBBrakeUnarmed"}, []status.Metric{brakeUnarmed}}
}

func (brake) Run(_ context.Context, n *Node, r *Report) {
	if n.Brake == nil {
		return
	}
	if n.Brake.IsUnarmed() && n.ServesNB {
		r.Problem(status.Warning, Advice{"systemctl enable --now " + watchUnit, n.Node},
			"the brake is on, but nothing on %s watches for a loss; "+
				"under this agent the next monitor mends that, and otherwise start the service", n.Node)
	}
	r.Flag(brakeUnarmed, r.HasProblem())
}
