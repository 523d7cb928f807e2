package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// monitorLater runs the master's monitor as if its last one had been a minute ago.
func (l *loner) monitorLater() {
	l.t.Helper()
	memory, err := statefile.Read[agent.Memory](l.path("ovndb-ocf.memory"))
	require.NoError(l.t, err)
	memory.Leading.Since, memory.ScrubbedAt = time.Now().Add(-time.Minute), time.Now().Add(-time.Minute)
	require.NoError(l.t, statefile.WriteVolatile(l.path("ovndb-ocf.memory"), memory))
	require.Equal(l.t, 8, l.monitor("Master").code)
}

func (l *loner) write(operations ...ovsdb.Operation) {
	l.t.Helper()
	_, err := l.transact("nb", operations...)
	require.NoError(l.t, err)
}

// addGroups gives NB port groups with an ACL each.
func (l *loner) addGroups(count int) {
	var operations []ovsdb.Operation
	for i := range count {
		acl := fmt.Sprint("acl", i)
		operations = append(operations,
			ovsdb.Insert("ACL", acl, ovsdb.Columns{"direction": "to-lport", "priority": 1002, "match": "ip4", "action": "allow"}),
			ovsdb.Insert("Port_Group", "g"+acl, ovsdb.Columns{"name": fmt.Sprint("pg", i), "acls": ovsdb.Named(acl)}))
	}
	l.write(operations...)
}

// scribble overwrites the middle of a file's last 4 kB in place, as a bad disk or a stray dd does.
func scribble(t *testing.T, path string) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer f.Close()
	_, err = f.WriteAt([]byte(rand.Text()), int64(len(testenv.ReadFile(t, path))-2048))
	require.NoError(t, err)
}

func TestFileThatIsSpoiledUnderTheMasterIsKeptAndWrittenAgain(t *testing.T) {
	for name, spoil := range map[string]func(t *testing.T, path string){
		"random bytes": scribble,
		"cut short":    func(t *testing.T, path string) { require.NoError(t, os.Truncate(path, 2000)) },
		"replaced": func(t *testing.T, path string) {
			older, _ := testenv.Cloud(t, filepath.Join(filepath.Dir(path), "older"), 1, 3)
			require.NoError(t, os.Rename(older, path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoner(t)
			nb, _ := testenv.Cloud(t, l.dir, 1, 100)
			l.must("start", "promote")
			l.monitorLater()
			spoil(t, nb)
			spoiled := testenv.ReadFile(t, nb)

			l.monitorLater()

			assert.Regexp(t, `(?s)damage +none.* 100 Logical_Switch_Port`, call("inspect", nb).stdout)
			kept, _ := filepath.Glob(nb + ".damaged-*")
			require.Len(t, kept, 1)
			assert.Equal(t, spoiled, testenv.ReadFile(t, kept[0]))
			assert.FileExists(t, l.path("."+filepath.Base(kept[0])+".mended"), "so that the retention may delete it")
			assert.Regexp(t, `damage +the file of NB is damaged: .*kept it as `, l.call("events").stdout)
		})
	}
}

func TestStopSavesWhatOnlyTheServersMemoryStillHas(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 100)
	l.must("start", "promote")
	scribble(t, nb)

	l.must("demote", "stop", "start", "promote")

	assert.Len(t, l.rows("nb", "Logical_Switch_Port", "name"), 100)
	assert.Contains(t, l.log(), "it has the seal")
}

func TestSnapshotOfADamagedFileIsNoSuccess(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 100)
	scribble(t, nb)

	taken, verified := l.call("snapshot", "take"), l.call("snapshot", "verify")

	assert.Equal(t, 1, taken.code)
	assert.Contains(t, taken.stderr, "only as evidence: NB is damaged")
	assert.Equal(t, 1, verified.code)
	assert.Contains(t, verified.stdout, "would not restore")
}

