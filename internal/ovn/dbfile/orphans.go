package dbfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// maxOrphans is how many rows a survey names.
const maxOrphans = 400

// findOrphans finds the SB rows that northd would delete because NB lacks their rows.
func (s *Survey) findOrphans(nb, sb *ovsdb.Database) {
	networks, ports := map[string]bool{}, map[string]bool{}
	for _, table := range []string{"Logical_Switch", "Logical_Router"} {
		for id := range nb.Rows(table) {
			networks[id.String()] = true
		}
		for _, port := range nb.Rows(table + "_Port") {
			ports[port.Get("name").Text()] = true
		}
	}
	note := func(count *int, kind, name string) {
		if *count++; len(s.Orphans) < maxOrphans {
			s.Orphans = append(s.Orphans, fmt.Sprintf("%s %.64s", kind, name))
		}
	}
	for _, datapath := range sb.Rows("Datapath_Binding") {
		ids := datapath.Get("external_ids")
		if id := cmp.Or(ids.Get("logical-switch"), ids.Get("logical-router")); !networks[id] {
			note(&s.Copy.OrphanDatapaths, "datapath", cmp.Or(ids.Get("name"), id))
		}
	}
	for _, binding := range sb.Rows("Port_Binding") {
		if name := binding.Get("logical_port").Text(); !ports[name] && !ports[strings.TrimPrefix(name, "cr-")] {
			note(&s.Copy.OrphanBindings, "port", name)
		}
	}
	slices.Sort(s.Orphans)
}
