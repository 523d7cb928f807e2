package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/neutrontest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/sqldb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func init() {
	openNeutron = func(setting neutron.Setting) (neutronDatabase, error) { return sqldb.Open(setting) }
}

// besideNeutron is a master with a Neutron's database. It is not connected, so nothing mends it.
type besideNeutron struct {
	*loner
	cloud *neutrontest.Cloud
}

func masterBesideNeutron(t *testing.T) besideNeutron {
	l := watchedMaster(t, 1)
	l.showAsPromoted()
	l.env[neutron.SettingVariable] = l.path("neutron.json")
	return besideNeutron{l, neutrontest.NewCloud(neutrontest.Start(t), l.write)}
}

func (n besideNeutron) check(args ...string) result {
	return n.call(append([]string{"neutron", "check", "--config-file", n.cloud.ConfigFile}, args...)...)
}

var printedCommand = regexp.MustCompile(`(?m)^    (.*)$`)

// cure runs the commands of a check as they are printed, and expects that to end every difference.
func (n besideNeutron) cure(check result) {
	n.t.Helper()
	require.Equal(n.t, 1, check.code, check.stdout+check.stderr)
	for _, line := range printedCommand.FindAllStringSubmatch(check.stdout, -1) {
		words := strings.Fields(line[1])
		if words[0] == "ovndb-ocf" {
			got := n.call(append(words[1:], "--yes")...)
			require.Zero(n.t, got.code, got.stdout+got.stderr)
		} else {
			testenv.Run(n.t, "env", "OVN_NB_DB=unix:"+n.path("ovnnb_db.sock"), "sh", "-c", line[1])
		}
	}
	after := n.check()
	require.Zero(n.t, after.code, check.stdout+after.stdout+after.stderr)
}

func TestNeutronConnectRemembersTheFileAndNeverThePassword(t *testing.T) {
	t.Parallel()
	n := masterBesideNeutron(t)
	n.cloud.AddTenant()
	var outputs string
	expect := func(code int, pattern string, args ...string) {
		t.Helper()
		got := n.call(args...)
		outputs += got.stdout + got.stderr
		assert.Equal(t, code, got.code, args)
		assert.Regexp(t, pattern, got.stdout+got.stderr, args)
	}
	connect := []string{"neutron", "connect", "--config-file", n.cloud.ConfigFile}
	wrong := strings.Replace(testenv.ReadFile(t, n.cloud.ConfigFile), "@", "2@", 1)

	expect(2, `not connected to Neutron; run: ovndb-ocf neutron connect`, "neutron", "check")
	expect(1, `(?s)1 networks, 1 routers and 2 ports.*unattended.*--no-mend.*nothing was changed`, connect...)
	expect(1, `Access denied`, append(connect, "--yes", "--config-file", testenv.WriteFile(t, n.path("wrong.conf"), wrong))...)
	assert.NoFileExists(t, n.path("neutron.json"))
	expect(0, `(?s)leave undoing it to you.*every other controller`, append(connect, "--yes", "--no-mend")...)
	stored := fmt.Sprintf(`{"v":1,"config_files":[%q],"mends":false}`, n.cloud.ConfigFile)
	assert.JSONEq(t, stored, testenv.ReadFile(t, n.path("neutron.json")))
	expect(0, `^ok: .* 9 rows`, "neutron", "check")
	n.cloud.Kill()
	expect(2, `read Neutron's database neutron at \S+, as reader: .*refused`, "neutron", "check")
	expect(0, ``, "support", "--output", n.path("support.tar.gz"))
	outputs += n.call("metrics").stdout + testenv.Run(t, "tar", "-xOf", n.path("support.tar.gz")) + n.log()
	assert.Contains(t, outputs, `"config_files"`)
	assert.NotContains(t, outputs, neutrontest.Password)

	expect(0, `Disconnected`, "neutron", "disconnect")
	expect(0, `not connected`, "neutron", "disconnect")
	expect(2, `not connected`, "neutron", "check")
}

