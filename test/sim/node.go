package sim

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// node is one host.
type node struct {
	*world
	name    guard.Node
	address netip.Addr

	on, standby bool
	// shell says that it runs the shell agent, and badImage that its OVN's schema does not fit the data.
	shell, badImage bool
	// cut drops its replication traffic, and sbCut that of SB alone.
	cut, sbCut bool
	// images holds what its disk can be rolled back to.
	images []disk
	// vouchedImage is one that the witness could not tell from lastBeforeRollback, the cluster's copy then.
	vouchedImage, lastBeforeRollback *content
	// missedDrain says that it followed the VIP, which left before the last demotion.
	missedDrain bool
	disk
	daemons
	attributes

	role pacemaker.Role
	// failedPromoted says that Pacemaker takes the failed replica for promoted.
	failedPromoted bool
	monitored      time.Time
	memory         agent.Memory
	// fuse counts down the steps until the running action is killed.
	fuse int
}

func (n *node) number() int { return int(n.name[0] - 'a') }

type killed struct{}

// step is where an action can be killed: before each thing that it does to the world.
func (n *node) step() {
	if n.fuse--; n.fuse == 0 {
		panic(killed{})
	}
}

// together is steps that run at the same time: in any order, and a kill may come between them.
func (n *node) together(steps ...func() error) (err error) {
	for _, i := range n.Perm(len(steps)) {
		err = errors.Join(err, steps[i]())
	}
	return err
}

func (n *node) Infof(format string, args ...any) {
	n.say("    "+string(n.name)+" logs: "+format, args...)
}
func (n *node) Record(_ events.Kind, _ any, format string, args ...any) { n.Infof(format, args...) }

func (n *node) Warnf(format string, args ...any) {
	n.say("    "+string(n.name)+" warns: "+format, args...)
}

// act runs one of the agent's actions as its command does. A killed one leaves no memory.
func (n *node) act(action func(context.Context, *agent.Agent) (ocf.Code, error)) (code ocf.Code, finished bool) {
	a := &agent.Agent{
		ExpectsPostStart: true,
		Node:             n.name,
		Config:           n.config,
		Pacemaker:        cluster{n},
		Servers:          servers{n},
		Files:            files{n},
		Northd:           northd{n},
		Snapshots:        snapshots{n},
		Losses:           losses{n},
		Clock:            clock{n.world, n.now.Add(20 * time.Second)},
		Log:              n,
		Together:         n.together,
		HasSentry:        func() bool { return n.sentries },
		FindSaved:        func(context.Context, guard.Copy) *guard.Saved { return nil },
		ApplyBrake:       func(context.Context) error { return nil },
		Remember:         func(memory agent.Memory) { n.memory = copyOf(memory) },
	}
	a.Recall(copyOf(n.memory))
	if n.fuse = 0; n.chance(n.kills) {
		n.fuse = 1 + n.IntN(12)
	}
	defer func() {
		if cause := recover(); cause == (killed{}) {
			n.say("    %s: the action is killed", n.name)
			code = ocf.ErrGeneric
		} else if cause != nil {
			panic(cause)
		}
	}()
	code, err := action(context.Background(), a)
	if err != nil {
		n.say("    %s fails: %v", n.name, err)
		if code == ocf.Success {
			code = ocf.CodeOf(err)
		}
	}
	n.memory = a.Memory()
	return code, true
}

func copyOf(memory agent.Memory) agent.Memory {
	if memory.Following != nil {
		memory.Following = new(*memory.Following)
	}
	if old := memory.Leading; old != nil {
		memory.Leading = new(*old)
		memory.Leading.Followers = map[guard.Node]*agent.Follower{}
		for name, follower := range old.Followers {
			memory.Leading.Followers[name] = new(*follower)
		}
	}
	return memory
}

// run runs start, stop, promote or demote, and reports whether it succeeded.
func (n *node) run(name string) bool {
	n.say("  %s: %s %v", n.name, name, n.data)
	if n.shell {
		return n.runShell(name)
	}
	action := map[string]func(*agent.Agent, context.Context) error{
		"start": (*agent.Agent).Start, "stop": (*agent.Agent).Stop, "promote": (*agent.Agent).Promote, "demote": (*agent.Agent).Demote,
	}[name]
	code, _ := n.act(func(ctx context.Context, a *agent.Agent) (ocf.Code, error) { return ocf.Success, action(a, ctx) })
	return code == ocf.Success
}

// powerOff leaves the disk, and the followers' connections hanging.
func (n *node) powerOff() {
	n.crash()
	n.on, n.northdRuns, n.memory = false, false, agent.Memory{}
}
