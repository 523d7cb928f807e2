package sim

import (
	"context"
	"errors"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// late is a value that takes time to reach other readers.
type late[T any] struct {
	old, new T
	from     time.Time
}

func (l *late[T]) get(now time.Time) T {
	if now.Before(l.from) {
		return l.old
	}
	return l.new
}

func (l *late[T]) set(w *world, value T) {
	l.old, l.new, l.from = l.get(w.now), value, w.now
	if w.chance(w.lateness) {
		l.from = w.now.Add(time.Duration(w.IntN(800)) * time.Millisecond)
	}
}

// attributes are a host's transient attributes. They outlast its servers, but not its membership.
type attributes struct {
	score           late[*pacemaker.Score]
	report          late[*guard.Report]
	status, warning string
}

func (w *world) isQuorate() bool {
	on := 0
	for _, n := range w.nodes {
		if n.on {
			on++
		}
	}
	// Of two nodes, one has quorum, and fences the other.
	return on >= len(w.nodes)-1
}

func (w *world) view() pacemaker.View {
	view := pacemaker.View{
		Quorate: w.isQuorate(), Hosts: make(map[guard.Node]pacemaker.Host, len(w.nodes)),
		Witness: w.cib.witness, LastMaster: w.cib.lastMaster, Acceptance: w.cib.acceptance,
	}
	for _, n := range w.nodes {
		// A node that has lost power is a member until it is fenced.
		member := n.on || n.role != pacemaker.Stopped
		view.Hosts[n.name] = pacemaker.Host{
			Online: member, Gone: !member || n.standby, MayRun: true, Unmanaged: w.maintenance, Role: n.role,
			Score: n.score.get(w.now), Status: n.status, Warning: n.warning,
		}
	}
	return view
}

// cluster is agent.Pacemaker.
type cluster struct{ *node }

// call is a run of one of Pacemaker's tools, during which clients write on.
func (c cluster) call(change func()) error {
	c.step()
	c.pass(20 * time.Millisecond)
	if c.chance(c.toolFailures) {
		c.troubled = true
		return errors.New("the tool fails")
	}
	change()
	if c.chance(0.1) {
		c.clientWrites()
	}
	return nil
}

func (c cluster) View(context.Context) (view pacemaker.View, err error) {
	err = c.call(func() { view = c.view() })
	return view, err
}

func (c cluster) Reports(_ context.Context, names []guard.Node) map[guard.Node]guard.Report {
	reports := make(map[guard.Node]guard.Report, len(c.nodes))
	for _, name := range names {
		if report := c.nodes[name[0]-'a'].report.get(c.now); report != nil {
			reports[name] = *report
		}
	}
	return reports
}

func (c cluster) SetReport(_ context.Context, _ guard.Node, report *guard.Report) error {
	if report != nil {
		report = new(*report)
	}
	return c.call(func() { c.report.set(c.world, report) })
}

func (c cluster) SetScore(_ context.Context, _ guard.Node, score pacemaker.Score) error {
	return c.call(func() { c.setScore(score) })
}

func (n *node) setScore(score pacemaker.Score) {
	if old := n.score.new; old == nil || *old != score {
		n.say("    %s has score %v", n.name, score)
		n.changed = true
	}
	n.score.set(n.world, &score)
}

func (c cluster) SetStatus(_ context.Context, _ guard.Node, text string) error {
	return c.call(func() { c.status = text })
}

func (c cluster) SetWarning(_ context.Context, _ guard.Node, text string) error {
	return c.call(func() { c.warning = text })
}

func (c cluster) SetWitness(_ context.Context, witness guard.Witness) error {
	if !c.isQuorate() {
		c.fail("%s wrote the witness without quorum", c.name)
	}
	return c.call(func() {
		c.say("    %s writes the witness: term %d, floor %v, seal %v", c.name, witness.Term, witness.Floor, witness.Seal)
		if old := c.cib.witness; old == nil || old.Term != witness.Term {
			c.promotedAt = c.now
		}
		c.backups = append(c.backups, c.cib)
		c.cib.witness, c.changed = &witness, true
	})
}

func (c cluster) SetLastMaster(_ context.Context, name guard.Node) error {
	return c.call(func() { c.cib.lastMaster = name })
}

func (c cluster) SetAcceptance(_ context.Context, acceptance *guard.Acceptance) error {
	return c.call(func() { c.cib.acceptance = acceptance })
}

func (cluster) SetThrowaway(context.Context, guard.Node, bool) error { return nil }
