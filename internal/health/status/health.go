package status

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// health names what would keep a node from taking writes, or from coming back with its data.
func (e Evidence) health(rows []Row) (problems []Problem) {
	df := "df -h"
	if e.NBFile != "" && !strings.HasPrefix(e.NBFile, "/proc/") {
		df += " " + Word(filepath.Dir(e.NBFile))
	}
	for _, row := range rows {
		level := Warning
		if row.Node == e.View.Master() {
			level = Critical
		}
		switch row.Disk.State {
		case guard.DiskFull:
			problems = append(problems, problem(level, DiskFull, df,
				"disk full on %s, so its databases take no writes; free some space there", row.Node).on(row.Node))
		case guard.DiskLow:
			problems = append(problems, problem(Warning, DiskLow, df,
				"the disk on %s is nearly full (%d MB free); free some space there", row.Node, row.Disk.Free>>20).on(row.Node))
		}
		// With no master, the guard's refusal says this.
		if fault := e.fileFault(row.Node); fault != "" && e.View.Master() != "" {
			problems = append(problems, problem(level, guard.Damaged, "ovndb-ocf events",
				"on %s, %s; do not restart it, since this agent's monitor writes the file again from the server's memory",
				row.Node, fault).on(row.Node))
		}
	}
	return append(problems, e.unmonitored(rows)...)
}

func (e Evidence) fileFault(node guard.Node) string {
	if node != e.Node || e.Own == nil {
		return e.View.Reports[node].FileFault
	} else if e.Own.Missing != "" && e.View.Hosts[node].IsHealthy() {
		return e.Own.Missing + " does not exist"
	}
	return cmp.Or(e.Own.Damage, e.View.Reports[node].FileFault)
}

// isMonitored is false for a node of which nobody would notice that it had failed.
func (e Evidence) isMonitored(node guard.Node) bool {
	return !e.View.Hosts[node].Unmanaged && !e.View.Reports[node].IsOutdated(e.Now)
}

func (e Evidence) unmonitored(rows []Row) (problems []Problem) {
	var unmanaged []string
	var resume string
	for _, row := range rows {
		switch host := e.View.Hosts[row.Node]; {
		case e.Fault != nil:
		case host.Unmanaged:
			unmanaged, resume = append(unmanaged, string(row.Node)), "pcs"
			for _, word := range host.Resume {
				resume += " " + Word(word)
			}
		case !e.isMonitored(row.Node):
			problems = append(problems, problem(Warning, Unmonitored, "pcs resource config "+Word(e.Resource),
				"%s has not reported since %s, so nothing is monitored there; each role needs an enabled monitor",
				row.Node, e.View.Reports[row.Node].Time.Local().Format(time.RFC3339)))
		}
	}
	if len(unmanaged) > 0 {
		problems = append(problems, problem(Warning, Unmonitored, resume,
			"nothing is monitored or failed over on %s, because of maintenance; a follower may have stopped unnoticed",
			strings.Join(unmanaged, ", ")))
	}
	return problems
}
