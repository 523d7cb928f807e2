package node

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// sentryTimeout bounds each thing that the sentry does, since actions wait for its lock.
const sentryTimeout = 10 * time.Second

// longestSleep is for a change that the kernel does not tell of, and sentryGrace for the journal's last segment.
const longestSleep, sentryGrace = time.Minute, 300 * time.Millisecond

// RunSentry watches over the servers until one has crashed, or the agent's file is replaced.
func (r *Replica) RunSentry(ctx context.Context, agentPath string) error {
	lock, err := process.HoldLock(r.layout.RunFile("sentry"))
	if err != nil {
		return err
	}
	defer lock.Close()
	resources.StayResident()
	ctx, cancel := context.WithCancel(ctx)
	var databases sync.WaitGroup
	defer databases.Wait()
	defer cancel()
	databases.Go(func() { r.watchReplica(ctx) })
	databases.Go(func() { r.servers.WatchConnections(ctx) })
	databases.Go(func() { r.watchFloor(ctx) })
	// A northd that the agent runs is on the master, and ends with it.
	if !r.Config.ManageNorthd {
		databases.Go(func() { daemon.ServerIn(r.layout, ovn.SB).DropStalledNorthd(ctx, r.servers.Paths) })
	}
	replica := guarded{r, filewatch.New(), agentPath}
	defer replica.changes.Close()
	replica.arm()
	return watch.Run(ctx, agentPath, r.layout.RunFile("memory"), replica)
}

func (r *Replica) hasSentry() bool { return process.LockHolder(r.layout.RunFile("sentry")).IsAlive() }

// startSentry starts the sentry unless it runs. The replica works without it, only slower.
func (r *Replica) startSentry(agentPath string) {
	if r.hasSentry() || !r.env.IsPacemakers() {
		return
	}
	if path, found := process.Find(agentPath); found {
		if err := process.Spawn("/proc/self/exe", []string{"ovndb-ocf", "sentry", path}, os.Environ()); err != nil {
			r.log.Warnf("start the sentry: %v", err)
		}
	}
}

func (r *Replica) stopSentry(ctx context.Context) error {
	return process.LockHolder(r.layout.RunFile("sentry")).End(ctx, sentryGrace)
}

// handOver readies the servers and the node's attributes for the shell agent.
func (r *Replica) handOver(ctx context.Context) error {
	return errors.Join(r.servers.HandOver(ctx), r.Retire(ctx), r.Northd.StopStandby(ctx))
}

// guarded is the replica as the sentry sees it.
type guarded struct {
	*Replica
	changes   *filewatch.Watcher
	agentPath string
}

// arm goes by the pid files for the servers, since the kernel closes those at their exit.
func (w guarded) arm() {
	nb, sb := daemon.ServerIn(w.layout, ovn.NB), daemon.ServerIn(w.layout, ovn.SB)
	for _, path := range []string{w.agentPath, w.layout.RunFile("memory"), nb.PidFile, sb.PidFile} {
		w.changes.OnReplace(path)
	}
}

func (w guarded) Await(ctx context.Context, hasWork func(agent.Memory) bool) {
	for end := time.Now().Add(longestSleep); w.changes.Wait(ctx, time.Until(end)) == nil; {
		if !w.changes.WasWokenOnlyBy(w.layout.RunFile("memory")) || hasWork(w.readMemory()) {
			return
		}
	}
}

func (w guarded) Memory() agent.Memory { return w.readMemory() }

func (w guarded) Processes() ovn.Pair[process.ID] { return w.servers.Processes() }

func (w guarded) Nudge(ctx context.Context) {
	// A server that is too busy to answer is awake.
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	w.servers.Nudge(ctx)
}

func (w guarded) Retry(ctx context.Context) {
	defer debug.FreeOSMemory()
	defer resources.UseAllThreads()()
	w.do(ctx, "retry", w.Replica.Retry)
}

func (w guarded) HandOver(ctx context.Context) {
	w.do(ctx, "hand over", w.handOver)
	w.log.Infof("the shell agent is back; gave the servers the listeners that it expects")
}

func (w guarded) ReportCrash(ctx context.Context) (crashed bool) {
	w.do(ctx, "report a crash", func(ctx context.Context) error {
		running := w.Processes()
		crashed = !running[0].IsAlive() || !running[1].IsAlive()
		if !crashed {
			return nil
		}
		view, err := w.client.View(ctx)
		if err != nil || view.Hosts[guard.Node(w.env.Host())].Unmanaged {
			return err
		}
		w.log.Warnf("an ovsdb-server has exited; telling Pacemaker")
		if w.env.IsInBundle() {
			// A guest node may not fail a resource. Without its score it is demoted at
			// once, and the first monitor of its new role fails.
			return w.Withdraw(ctx)
		}
		return w.client.Fail(ctx, w.env.Node())
	})
	return crashed
}

func (w guarded) do(ctx context.Context, what string, step func(context.Context) error) {
	err := w.Exclusively(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, sentryTimeout)
		defer cancel()
		return step(ctx)
	})
	if err != nil {
		w.log.Warnf("sentry: %s: %v", what, err)
	}
}
