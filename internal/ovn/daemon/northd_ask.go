package daemon

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"
)

// northd's answers to "status", beside Active.
const (
	Standby State = "standby"
	Paused  State = "paused"
)

// roundTime is longer than a round of northd's main loop, unless that is a large recompute.
const roundTime = 500 * time.Millisecond

// Ask returns what northd says that it is, or else Down, Frozen or Busy.
func (n Northd) Ask(ctx context.Context) State {
	id, socket := n.find()
	switch {
	case !id.IsAlive():
		return Down
	case id.IsStopped():
		return Frozen
	}
	asking, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	reply, err := control(asking, socket, "status")
	switch {
	case err == nil:
		return State(strings.TrimSpace(strings.TrimPrefix(reply, "Status:")))
	case n.Observe(ctx) == Frozen:
		return Frozen
	}
	return Busy
}

// Started returns when northd started, or the zero time if it does not run.
func (n Northd) Started() time.Time {
	id, socket := n.find()
	if !id.IsAlive() {
		return time.Time{}
	}
	return writtenAt(cmp.Or(socket, n.pidFile()))
}

func writtenAt(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
