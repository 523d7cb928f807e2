package node

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
)

// EventLog is this node's decisions. An operator's command records its own there, and prints nothing of that.
type EventLog struct {
	events.Log
	// Dirs lists the directories that may have some.
	Dirs func() []string
}

// Events returns the log, with the decisions about the interconnect.
func (h Host) Events() EventLog {
	interconnect := h
	interconnect.Interconnect = true
	return EventLog{
		Log: decisionLog{quietLog, h.Name, func() string { return h.Stores()[0].Dir }},
		Dirs: func() []string {
			return snapshot.StoresIn(append(h.Stores().Dirs(), interconnect.Stores().Dirs()...), h.Config.Retention).Dirs()
		},
	}
}

// Read returns them, oldest first.
func (l EventLog) Read() ([]events.Event, error) { return events.Read(l.Dirs()...) }

// Watch returns a function that sleeps until this node logs an event, or for a time, and one that ends that.
func (l EventLog) Watch() (await func(context.Context, time.Duration) error, stop func()) {
	changes := filewatch.New()
	arm := func() {
		for _, dir := range l.Dirs() {
			changes.OnReplace(events.PathIn(dir))
		}
	}
	arm()
	return func(ctx context.Context, timeout time.Duration) error {
		arm()
		return changes.Wait(ctx, timeout)
	}, changes.Close
}
