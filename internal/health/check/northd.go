package check

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/backlog"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// northd judges whether NB's changes reach SB, and looks for the cause only if they do not.
type northd struct{}

const (
	// A change may wait for patience, and longer in a large cloud, where a northd on another node may be recomputing.
	patience, patiencePerPort = 25 * time.Second, 1300 * time.Microsecond
	// busyPatience is for a northd or a server that is seen to be at work.
	busyPatience = 5 * time.Minute
	// startTime is how long a new northd may take to connect.
	startTime = 10 * time.Second
	// mostConfirmed is how many of the files' changes the servers are asked about.
	mostConfirmed = 3
)

var (
	northdWait    = metric("northd_wait_seconds", "How long the oldest change of NB that SB lacks has waited, or 0.")
	northdStalled = metric("northd_stalled", "Whether NB's changes do not reach SB, or would not.")
)

func (northd) Describe() Description {
	return Description{"northd", []string{"OVNDBNorthdStalled"}, []status.Metric{northdWait, northdStalled}}
}

func (c northd) Run(ctx context.Context, n *Node, r *Report) {
	if !n.hasCurrentRows() {
		return
	}
	allowed := allowedWait(n)
	changes, doubt := backlog.Find(n.Rows[ovn.NB], n.Rows[ovn.SB])
	oldest, isBusy := c.oldestChange(ctx, n, changes)
	var waited time.Duration
	if oldest != nil {
		waited = max(n.Now.Sub(oldest.Since), 0)
	}
	r.Sample(northdWait, int64(waited.Seconds()))
	if isBusy {
		allowed = max(allowed, busyPatience)
	}
	local := daemon.Northd{Layout: ovn.Layout{RunDir: filepath.Dir(n.server(ovn.SB).ControlSocket)}}
	isInDoubt := false
	switch calm := n.Now.Sub(n.settled()); {
	case n.Brake.IsHeld() || calm < patience:
	case min(waited, calm) >= allowed:
		c.explainWait(ctx, n, r, local, oldest.What, waited)
	default:
		isInDoubt = local.Process().IsStopped()
		c.judgeIdle(ctx, n, r, local)
		// Nothing is written while the rows, or the lock, can tell.
		rowsTell := oldest != nil && doubt != nil && doubt.Pinged.IsZero()
		lockTells := r.HasProblem() && !isInDoubt
		if doubt != nil && !rowsTell && !lockTells && !isBusy {
			isInDoubt = c.resolveDoubt(ctx, n, r, local, *doubt) || isInDoubt
		}
	}
	// A frozen northd may be a standby, and a silent one may be busy. Those page only once a change has surely waited.
	r.Flag(northdStalled, r.HasProblem() && !isInDoubt)
}

func allowedWait(n *Node) time.Duration {
	return patience + patiencePerPort*time.Duration(n.Rows[ovn.SB].Count("Port_Binding"))
}

// hasNorthdEverRun goes by rows that it always writes. A deployment that is still being set up has none, and no networks.
func hasNorthdEverRun(n *Node) bool { return n.Rows[ovn.SB].Count("DHCP_Options") > 0 }

func isAtWork(n *Node, local daemon.Northd, state daemon.State) bool {
	return state == daemon.Busy || state != daemon.Frozen && n.Now.Sub(local.Started()) < startTime
}

// oldestChange returns one that the servers confirm, or nil. If they are too busy to answer, it goes by the files.
func (northd) oldestChange(ctx context.Context, n *Node, changes []backlog.Change) (oldest *backlog.Change, isBusy bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	for _, change := range changes[:min(len(changes), mostConfirmed)] {
		err := ovn.OnBoth(func(db ovn.DB) error {
			conn, err := n.Dial(ctx, db)
			if err != nil {
				return err
			}
			defer conn.Close()
			_, err = conn.Transact(ctx, db.Name(), change.Conditions[db])
			return err
		})
		if !ovsdb.IsRefusal(err) {
			return &change, err != nil
		}
	}
	return nil, false
}

func (c northd) explainWait(ctx context.Context, n *Node, r *Report, local daemon.Northd, what string, waited time.Duration) {
	state := local.Ask(ctx)
	if isAtWork(n, local, state) && waited < busyPatience {
		return
	}
	cause, advice := c.cause(n, local, state, c.isLockFree(ctx, n))
	r.Problem(status.Critical, advice, "NB's changes do not reach SB: %s has waited %v; %s", what, waited.Round(time.Second), cause)
}

// judgeIdle is for a cloud in which nothing has waited long, perhaps because nothing was changed.
func (c northd) judgeIdle(ctx context.Context, n *Node, r *Report, local daemon.Northd) {
	switch {
	case local.Process().IsStopped():
		cause, advice := c.cause(n, local, daemon.Frozen, false)
		r.Problem(status.Warning, advice, "a change made now may not reach SB: %s", cause)
	case hasNorthdEverRun(n) && n.Now.Sub(local.Started()) >= startTime && c.isLockFree(ctx, n):
		cause, advice := c.cause(n, local, local.Ask(ctx), true)
		r.Problem(status.Warning, advice, "a change made now would not reach SB: %s", cause)
	}
}

// isLockFree looks for a second, since the lock is also free while one northd follows another.
func (northd) isLockFree(ctx context.Context, n *Node) bool {
	const looks, pause = 5, 250 * time.Millisecond
	for look := 1; ; look++ {
		if !isLockFreeNow(ctx, n) {
			return false
		}
		if look == looks || process.Sleep(ctx, pause) != nil {
			return look == looks
		}
	}
}

func isLockFreeNow(ctx context.Context, n *Node) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	sb, err := n.DialLeader(ctx)
	if err != nil {
		return false
	}
	defer sb.Close()
	// Each server has locks of its own.
	hasLock, err := daemon.TakesNorthdsWrites(sb, ctx)
	if err != nil || !hasLock {
		return false
	}
	isHeld, err := sb.IsLockHeld(ctx, daemon.NorthdsLock)
	return err == nil && !isHeld
}

func (northd) cause(n *Node, local daemon.Northd, state daemon.State, isLockFree bool) (string, Advice) {
	here := "northd on " + string(n.Node)
	switch {
	case state == daemon.Frozen:
		return here + " is frozen, and keeps any lock until it ends", Advice{fmt.Sprint("kill -KILL ", local.Process().PID), n.Node}
	case state == daemon.Paused && isLockFree:
		return here + " is paused, and no other has SB's lock", Advice{"ovn-appctl -t ovn-northd resume", n.Node}
	case state != daemon.Down && isLockFree:
		return here + " runs, but does not reach SB; its log says why", Advice{}
	case isLockFree && n.ManagesNorthd:
		return "no northd has SB's lock; the next monitor starts one, and if this stays, Pacemaker's log says why that fails", Advice{}
	case isLockFree:
		return "no northd has SB's lock, so none runs or none reaches SB", Advice{"systemctl restart ovn-northd", "a node that runs northd"}
	case state == daemon.Active:
		return here + " is active, so it does not reach NB or SB refuses its writes; its log says which", Advice{}
	case state == daemon.Busy:
		return here + " works without a pause, and gets nothing done", Advice{}
	}
	return "the northd that has SB's lock is frozen, cut off from NB, or fails to write; restart it",
		Advice{"ovn-appctl -T 5 -t ovn-northd status", "each node that runs northd"}
}
