package update

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

func TestStoragePassesOnlyForTheVeryFileThatIsLive(t *testing.T) {
	const live, dbDir = "1:2", "/etc/ovn"
	for name, c := range map[string]struct {
		agent string
		files map[string]string
		want  Status
	}{
		"in place":                    {"1", map[string]string{dbDir: live}, Passed},
		"not mapped":                  {"1", nil, Failed},
		"mapped, but empty":           {"1", map[string]string{dbDir: ""}, Failed},
		"an old copy":                 {"1", map[string]string{dbDir: "1:9", "/etc/openvswitch": live}, Failed},
		"moved":                       {"1", map[string]string{"/etc/openvswitch": live}, Warning},
		"moved, with the shell agent": {"", map[string]string{"/etc/openvswitch": live}, Failed},
	} {
		_, mapped := c.files[dbDir]
		check := Findings{AgentVersion: c.agent, DBDir: dbDir, Mapped: mapped, NBFiles: c.files}.checkStorage(live, container.Container{})

		assert.Equal(t, c.want, check.Status, name)
		assert.Equal(t, c.want != Passed, check.Mend != "", name)
	}
}

func TestEachFollowerIsJudged(t *testing.T) {
	following := guard.Report{Follows: "a", Link: netip.MustParseAddrPort("192.0.2.2:1")}
	view := pacemaker.View{
		Hosts: map[guard.Node]pacemaker.Host{
			"a": {MayRun: true, Role: pacemaker.Promoted}, "b": {MayRun: true, Role: pacemaker.Unpromoted},
			"c": {MayRun: true, Role: pacemaker.Unpromoted, Status: "waiting: syncing from a"},
			"d": {MayRun: true, Role: pacemaker.Unpromoted}, "e": {MayRun: true, Role: pacemaker.Stopped}, "f": {},
		},
		Reports: map[guard.Node]guard.Report{"b": following, "c": following},
	}
	var statuses []Status

	for _, check := range (Host{Node: "a"}).checkFollowers(t.Context(), view, guard.Copy{}) {
		statuses = append(statuses, check.Status)
	}

	assert.Equal(t, []Status{Passed, Failed, Unchecked, Failed}, statuses)
}
