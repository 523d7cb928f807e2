// Package watch is what runs beside the servers: the sentry, which does what cannot wait for
// the next monitor, and each database's jobs, which Database lists. Safety never depends on it.
package watch

import (
	"context"
	"os"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

const (
	lookInterval = 100 * time.Millisecond
	// Retries come quickly at first, when a sync or a VIP is about to arrive, and then thin out.
	firstRetry, slowestRetry = 500 * time.Millisecond, 4 * time.Second
	// vipWindow is how long after a promotion the VIP may still be on its way.
	vipWindow = 20 * time.Second
)

// Replica is the replica that the sentry watches over.
type Replica interface {
	// Memory returns what the last action left.
	Memory() agent.Memory
	// Processes returns the servers that run now, with the zero ID for one that does not.
	Processes() ovn.Pair[process.ID]
	// ReportCrash tells Pacemaker, and returns true, if a server is gone for good.
	ReportCrash(context.Context) bool
	// Retry retries what the node is waiting for.
	Retry(context.Context)
	// Nudge makes the master open its listeners if the VIP has arrived.
	Nudge(context.Context)
	// Await returns once a server may have exited, the agent may have changed, or a new memory has work for the sentry.
	// The floor rewrites the memory after every few writes, mostly with none.
	Await(ctx context.Context, hasWork func(agent.Memory) bool)
	// HandOver readies the servers for the shell agent.
	HandOver(context.Context)
}

// Run runs until a server has crashed or the agent's file has been replaced.
// A new agent's next monitor starts its own sentry.
func Run(ctx context.Context, agentPath, memoryPath string, replica Replica) error {
	agentFile, memoryFile := watch(agentPath), watch(memoryPath)
	memory, pause, retried := replica.Memory(), firstRetry, time.Now()
	// The memory cannot say which servers to watch: any step that comes just after an exit forgets that server.
	servers := replica.Processes()
	for process.Sleep(ctx, lookInterval) == nil {
		if agentFile.hasChanged() {
			// A file that is overwritten in place is empty for a moment.
			if kind := install.Magic(agentPath); kind == "#!" {
				replica.HandOver(ctx)
				return nil
			} else if len(kind) > 0 {
				return nil
			}
		}
		if memoryFile.hasChanged() {
			memory, pause, retried = replica.Memory(), firstRetry, time.Now()
		}
		if awaitsVIP(memory) {
			replica.Nudge(ctx)
		}
		switch {
		case !servers[ovn.NB].IsAlive() || !servers[ovn.SB].IsAlive():
			if replica.ReportCrash(ctx) {
				return nil
			}
			servers = replica.Processes()
		case wantsRetry(memory) && time.Since(retried) >= pause:
			replica.Retry(ctx)
			memoryFile.hasChanged()
			memory, pause, retried = replica.Memory(), min(2*pause, slowestRetry), time.Now()
		case !awaitsVIP(memory) && !wantsRetry(memory):
			replica.Await(ctx, func(next agent.Memory) bool {
				return next.Servers != memory.Servers || awaitsVIP(next) || wantsRetry(next)
			})
		}
	}
	return nil
}

func awaitsVIP(memory agent.Memory) bool {
	return memory.Leading != nil && time.Since(memory.Leading.Since) < vipWindow
}

func wantsRetry(memory agent.Memory) bool { return time.Now().Before(memory.RetryUntil) }

type watchedFile struct {
	path string
	last os.FileInfo
}

func watch(path string) *watchedFile {
	f := &watchedFile{path: path}
	f.hasChanged()
	return f
}

// hasChanged reports whether the file exists and differs from when it was last asked.
func (f *watchedFile) hasChanged() bool {
	now, err := os.Stat(f.path)
	if err != nil {
		return false
	}
	before := f.last
	f.last = now
	return before == nil || !os.SameFile(before, now) || !before.ModTime().Equal(now.ModTime()) || before.Size() != now.Size()
}
