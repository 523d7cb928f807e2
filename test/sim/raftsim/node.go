package raftsim

import (
	"context"
	"iter"
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/member"
)

// node is one controller. As under TripleO, the first has --bootstrap.
type node struct {
	*world
	number  int
	address netip.Addr
	// remote is its address as Raft writes it.
	remote string
	disk   *disk
	// spares holds the disks that were taken out of it, and image an earlier state of the one that it has.
	spares []*disk
	image  *disk
	// raftCut and clientCut have a bit for each node whose port it cannot reach.
	raftCut, clientCut uint
	// restartedWith is the server that an operator last restarted.
	restartedWith string
	// standalone says that active/backup's server still runs.
	slow, standalone bool
	// hasFailed says that "raft run" has exited with an error. Nothing starts it again while the node is in maintenance.
	hasFailed, inMaintenance bool
	process                  *process
	server                   *server
}

// process is one "raft run". It is the Runner's Clock, Cloud and Log, and the other interfaces are views of it.
type process struct {
	*node
	// At each pause anything else may happen, a crash included.
	pause, kill func()
	next        func() (struct{}, bool)
	terminate   context.CancelFunc
	isStopping  bool
	wakesAt     int

	responder func() raftguard.Answer
	staged    *file
	// askedAt is when it last began to ask its peers, and glancedAt to glance at them.
	askedAt, glancedAt int
	// failure is how its last server ended.
	failure error
}

// crashed unwinds a "raft run" whose node has crashed.
type crashed struct{}

func (n *node) String() string { return n.address.String() }

func (w *world) assignAddresses() {
	for _, n := range w.nodes {
		n.address = netip.AddrFrom4([4]byte{10, 0, w.subnet, byte(n.number + 1)})
		n.remote = n.address.String()
	}
	w.subnet++
}

// start begins "raft run", which does one thing each time that it is resumed.
func (n *node) start() {
	if n.process != nil {
		return
	}
	n.report("%v starts", n)
	p := &process{node: n}
	runner := &member.Runner{
		DB: ovn.NB, Address: n.address, Bootstrap: n.number == 0, BootstrapWait: time.Duration(n.IntN(3)) * 4 * turn,
		Disk: runnerDisk{p}, Server: runnerServer{p}, Network: runnerNetwork{p}, Cloud: p, Clock: p, Log: p,
	}
	ctx, terminate := context.WithCancel(context.Background())
	p.terminate = terminate
	p.next, p.kill = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (crashed{}) {
				panic(cause)
			}
		}()
		p.pause = func() {
			if !yield(struct{}{}) {
				panic(crashed{})
			}
		}
		err := runner.Run(ctx)
		n.hasFailed = err != nil
		n.report("%v exits: %v", n, err)
	})
	n.process, n.standalone, n.hasFailed = p, false, false
}

func (n *node) resume() {
	if _, runs := n.process.next(); !runs {
		n.process, n.server = nil, nil
	}
}

func (n *node) crash() {
	if n.process != nil {
		n.process.kill()
	}
	n.process, n.server, n.standalone, n.hasFailed = nil, nil, false, false
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func (p *process) Now() time.Time { return epoch.Add(time.Duration(p.now) * p.stepTime()) }

func (p *process) Sleep(ctx context.Context, d time.Duration) error {
	p.wakesAt = p.now + int(d/p.stepTime())
	p.pause()
	return ctx.Err()
}

// WithTimeout never ends a context, since no step here hangs.
func (p *process) WithTimeout(ctx context.Context, _ time.Duration) (context.Context, context.CancelFunc) {
	return ctx, func() {}
}

func (p *process) View(context.Context) (pacemaker.View, error) { return pacemaker.View{}, nil }
func (p *process) Saved(context.Context) *guard.Saved           { return nil }
func (p *process) NBHasSwitches(context.Context) bool           { return false }
func (p *process) Fill(context.Context) error                   { return nil }
func (p *process) StopFilling()                                 {}

func (p *process) Infof(format string, args ...any) { p.Warnf(format, args...) }

func (p *process) Warnf(format string, args ...any) {
	if p.transcript != nil {
		p.say(p.remote+": "+format, args...)
	}
}

// Record is where the oracle learns that a cluster was chosen.
func (p *process) Record(kind events.Kind, _ any, format string, args ...any) {
	if kind == events.Founding && args[1] == "creating a cluster" {
		p.chosenAt[p.disk.file.cluster] = p.askedAt
	}
	p.moved, p.movedAt = p.node, p.now
	p.Warnf(format, args...)
}
