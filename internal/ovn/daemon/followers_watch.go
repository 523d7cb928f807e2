package daemon

import (
	"context"
	"maps"
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

const (
	// A plain remote probes a peer after 5 s of silence, and drops it 5 s after that. From overdue on, it owes an answer.
	overdue = 6 * time.Second
	// answerTime is how long a follower gets to answer a probe that a busy master has sent late.
	answerTime = 500 * time.Millisecond
	// recheckInterval is the pause while a follower owes an answer, and after a failure.
	recheckInterval = time.Second
)

// WatchConnections looks after the followers' listener while this node is the master, until the context ends.
// It follows clients' changes to the Connection rows, and keeps a follower that is busy from being dropped.
func (s *Servers) WatchConnections(ctx context.Context) {
	_ = ovn.OnBoth(func(db ovn.DB) error {
		server, changes := s.server(db), filewatch.New()
		defer changes.Close()
		watcher := listenerWatcher{server, busyPeers{owner: server.Server, silences: process.Silences}}
		for ctx.Err() == nil {
			changes.OnReplace(server.listenerFile())
			if server.storedListener().Address.IsValid() {
				_ = watcher.run(ctx) // monitor reports a server that fails, and mends the listener too
				_ = process.Sleep(ctx, recheckInterval)
			} else {
				_ = changes.Wait(ctx, time.Minute)
			}
		}
		return nil
	})
}

type listenerWatcher struct {
	server
	followers busyPeers
}

// busyPeers finds the peers of a plain remote that owe an answer to its probe.
type busyPeers struct {
	owner    Server
	silences func(listener netip.AddrPort) (map[netip.AddrPort]time.Duration, error)
	// busy has those for whose sake a row is there. Its probe lets the others fall silent too.
	busy map[netip.AddrPort]time.Duration
}

// run returns when the server has gone, or is the master no longer.
func (w *listenerWatcher) run(ctx context.Context) error {
	rowsChanged := make(chan struct{}, 1)
	ctx, stop, err := w.monitorConnections(ctx, listenerColumns(w.DB), func(context.Context, map[string]ovsdb.RowUpdate) {
		select {
		case rowsChanged <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	defer stop()
	applied, isPlain, pause := rowAsItIs, true, recheckInterval
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-rowsChanged:
			applied = rowAsItIs
		case <-time.After(pause):
		}
		listener := w.storedListener()
		if !listener.Address.IsValid() {
			return nil
		}
		policy := withoutRow
		pause = time.Minute
		// A listener that is not plain has a row's probe anyway.
		if isPlain && !listener.Reopens {
			policy, pause = w.followers.look(ctx, netip.AddrPortFrom(listener.Address, w.Port), applied)
		}
		// The look takes a moment, in which the agent may have left.
		if policy == applied || listener != w.storedListener() {
			continue
		}
		plan, err := w.mendListener(ctx, listener, policy)
		if err != nil {
			return err
		}
		applied, isPlain, pause = policy, plan.isPlain(), recheckInterval
	}
}

// look says whether a peer needs the row, and when one next could.
func (b *busyPeers) look(ctx context.Context, listener netip.AddrPort, applied rowPolicy) (rowPolicy, time.Duration) {
	silences, err := b.silences(listener)
	if err != nil {
		return withRow, time.Minute
	}
	if b.keepBusy(silences) {
		return withRow, recheckInterval
	}
	// Silence says nothing until the plain remote's probe applies again.
	if applied != withoutRow {
		return withoutRow, recheckInterval
	}
	var longest time.Duration
	for _, silence := range silences {
		longest = max(longest, silence)
	}
	if longest < overdue {
		return withoutRow, overdue - longest
	}
	// A server that answers has sent its probes.
	_, _ = b.owner.Control(ctx, "version")
	_ = process.Sleep(ctx, answerTime)
	b.busy = silences
	silences, _ = b.silences(listener) // the next look sees a failure
	if b.keepBusy(silences) {
		return withRow, recheckInterval
	}
	return withoutRow, recheckInterval
}

// keepBusy forgets the peers that have answered or gone, and reports whether any is left.
func (b *busyPeers) keepBusy(silences map[netip.AddrPort]time.Duration) bool {
	maps.DeleteFunc(b.busy, func(peer netip.AddrPort, _ time.Duration) bool { return silences[peer] < overdue })
	return len(b.busy) > 0
}
