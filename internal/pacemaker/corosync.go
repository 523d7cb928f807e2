package pacemaker

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// Timeouts are how long Corosync waits for a silent node, and then for the others to agree that it is gone.
type Timeouts struct{ Token, Consensus time.Duration }

var timeoutValue = pattern.Lazy(`(?m)^runtime\.config\.totem\.(token|consensus) \(u32\) = (\d+)$`)

// Timeouts returns those in force, or zeros where there is no Corosync to ask, as in a bundle.
func (c Client) Timeouts(ctx context.Context) (timeouts Timeouts) {
	out, _ := c.Run(ctx, "corosync-cmapctl", "runtime.config.totem")
	for _, match := range timeoutValue().FindAllStringSubmatch(string(out), -1) {
		value, _ := time.ParseDuration(match[2] + "ms")
		if match[1] == "token" {
			timeouts.Token = value
		} else {
			timeouts.Consensus = value
		}
	}
	return timeouts
}
