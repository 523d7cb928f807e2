package main

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// sentryTimeout bounds each thing that the sentry does, since actions wait for its lock.
const sentryTimeout = 10 * time.Second

func sentryCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "sentry", Hidden: true, ArgsUsage: "AGENT",
		Usage: "watch over the servers between monitors; start and monitor run this",
		Action: func(c *cli.Context) error {
			if !w.env.IsPresent() || c.NArg() != 1 {
				return usageError("the sentry is for the resource agent to start")
			}
			r := newReplica(w, w.env)
			lock, err := process.HoldLock(r.layout.RunFile("sentry"))
			if err != nil {
				return err
			}
			defer lock.Close()
			return watch.Run(c.Context, c.Args().First(), r.layout.RunFile("memory"), post{r})
		},
	}
}

func (r *replica) hasSentry() bool { return process.LockHolder(r.layout.RunFile("sentry")).IsAlive() }

// postSentry starts the sentry unless it runs. The replica works without it, only slower.
func (r *replica) postSentry(agentPath string) {
	if r.hasSentry() || !r.env.IsPacemakers() {
		return
	}
	if path, found := process.Find(agentPath); found {
		if err := process.Spawn("/proc/self/exe", []string{"ovndb-ocf", "sentry", path}, os.Environ()); err != nil {
			r.log.Warnf("start the sentry: %v", err)
		}
	}
}

func (r *replica) dismissSentry(ctx context.Context) error {
	return process.LockHolder(r.layout.RunFile("sentry")).End(ctx, 0)
}

// handOver readies the servers and the node's attributes for the shell agent.
func (r *replica) handOver(ctx context.Context) error {
	return errors.Join(r.servers.HandOver(ctx), r.Retire(ctx))
}

// post is the replica as the sentry sees it.
type post struct{ *replica }

func (p post) Memory() agent.Memory { return p.readMemory() }

func (p post) Nudge(ctx context.Context) {
	// A server that is too busy to answer is awake.
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	p.servers.Nudge(ctx)
}

func (p post) Retry(ctx context.Context) {
	defer debug.FreeOSMemory()
	p.do(ctx, "retry", p.replica.Retry)
}

func (p post) HandOver(ctx context.Context) {
	p.do(ctx, "hand over", p.handOver)
	p.log.Infof("the shell agent is back; gave the servers the listeners that it expects")
}

func (p post) ReportCrash(ctx context.Context) (crashed bool) {
	p.do(ctx, "report a crash", func(ctx context.Context) error {
		running := p.servers.Processes()
		if crashed = !running[0].IsAlive() || !running[1].IsAlive(); !crashed {
			return nil
		}
		view, err := p.cluster.View(ctx)
		if err != nil || view.Hosts[guard.Node(p.env.Host())].Unmanaged {
			return err
		}
		p.log.Warnf("an ovsdb-server has exited; telling Pacemaker")
		if p.env.IsInBundle() {
			// A guest node may not fail a resource. Without its score it is demoted at
			// once, and the first monitor of its new role fails.
			return p.Withdraw(ctx)
		}
		return p.cluster.Fail(ctx, p.env.Node())
	})
	return crashed
}

func (p post) do(ctx context.Context, what string, step func(context.Context) error) {
	err := p.exclusively(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, sentryTimeout)
		defer cancel()
		return step(ctx)
	})
	if err != nil {
		p.log.Warnf("sentry: %s: %v", what, err)
	}
}
