package watch

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

const (
	// roundInterval is the time between two rounds. With answerTimeout it must leave time to raise the floor within 2 s.
	roundInterval = 800 * time.Millisecond
	// slowestRound is for a floor that cannot be raised yet, as without quorum.
	slowestRound = 2 * time.Second
	// idleRound is for a change that the kernel does not tell of.
	idleRound = time.Minute
)

// Floor is the sentry's share in keeping the floor. On the master it has each write judged at once, where monitors
// would take their interval, or never come in maintenance. On a follower it answers the master's questions.
type Floor struct {
	Node    guard.Node
	Servers *daemon.Servers
	// Memory returns what the last action has left in the file MemoryPath.
	Memory     func() agent.Memory
	MemoryPath string
	// Keep is agent.Agent's KeepFloor.
	Keep func(ctx context.Context, answered map[guard.Node]bool) (again bool)
}

// Run runs until the context ends.
func (f Floor) Run(ctx context.Context) {
	changes := filewatch.New()
	defer changes.Close()
	for ctx.Err() == nil {
		changes.OnReplace(f.MemoryPath)
		switch memory := f.Memory(); {
		case memory.Leading != nil:
			f.lead(ctx, changes)
		case memory.Following != nil:
			f.follow(ctx, changes, *memory.Following)
		default:
			_ = changes.Wait(ctx, idleRound) // the loop sees the end of the context
		}
	}
}

// lead returns once the node is no longer the master.
func (f Floor) lead(ctx context.Context, changes *filewatch.Watcher) {
	questions := newQuestions(f.awaitServer)
	defer questions.close()
	var judged ovn.Pair[dbfile.Position]
	var told map[guard.Node]bool
	var again bool
	for leading := f.Memory().Leading; leading != nil && ctx.Err() == nil; leading = f.Memory().Leading {
		began, ends := time.Now(), f.ends()
		// A follower that has come back must be heard of before it can fall silent again.
		if answers := questions.answers(); !maps.Equal(answers, told) {
			again, told = f.Keep(ctx, answers), answers
		}
		if questions.connect(ctx, daemon.ServerIn(f.Servers.Layout, ovn.NB).Socket) {
			questions.ask(ctx, slices.Collect(maps.Keys(leading.Followers)), ends[ovn.NB] != judged[ovn.NB])
		}
		if ends != judged || again {
			told, judged = questions.answers(), ends
			again = f.Keep(ctx, told)
			_ = process.Sleep(ctx, time.Until(filewatch.TickBy(began.Add(roundInterval)))) // the loop sees the end of the context
		}
		timeout := idleRound
		if again {
			timeout = slowestRound - roundInterval
		}
		f.awaitChange(ctx, changes, judged, timeout)
	}
}

func (f Floor) ends() ovn.Pair[dbfile.Position] {
	return ovn.Pair[dbfile.Position]{f.Servers.EndOf(ovn.NB), f.Servers.EndOf(ovn.SB)}
}

// awaitChange asks the kernel only if the files still end where they were judged.
func (f Floor) awaitChange(ctx context.Context, changes *filewatch.Watcher, judged ovn.Pair[dbfile.Position], timeout time.Duration) {
	if f.ends() != judged {
		return
	}
	for _, path := range f.Servers.Paths() {
		changes.OnReplace(path)
		changes.OnWrite(path)
	}
	if f.ends() == judged {
		_ = changes.Wait(ctx, timeout) // the caller sees the end of the context
	}
}

// follow returns once the node follows another master, has other links, or does not follow.
func (f Floor) follow(ctx context.Context, changes *filewatch.Watcher, following agent.Following) {
	answering, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		answer(answering, f.Node, f.dialer(following.Address), f.replicates)
	}()
	for changes.Wait(ctx, idleRound) == nil {
		now := f.Memory().Following
		if now == nil || now.Address != following.Address || now.Links != following.Links {
			break
		}
	}
	cancel()
	<-ended
}

func (f Floor) awaitServer(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, idleRound)
	defer cancel()
	_, _ = daemon.ServerIn(f.Servers.Layout, ovn.NB).Control(ctx, "version") // the question is all that matters
}

func (f Floor) dialer(master netip.Addr) func(context.Context) (*ovsdb.Conn, error) {
	return func(ctx context.Context) (*ovsdb.Conn, error) { return f.Servers.Endpoints[ovn.NB].Dial(ctx, master) }
}

// replicates asks NB's server, which reads its link in the same loop in which it answers.
func (f Floor) replicates(ctx context.Context) bool {
	status, err := daemon.Inquire(ctx, daemon.ServerIn(f.Servers.Layout, ovn.NB).ControlSocket, (*ovsdb.Conn).SyncStatus)
	return err == nil && status.Synced
}
