package watch

import (
	"context"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/retry"
)

// retryInterval is the pause after one of a database's jobs has failed.
const retryInterval = 5 * time.Second

// Database is what is done for one database beside its server: its journal, its losses, its half of the brake,
// the comparison with Neutron, and the care of its files.
// Each job that writes has a lock, so of several processes on a node one does it and the others stand by.
type Database struct {
	Journal   journal.Journal
	Retention journal.Retention
	Store     snapshot.Store
	Node      guard.Node
	Log       events.Log
	// Socket says where the server's is.
	Socket func() string
	// IsGuarded says that this program runs the server, and so replaces its file only on purpose.
	IsGuarded bool
	// Brake is nil where the process cannot reach SB's socket.
	Brake *brake.Brake
	// AskNeutron, unless it is nil, runs the process that compares NB with Neutron, for as long as the host is connected.
	AskNeutron func(context.Context) error
}

// Watch runs the jobs of some databases until the context ends. None can end another, or the process.
func Watch(ctx context.Context, databases ...Database) {
	resources.StayResident()
	var running sync.WaitGroup
	for _, d := range databases {
		for name, job := range d.jobs() {
			report := func(err error) { d.Log.Warnf("%v's %s: %v", d.Journal.DB, name, err) }
			running.Go(func() { retry.Forever(ctx, job, retry.Every(retryInterval), report) })
		}
	}
	running.Wait()
}

func (d Database) jobs() map[string]func(context.Context) error {
	jobs := map[string]func(context.Context) error{"sync": d.syncWrites, "pruning of old files": d.pruneKeptFiles}
	if d.Retention.Age > 0 {
		jobs["journal"] = func(ctx context.Context) error {
			return (&journal.Recorder{Journal: d.Journal, Retention: d.Retention, Log: d.Log}).Run(ctx)
		}
	}
	if d.Journal.DB.Side() == ovn.NB {
		jobs["watch for losses"] = d.watchLosses
	}
	if d.Journal.DB.Side() == ovn.NB && d.IsGuarded {
		jobs["guard's lock"] = d.showGuard
	}
	if d.AskNeutron != nil && d.Journal.DB == ovn.NB {
		jobs["comparison with Neutron"] = d.AskNeutron
	}
	if d.Brake != nil && d.Journal.DB == ovn.SB {
		jobs["brake"] = func(ctx context.Context) error { return d.Brake.Run(ctx, d.Journal) }
	}
	return jobs
}
