package status

import (
	"fmt"
	"time"
)

// longestToken is Corosync's default of 3 s, with what it adds for the members of a cluster of five.
const longestToken = 5 * time.Second

// tuning names the settings that make an outage longer than it need be. None is a fault.
func (e Evidence) tuning() (advice []string) {
	if t := e.Corosync; t.Token > longestToken {
		advice = append(advice, fmt.Sprintf("if the master loses power, Corosync waits %.0f s before a failover begins; "+
			"with a token of 3000 ms it would wait about 8 s; see failover.md in the manual",
			(t.Token+t.Consensus).Seconds()))
	}
	return advice
}