func TestNothingThatAClientWritesStopsPromotion(t *testing.T) {
	stamp := func(text string) func(*loner) {
		return func(l *loner) {
			l.write(ovsdb.SetKey("NB_Global", ovsdb.Where{}, "external_ids", "ovndb-ocf:stamp", text))
		}
	}
	for name, meddle := range map[string]func(*loner){
		"the last sequence number": stamp("1.2147483647"), "the last term": stamp("2147483647.1"), "both": stamp("2147483647.2147483647"),
		"a listener on SB's port": func(l *loner) {
			l.write(ovsdb.Insert("Connection", "c", ovsdb.Columns{"target": "ptcp:" + l.env["OCF_RESKEY_sb_master_port"] + ":127.0.0.1"}),
				ovsdb.AddRef("NB_Global", ovsdb.Where{}, "connections", ovsdb.Named("c")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoner(t)
			testenv.Cloud(t, l.dir, 1, 10)
			l.must("start", "promote")
			meddle(l)

			l.must("demote", "promote", "demote", "stop", "start", "promote")

			witness, err := guard.ParseWitness(l.properties["ovndb-witness"])
			require.NoError(t, err)
			assert.Less(t, witness.Term, guard.Term(10))
			assert.Equal(t, 2, strings.Count(l.log(), "it has the seal"))
			assert.Len(t, l.rows("sb", "Port_Binding", "logical_port"), 10)
		})
	}
}

func TestRestoreSavesRowsThatOnlySBHas(t *testing.T) {
	for name, switches := range map[string]int{"beside networks": 10, "and nothing else": 0} {
		t.Run(name, func(t *testing.T) {
			l := newLoner(t)
			_, sb := testenv.Cloud(t, l.dir, 1, switches)
			taken := l.takeSnapshot()
			testenv.Run(t, "ovsdb-tool", "transact", sb, `["OVN_Southbound",`+
				`{"op":"insert","table":"Encap","uuid-name":"e","row":{"type":"geneve"}},
				{"op":"insert","table":"Chassis","row":{"name":"compute-7","encaps":["named-uuid","e"]}}]`)

			assert.Regexp(t, `SB +Chassis +0 +0 +1\n`, l.call("snapshot", "restore", taken.ID, "--yes").stdout)

			assert.Contains(t, l.call("diff", "latest", sb).stdout, "- Chassis compute-7")
		})
	}
}

func TestHealSaysWhyAndWhatIsLost(t *testing.T) {
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 100)
	l.takeSnapshot()
	nb, _ := testenv.Cloud(t, l.dir, 1, 102)
	scribble(t, nb)

	l.must("start")

	events := l.call("events").stdout
	assert.Regexp(t, `damage +at the start, NB is damaged`, events)
	assert.Regexp(t, `heal +healed .* because NB is damaged.* port p101, port p102\); .*neutron-ovn-db-sync-util`, events)
}

func TestStepThatGotTheLockRunsEvenIfItsTimeIsUp(t *testing.T) {
	l := newLoner(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r := node.NewReplica(node.System{Stderr: io.Discard, Env: func(name string) string { return l.env[name] }})

	assert.ErrorIs(t, r.Exclusively(ctx, func() error { return io.ErrNoProgress }), io.ErrNoProgress)
}

func TestEveryReportCountsTheServices(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 10)
	l.must("start", "promote")
	l.showAsPromoted()
	l.addGroups(4)
	for range 3 {
		l.write(ovsdb.Insert("DHCP_Options", "d", ovsdb.Columns{"cidr": "192.0.2.0/24"}))
	}
	for range 2 {
		l.write(ovsdb.Insert("Load_Balancer", "b", ovsdb.Columns{"name": "lb"}))
	}
	l.write(ovsdb.Insert("NAT", "n", ovsdb.Columns{"type": "snat"}),
		ovsdb.Insert("Logical_Router", "r", ovsdb.Columns{"nat": ovsdb.Named("n")}))
	const services = "4 ACLs, 4 port groups, 3 DHCP options, 1 NAT rules, 2 load balancers"

	assert.Contains(t, l.call("status", "--resource", "db").stdout, services, "status")
	assert.Contains(t, l.call("snapshot", "restore", l.takeSnapshot().ID, "--dry-run").stdout, services, "a restore's plan")
	metrics := l.call("metrics").stdout
	for kind, rows := range map[string]int{"acls": 4, "port_groups": 4, "dhcp_options": 3, "nat": 1, "load_balancers": 2} {
		assert.Contains(t, metrics, fmt.Sprintf("\novndb_rows{kind=%q} %d\n", kind, rows))
	}
	l.write(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	assert.Regexp(t, "from 10 switches, [^\n]*"+services+" to 0 switches", l.call("history", nb).stdout, "history")
}

func TestMetricsGiveEachFilesSizeAndDamageAndTheFreeDisk(t *testing.T) {
	l := newLoner(t)
	nb, sb := testenv.Cloud(t, l.dir, 1, 100)
	scribble(t, nb)

	metrics := l.call("metrics").stdout

	assert.Contains(t, metrics, fmt.Sprintf("\novndb_file_size_bytes{db=\"sb\"} %d\n", len(testenv.ReadFile(t, sb))))
	assert.Contains(t, metrics, "\novndb_file_damaged{db=\"nb\"} 1\novndb_file_damaged{db=\"sb\"} 0\n")
	assert.Regexp(t, `\novndb_disk_free_bytes [1-9]`, metrics)
}
