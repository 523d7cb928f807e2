package mend

import (
	"context"
	"errors"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// In seconds: the least time between two comparisons, and the longest while the last has failed or found something.
const checkSpacing, recheckInterval = 5, 30

// checker compares NB with Neutron, and tells the node's other processes the result.
type checker struct {
	checked       time.Time
	isCheckWanted bool
	result        neutron.Result
	// surplus has the rows that were so at the last comparison that found no suspicion, and had no hold.
	surplus map[neutron.Subject]bool
	// stopJudging gives up the lock that says that Neutron's word will come, and is nil without it.
	stopJudging func()
}

// check compares if that is due, and reports whether it soon will be.
func (w *Watcher) check(ctx context.Context) (isSoonDue bool) {
	interval := int(neutron.CheckInterval / time.Second)
	switch {
	case w.isCheckWanted:
		interval = checkSpacing
	case w.result.Failure != "" || w.result.Differences() > w.result.Surplus || w.result.Suspicion != "":
		interval = recheckInterval
	}
	// A comparison takes seconds, which a mend must not wait for.
	if time.Since(w.checked) < w.seconds(interval) || w.isAboutToMend() {
		return w.isCheckWanted
	}
	w.isCheckWanted = false
	isFirstLook := true
	c, err := neutron.Check(ctx, w.neutron, func(ctx context.Context) (*ovsdb.Database, error) {
		isOwnEnough := isFirstLook || w.standing.isInCharge
		isFirstLook = false
		return w.readNB(ctx, isOwnEnough)
	})
	w.checked = time.Now()
	if err != nil {
		w.fail(ctx, err)
		return false
	}
	if c.Suspicion == "" && w.standing.hold == nil {
		w.surplus = surplusOf(c)
	}
	if c.Suspicion != "" && w.result.Suspicion == "" {
		w.Log.Warnf("%s, so nothing is undone or released on its word; see: ovndb-ocf neutron check", c.Suspicion)
	}
	w.publish(ctx, w.result.With(c, time.Now()))
	return false
}

func surplusOf(c neutron.Comparison) map[neutron.Subject]bool {
	surplus := map[neutron.Subject]bool{}
	for _, d := range c.Differences {
		if d.State == neutron.Surplus {
			surplus[d.Subject] = true
		}
	}
	return surplus
}

// readNB spares the master a dump where this node's own rows will do. A follower's may be old.
func (w *Watcher) readNB(ctx context.Context, isOwnEnough bool) (nb *ovsdb.Database, err error) {
	if isOwnEnough {
		err = w.read(ctx)
		nb = w.tailer.Rows()
	} else {
		ctx, cancel := context.WithTimeout(ctx, node.ClusterTimeout)
		defer cancel()
		nb, err = w.databases.DumpOf(ctx, ovn.NB, neutron.Keep)
	}
	if err != nil {
		return nil, errors.Join(errNoRows, err)
	}
	return nb, nil
}

// compareNow looks once, before anything is recorded on Neutron's word. It reads NB first, so that no row seems to be ahead.
func (w *Watcher) compareNow(ctx context.Context) (neutron.Comparison, error) {
	nb, err := w.readNB(ctx, w.standing.isInCharge)
	if err != nil {
		return neutron.Comparison{}, err
	}
	inventory, err := w.neutron.Read(ctx)
	if err != nil {
		return neutron.Comparison{}, err
	}
	c := neutron.Compare(inventory, nb)
	if c.Suspicion != "" {
		return c, errUnsure
	}
	return c, nil
}

// errUnsure is no failure. Only the comparison that looks several times can tell a suspect Neutron from a busy one.
var errUnsure = errors.New("a single look finds Neutron suspect")

// fail takes back the trust in Neutron, unless the fault is NB's, as in a failover.
func (w *Watcher) fail(ctx context.Context, err error) {
	if ctx.Err() != nil || errors.Is(err, errUnsure) || errors.Is(err, errNoRows) {
		w.isCheckWanted = true
		return
	}
	if w.result.Failure == "" {
		w.Log.Warnf("NB cannot be compared with Neutron: %v", err)
	}
	w.publish(ctx, w.result.WithFailure(err, time.Now()))
}

func (w *Watcher) hasAskedNeutron() bool { return !w.result.Time.IsZero() || w.result.Failure != "" }

// isTrusted reports whether Neutron has answered the last comparison, and was not suspect.
func (w *Watcher) isTrusted() bool {
	return !w.result.Time.IsZero() && w.result.Failure == "" && w.result.Suspicion == ""
}

func (w *Watcher) publish(ctx context.Context, result neutron.Result) {
	w.result = result
	w.setJudging(ctx, w.isTrusted())
	if err := statefile.WriteVolatile(w.journal.File(neutron.ResultFile), result); err != nil {
		w.Log.Warnf("keep the result of the comparison with Neutron: %v", err)
	}
}

func (w *Watcher) setJudging(ctx context.Context, isJudging bool) {
	if isJudging && w.stopJudging == nil {
		w.stopJudging, _ = statefile.Lock(ctx, w.journal.File(neutron.JudgingLock)) // a teardown then raises a warning
	} else if !isJudging && w.stopJudging != nil {
		w.stopJudging()
		w.stopJudging = nil
	}
}