func TestNeutronCheckNamesTheUndoForRowsDeletedByHand(t *testing.T) {
	t.Parallel()
	n := masterBesideNeutron(t)
	one, other, leaving := n.cloud.AddTenant(), n.cloud.AddTenant(), n.cloud.AddTenant()
	before := journaltest.Moment().Format(time.RFC3339Nano)
	n.cloud.DeleteInNB(one.FloatingIP)
	n.cloud.DeleteTenant(leaving)
	n.cloud.DeleteInNB(other.Router)
	n.cloud.DeleteInNB(other.Network)
	n.cloud.DeleteInNB(one.Rule)
	n.cloud.AddPort(one.Network, one.Group)

	got := n.check()

	assert.Contains(t, got.stdout, "8 missing, 0 surplus, 0 behind, 0 ahead")
	instance := neutrontest.InstanceOf(other.Port)
	assert.Contains(t, got.stdout, fmt.Sprintf("missing: router %s; project demo; instances %s\n", other.Router, instance))
	assert.Equal(t, 4, strings.Count(got.stdout, "--only"), got.stdout)
	n.cure(got)

	var past neutronResult
	got = n.check("--json", "--at", before)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &past), got.stderr)
	assert.Len(t, past.Differences, 1+9, "the later port, and the tenant that left")
	assert.Empty(t, past.Cures)
	assert.Zero(t, n.check(n.path("ovnnb_db.db")).code)
	require.Zero(t, n.call("snapshot", "take").code)
	assert.Zero(t, n.check("latest").code)
	require.NoError(t, os.Mkdir(n.path("place"), 0o700))
	require.Zero(t, n.call("backup", "run", "--once", "--to", n.path("place")).code)
	got = n.check("--from", n.path("place"))
	assert.Zero(t, got.code, got.stdout+got.stderr)
	assert.Equal(t, 2, n.check(n.path("ovnsb_db.db")).code)
}

func TestNeutronCheckNamesTheLossOfAWipe(t *testing.T) {
	t.Parallel()
	n := masterBesideNeutron(t)
	for range 12 {
		n.cloud.AddTenant()
	}
	for _, table := range []string{"Port_Group", "DHCP_Options", "Logical_Switch", "Logical_Router"} {
		n.write(ovsdb.Delete(table, ovsdb.Where{}))
	}
	n.await(`open .*Logical_Router`, "losses")

	got := n.check()

	assert.Regexp(t, `(?s)108 missing.*and 88 more.*\n    ovndb-ocf undo \w{8}\n$`, got.stdout)
	n.cure(got)
}

func TestNeutronCheckFindsTheStateThatMatchesARestoredNeutron(t *testing.T) {
	t.Parallel()
	n := masterBesideNeutron(t)
	kept, deleted := n.cloud.AddTenant(), n.cloud.AddTenant()
	n.cloud.Update(kept.Port)
	restoreNeutron := n.cloud.Backup()
	journaltest.Moment()
	n.cloud.Update(kept.Port)
	n.control("nb", "ovsdb-server/compact")
	n.cloud.DeleteTenant(deleted)
	n.cloud.AddTenant()
	restoreNeutron()

	got := n.check()

	assert.Regexp(t, `(?s)9 missing, 9 surplus, 0 behind, 1 ahead.*looks restored.*just what Neutron has.*restore --at \S+\n$`, got.stdout)
	n.cure(got)

	n.cloud.Blank()
	assert.Regexp(t, `(?s)looks blank.*Leave NB alone.*database.\n$`, n.check().stdout)
}

func TestNeutronCheckCuresARestoredNB(t *testing.T) {
	t.Parallel()
	n := masterBesideNeutron(t)
	tenant := n.cloud.AddTenant()
	before := journaltest.Moment().Format(time.RFC3339Nano)
	n.cloud.Delete(tenant.FloatingIP)
	n.cloud.Delete(tenant.Rule)
	n.cloud.Delete(tenant.Interface)
	require.Zero(t, n.call("restore", "--at", before, "--yes").code)

	got := n.check()

	assert.Regexp(t, `(?s)0 missing, 4 surplus.*    ovn-nbctl `, got.stdout)
	n.cure(got)

	before = journaltest.Moment().Format(time.RFC3339Nano)
	n.cloud.AddPort(tenant.Network, tenant.Group)
	n.cloud.Update(tenant.Port)
	journaltest.Moment()
	require.Zero(t, n.call("restore", "--at", before, "--yes").code)
	got = n.check()
	assert.Regexp(t, `(?s)1 missing, 0 surplus, 1 behind.*revision 1 in NB and 2 in Neutron.*restore --at `, got.stdout)
	n.cure(got)
}
