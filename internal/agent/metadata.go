package agent

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
)

// MetaData describes the agent. The timeouts are hints that pcs copies into a
// new resource; every action fits whichever it is given.
func MetaData(version string) ocf.MetaData[Config] {
	return ocf.MetaData[Config]{
		Name: "ovndb-servers", Version: version,
		Summary: "OVN's databases, active/backup, with a guard on promotion",
		Details: "Runs OVN's Northbound and Southbound databases as a promotable clone with notify=true, " +
			"and refuses to promote a copy that is empty, foreign, stale or damaged.",
		Parameters: Parameters,
		Actions: []ocf.Action{
			{Name: "start", Timeout: "200s"},
			{Name: "stop", Timeout: "60s"},
			{Name: "promote", Timeout: "50s"},
			{Name: "demote", Timeout: "50s"},
			{Name: "notify", Timeout: "20s"},
			{Name: "monitor", Timeout: "20s", Interval: "10s", Depth: "0", Role: "Master"},
			{Name: "monitor", Timeout: "20s", Interval: "30s", Depth: "0", Role: "Slave"},
			{Name: "validate-all", Timeout: "20s"},
			{Name: "meta-data", Timeout: "5s"},
		},
	}
}
