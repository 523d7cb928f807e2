package sim

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// plan is one transition.
type plan struct {
	demote, stop, start []*node
	promote             *node
	notification        ocf.Notification
}

func (w *world) master() *node {
	for _, n := range w.nodes {
		if n.role == pacemaker.Promoted {
			return n
		}
	}
	return nil
}

func (n *node) isWanted() bool { return n.on && !n.standby && !n.disabled && n.isQuorate() }

// schedule plans from the scores as they are now, stale ones included.
func (w *world) schedule() (p plan) {
	master, best := w.master(), pacemaker.Score(-1)
	for _, i := range w.Perm(len(w.nodes)) {
		n := w.nodes[i]
		wanted, runs := n.isWanted(), n.role != pacemaker.Stopped
		restarts := n.role == pacemaker.Failed
		if runs && (!wanted || restarts) {
			p.stop = append(p.stop, n)
		}
		if wanted && (!runs || restarts) {
			p.start = append(p.start, n)
		}
		score := n.score.get(w.now)
		if wanted && !n.failedPromoted && score != nil && (*score > best || *score == best && n == master && best >= 0) {
			p.promote, best = n, *score
		}
	}
	for _, n := range w.nodes {
		if n.failedPromoted || n == master && n != p.promote {
			p.demote = append(p.demote, n)
		}
	}
	if p.promote == master {
		p.promote = nil
	}
	p.notification = w.notificationOf(p, master)
	return p
}

func (w *world) notificationOf(p plan, master *node) ocf.Notification {
	notification := ocf.Notification{Start: names(p.start), Stop: names(p.stop), Demote: names(p.demote)}
	if p.promote != nil && w.namesChosen {
		notification.Promote = names([]*node{p.promote})
	}
	if master != nil {
		notification.Master = names([]*node{master})
	}
	return notification
}

func names(nodes []*node) (names []string) {
	for _, n := range nodes {
		names = append(names, string(n.name))
	}
	return names
}

// transition runs a plan, and reports false if there was nothing to do. A change
// of the CIB may abort it, but never a post-notification.
func (w *world) transition() bool {
	if w.maintenance {
		return false
	}
	p := w.schedule()
	var promote []*node
	if p.promote != nil {
		promote = append(promote, p.promote)
	}
	if len(p.demote)+len(p.stop)+len(p.start)+len(promote) == 0 {
		if master := w.master(); master != nil && master.on {
			w.vipOn = master
		}
		return false
	}
	w.say("transition: demote %v, stop %v, start %v, promote %v", names(p.demote), names(p.stop), names(p.start), names(promote))
	w.changed = false
	for _, phase := range []struct {
		action string
		nodes  []*node
	}{{"demote", p.demote}, {"stop", p.stop}, {"start", p.start}, {"promote", promote}} {
		if len(phase.nodes) == 0 {
			continue
		}
		w.notify("pre-"+phase.action, p)
		ok := !w.changed || w.chance(0.5)
		for _, n := range phase.nodes {
			if w.meanwhile(); ok {
				ok = w.execute(n, phase.action)
			}
		}
		w.notify("post-"+phase.action, p)
		if phase.action == "demote" {
			w.noteDrain()
		}
		if !ok || w.changed && w.chance(0.7) {
			break
		}
	}
	return true
}

// execute runs an action and records its result as Pacemaker does.
func (w *world) execute(n *node, action string) (ok bool) {
	if w.vipOn == n && action == "demote" {
		w.vipOn = nil
	}
	if !n.on {
		w.fence(n)
		return action == "demote" || action == "stop"
	}
	if action == "promote" && (n.role != pacemaker.Unpromoted || w.master() != nil) {
		return false
	}
	w.beginAction(n, action)
	ok = n.run(action)
	w.endAction(n, action, ok)
	switch {
	case action == "stop" && !ok:
		w.fence(n)
	case !ok:
		// A failed promote is taken to have left the node promoted.
		n.role, n.failedPromoted = pacemaker.Failed, action == "promote"
	case action == "demote" && n.failedPromoted:
		n.failedPromoted = false
	default:
		n.role = map[string]pacemaker.Role{
			"start": pacemaker.Unpromoted, "stop": pacemaker.Stopped, "promote": pacemaker.Promoted, "demote": pacemaker.Unpromoted,
		}[action]
		n.monitored = time.Time{}
	}
	return ok
}

func (w *world) fence(n *node) {
	if n.role != pacemaker.Stopped || n.on {
		w.say("  %s is fenced", n.name)
	}
	n.powerOff()
	n.role, n.failedPromoted, n.attributes = pacemaker.Stopped, false, attributes{}
	if w.vipOn == n {
		w.vipOn = nil
	}
}

func (w *world) notify(event string, p plan) {
	p.notification.Event = event
	for _, i := range w.Perm(len(w.nodes)) {
		switch n := w.nodes[i]; {
		case !n.on || n.role == pacemaker.Stopped:
		case n.shell:
			n.notifyShell(event)
		case w.chance(w.lostNotifications):
			w.say("  %s: %s is lost", n.name, event)
			w.troubled = true
		default:
			w.say("  %s: %s", n.name, event)
			_, finished := n.act(func(ctx context.Context, a *agent.Agent) (ocf.Code, error) {
				return ocf.Success, a.Notify(ctx, p.notification)
			})
			w.troubled = w.troubled || !finished
		}
	}
}

// monitor runs the monitors that are due, and the sentries' retries.
func (w *world) monitor() {
	w.noteUnmonitored()
	for _, n := range w.nodes {
		role, want, interval := ocf.Unpromoted, ocf.Success, 30*time.Second
		if n.role == pacemaker.Promoted {
			role, want, interval = ocf.Promoted, ocf.RunningMaster, 10*time.Second
		}
		if !n.on || !slices.Contains([]pacemaker.Role{pacemaker.Promoted, pacemaker.Unpromoted}, n.role) {
			continue
		}
		if w.maintenance || w.now.Sub(n.monitored) < interval {
			if !n.shell && w.sentries && w.now.Before(n.memory.RetryUntil) {
				n.act(func(ctx context.Context, a *agent.Agent) (ocf.Code, error) { return ocf.Success, a.Retry(ctx) })
			}
			continue
		}
		n.monitored = w.now
		var code ocf.Code
		finished := true
		if n.shell {
			code = n.monitorShell()
		} else {
			w.beginAction(n, "monitor")
			code, finished = n.act(func(ctx context.Context, a *agent.Agent) (ocf.Code, error) { return a.Monitor(ctx, role) })
			w.endAction(n, "monitor", code == want)
		}
		// A monitor that is killed was cancelled, and is no failure.
		if finished && code != want {
			w.say("  %s: monitor returns %d", n.name, code)
			n.role, n.failedPromoted = pacemaker.Failed, role == ocf.Promoted || code == ocf.RunningMaster || code == ocf.FailedMaster
		}
	}
}

// advance runs the cluster for a while.
func (w *world) advance(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		for range 6 {
			if !w.transition() {
				break
			}
			w.pass(100 * time.Millisecond)
		}
		w.monitor()
		if w.chance(0.5) {
			w.clientWrites()
		}
		w.keepFloor()
		w.pass(min(5*time.Second, d))
	}
}
