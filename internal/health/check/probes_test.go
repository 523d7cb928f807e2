package check

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRaftPeerThatKeepsFailingIsNoBusyClient(t *testing.T) {
	// These are what a member logs when 192.0.2.1 loses its power, and then when a client there is slow.
	const lostPeer = `2027-01-01T00:MM:37.718Z|00257|reconnect|ERR|tcp:192.0.2.1:6643: no response to inactivity probe after 3 seconds
2027-01-01T00:MM:37.842Z|00259|reconnect|ERR|tcp:192.0.2.1:52272: no response to inactivity probe after 3 seconds
2027-01-01T00:MM:38.719Z|00260|reconnect|INFO|tcp:192.0.2.1:6643: connecting...
2027-01-01T00:MM:42.448Z|00261|reconnect|ERR|tcp:192.0.2.1:44422: no response to inactivity probe after 5.01 seconds
`
	const busyClient = "2027-01-01T00:MM:42.448Z|00300|reconnect|ERR|tcp:192.0.2.1:44423: no response to inactivity probe after 5 seconds\n"
	repeat := func(lines string, firstMinute int) (log string) {
		for i := range repeatedDrops {
			log += strings.ReplaceAll(lines, "MM", fmt.Sprint(firstMinute+i))
		}
		return log
	}
	log := repeat(lostPeer, 10)
	assert.Empty(t, clientsDropped(log, time.Time{}))

	log += repeat(busyClient, 20)
	assert.Len(t, clientsDropped(log, time.Time{}), repeatedDrops)
	assert.Equal(t, "192.0.2.1", repeatedlyDropped(clientsDropped(log, time.Time{})))
}
