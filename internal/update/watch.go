package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

// errAllRefused ends a wait early: no amount of time changes a refusal.
var errAllRefused = errors.New("the guard refuses every copy")

// state is the cluster at one moment, with its reports.
type state struct {
	pacemaker.View
	cib *pacemaker.CIB
}

func (h Host) look(ctx context.Context) (state, error) {
	cib, err := h.Pacemaker.CIB(ctx)
	if err != nil {
		return state{}, err
	}
	return state{h.Pacemaker.WithReports(ctx, cib.View(h.Pacemaker.Resource)), cib}, nil
}

// await shows the replicas as they change, until a condition holds or fails. Fault says what it means if time runs out.
func (u Update) await(ctx context.Context, fault string, holds func(state) (bool, error)) (last state, err error) {
	defer progress.Begin(ctx, "waiting for Pacemaker").End()
	ctx, cancel := context.WithTimeoutCause(ctx, u.Patience, fmt.Errorf("%s in %v", fault, u.Patience))
	defer cancel()
	for shown := ""; ; {
		if now, err := u.look(ctx); err == nil && ctx.Err() == nil {
			last = now
			if done, err := holds(now); done || err != nil {
				return now, err
			}
			if progress := describe(now.View); progress != shown {
				shown = progress
				u.Say("  %s", progress)
			}
		}
		if err := process.Sleep(ctx, pollInterval); err != nil {
			return last, err
		}
	}
}

// watch waits until there is a master.
func (u Update) watch(ctx context.Context, mayGiveUp bool) (pacemaker.View, error) {
	now, err := u.await(ctx, "no master came back", func(now state) (bool, error) {
		if now.Master() == "" && mayGiveUp && isEveryCopyRefused(now.View) {
			return false, errAllRefused
		}
		return now.Master() != "", nil
	})
	return now.View, err
}

// awaitFollowers waits until each node that had a replica before is the master or follows it.
func (u Update) awaitFollowers(ctx context.Context, before pacemaker.View) error {
	var behind []guard.Node
	now, err := u.await(ctx, "they did not catch up", func(now state) (bool, error) {
		behind = slices.DeleteFunc(now.Nodes(), func(node guard.Node) bool {
			return !before.Hosts[node].IsHealthy() || isInService(now.View, node)
		})
		// With more hosts than replicas, one may have come back elsewhere.
		serving := slices.DeleteFunc(now.Nodes(), func(node guard.Node) bool { return !isInService(now.View, node) })
		return len(serving) >= before.Healthy(), nil
	})
	if err != nil {
		return fmt.Errorf("the data is served, but not followed by %v: %w; see: ovndb-ocf status", behind, err)
	}
	if now.Healthy() > 1 {
		u.Say("Every other replica follows %s.", now.Master())
	}
	return nil
}

// isInService reports whether a node is the master, or follows it and could take over.
// Of one under the shell agent, the cluster knows only that it runs.
func isInService(view pacemaker.View, node guard.Node) bool {
	host, report, master := view.Hosts[node], view.Reports[node], view.Master()
	if master == "" || host.Role != pacemaker.Unpromoted {
		return node == master
	}
	if view.IsUnguarded(node) {
		return true
	}
	follows := report.Follows == master && report.Synced && report.Link.IsValid()
	return follows && (host.Status == "" || !report.HoldsData())
}

func describe(view pacemaker.View) string {
	var parts []string
	for _, node := range view.Nodes() {
		if host := view.Hosts[node]; host.MayRun {
			status, _, _ := strings.Cut(host.Status, "; see:")
			if host.Role == pacemaker.Stopped || status == "" {
				status = string(host.Role)
			}
			parts = append(parts, fmt.Sprintf("%s: %s", node, status))
		}
	}
	return strings.Join(parts, " | ")
}

func isEveryCopyRefused(view pacemaker.View) bool {
	for node := range view.Reports {
		if view.Hosts[node].Role != pacemaker.Unpromoted {
			return false
		}
	}
	return view.Election().RefusesAll()
}
