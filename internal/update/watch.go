package update

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// errAllRefused ends a wait early: no amount of time changes a refusal.
var errAllRefused = errors.New("the guard refuses every copy")

// watch shows the replicas as they change, until there is a master.
func (u Update) watch(ctx context.Context, mayGiveUp bool) (view pacemaker.View, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, u.Patience, fmt.Errorf("no master came back in %v", u.Patience))
	defer cancel()
	for shown := ""; ; {
		if now, err := u.Cluster.View(ctx); err == nil {
			view = u.Cluster.WithReports(ctx, now)
		}
		if progress := describe(view); progress != shown {
			shown = progress
			u.Say("  %s", progress)
		}
		if view.Master() != "" {
			return view, nil
		}
		if mayGiveUp && isEveryCopyRefused(view) {
			return view, errAllRefused
		}
		if err := process.Sleep(ctx, pollInterval); err != nil {
			return view, err
		}
	}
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
