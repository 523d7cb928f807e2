package mend

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/undo"
)

// report logs what a mend has done.
func (w *Watcher) report(plan *undo.Undo, outcome undo.Outcome, clients []string) {
	text := fmt.Sprintf("%s is undone, since Neutron still has its rows: %d rows came back, and %d others were written",
		plan.What(), plan.Rows, len(plan.Changes)-plan.Rows)
	projects := projectsOf(plan)
	if len(projects) > 0 {
		text += ", for " + listOf("project", projects)
	}
	if left := len(plan.Neutron.LeftOut); left > 0 {
		text += fmt.Sprintf("; %d that Neutron has deleted since stay out", left)
	}
	if len(plan.Conflicts) > 0 {
		text += fmt.Sprintf("; %d cannot come back", len(plan.Conflicts))
	}
	if outcome.Released {
		text += "; the brake is released"
	}
	switch {
	case plan.LostWrites != nil:
		text += "; a failover had lost them"
	case len(clients) > 0:
		text += "; they were taken by " + listOf("client", clients)
	default:
		text += "; this node's log does not name the client that took them, and Neutron's sync tool gives no name"
	}
	evidence := struct {
		Tables    []undo.Table `json:"tables"`
		Projects  []string     `json:"projects"`
		Clients   []string     `json:"clients"`
		Snapshot  string       `json:"snapshot,omitzero"`
		LeftOut   []undo.Row   `json:"left_out"`
		Conflicts []undo.Row   `json:"conflicts"`
	}{plan.Tables, projects, clients, outcome.Saved.ID, plan.Neutron.LeftOut, plan.Conflicts}
	w.Log.Record(events.Mend, evidence, "%s", text)
}

func projectsOf(plan *undo.Undo) []string {
	projects := maps.Clone(plan.Neutron.Projects)
	delete(projects, "")
	return slices.Sorted(maps.Keys(projects))
}

// clients lists the comments of the open losses' transactions. ovn-nbctl's has its command line.
func (w *Watcher) clients() (clients []string) {
	for _, t := range w.takings {
		if client := fmt.Sprintf("%.100q", t.client); t.isOpen() && t.client != "" && !slices.Contains(clients, client) {
			clients = append(clients, client)
		}
	}
	return clients
}

func listOf(kind string, names []string) string {
	const shown = 3
	switch {
	case len(names) == 1:
		return fmt.Sprintf("the %s %s", kind, names[0])
	case len(names) > shown:
		return fmt.Sprintf("the %ss %s and %d more", kind, strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return fmt.Sprintf("the %ss %s", kind, strings.Join(names, ", "))
}
