package pcs_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/placetest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

var remoteProgram = sync.OnceValues(func() (pcs.Agent, error) { return pcs.BuildRemote(scratch) })

// backups is a place outside a lab's nodes, and the operator's workstation.
type backups struct {
	t           *testing.T
	lab         *pcs.Lab
	server      *placetest.Server
	workstation string
	settings    string
}

// setUpBackups follows the manual.
func setUpBackups(t *testing.T, lab *pcs.Lab, kind place.Kind) *backups {
	testenv.Need(t, "age-keygen")
	prefix, address := lab.Host()
	workstation := testenv.Dir(t)
	server := placetest.Start(t, kind, placetest.Options{Host: address.String(), Prefix: prefix})
	b := &backups{t: t, lab: lab, workstation: workstation, server: server}
	commands, config := commandsUnder(t, "backups.md", "Set up backups"), b.server.Config
	require.Len(t, commands, 4)
	public := regexp.MustCompile(`age1\w+`).FindString(lab.Nodes[0].Run("sh", "-c", `cd "$0" && `+commands[0]+" 2>&1", b.workstation))
	b.settings = fmt.Sprintf("to = %v\nrecipient = %s\nkeep = 30d\ns3-endpoint = %s\ns3-ca-file = %s\n"+
		"s3-credentials-file = %s\nssh-key = %s\nssh-known-hosts = %s\n",
		config, public, config.Endpoint, config.CAFile, config.CredentialsFile, config.KeyFile, config.KnownHostsFile)
	b.configure()
	require.Equal(t, "systemctl enable --now ovndb-backup", commands[2])
	for _, node := range lab.Nodes {
		assert.Contains(t, node.Run("sh", "-c", commands[1]), "has every write")
		node.Spawn(b.service())
	}
	assert.Regexp(t, `(?s)^Cluster .*\nn1 .*\nn2 .*\nn3 `, lab.Nodes[0].Run("sh", "-c", commands[3]))
	return b
}

func (b *backups) configure() {
	for _, node := range b.lab.Nodes {
		node.WriteFile("/etc/ovndb-ocf/backup.conf", []byte(b.settings), 0o600)
		if b.server.Config.Kind != place.Dir {
			program, err := remoteProgram()
			require.NoError(b.t, err)
			node.Run("ln", "-s", string(program), "/usr/local/bin/")
		}
	}
}

func (b *backups) key() string { return filepath.Join(b.workstation, "key.txt") }

func (b *backups) verify(node *pcs.Node) {
	command := commandsUnder(b.t, "backups.md", "Verify a backup")[0]
	assert.Contains(b.t, node.Run("sh", "-c", `cd "$0" && `+command, b.workstation), "ok: it restores, and ovsdb-server serves the result")
}

// restoreOnNewControllers follows the manual too. Outside a bundle it leaves out the shipper, since the settings alone must do.
func (b *backups) restoreOnNewControllers() {
	t, lab := b.t, b.lab
	commands := commandsUnder(t, "recovering.md", "Every controller is gone")
	require.Equal(t, "systemctl enable --now ovndb-backup", commands[1])
	b.configure()
	if lab.Bundle != nil {
		for _, node := range lab.Nodes {
			assert.Contains(t, node.Run("sh", "-c", commands[0]), "creates no empty cluster")
			assert.FileExists(t, node.Path("/var/lib/openvswitch/ovn/ovndb-snapshots/backup.json"))
			node.Spawn(b.service())
		}
	}
	stopReading := lab.WatchForEmpty()
	lab.Deploy()
	b.awaitHeldBack()

	node := lab.Nodes[1]
	node.Run("cp", b.key(), "/run/key.txt")
	var output string
	for _, command := range commands[2:] {
		out, err := node.TryWith(strings.NewReader("yes\n"), "sh", "-c", command)
		require.NoError(t, err)
		t.Logf("%s$ %s\n%s", node, command, out)
		output += out
	}
	assert.Contains(t, output, "Restored.")
	if lab.Raft {
		lab.AwaitCluster(lab.Nodes...)
	} else {
		lab.AwaitMaster(node)
	}
	_, empty := stopReading()
	assert.Zero(t, empty, "reads of an empty database")
}

// awaitHeldBack waits until every node has had its chance to create a cluster, and advises the restore instead.
func (b *backups) awaitHeldBack() {
	lab := b.lab
	if !lab.Raft {
		lab.AwaitHeldBack("(empty)", lab.Nodes...)
	}
	advice := `(?m)^empty: .*the best copy is the backup at .*\n(On .*:\n)? +ovndb-ocf restore --from \S+ --identity /run/key.txt$`
	for _, node := range lab.Nodes {
		lab.Await("status to name the backup", func() error { return expect(advice)(node.Try("ovndb-ocf", "status")) })
	}
}

func (b *backups) service() string {
	unit := testenv.ReadFile(b.t, "../../packaging/ovndb-backup.service")
	return regexp.MustCompile(`ExecStart=/usr/bin/(.*)`).FindStringSubmatch(unit)[1]
}

type replacement struct {
	kind        place.Kind
	before      pcs.Options
	afterIsRaft bool
}

func TestEveryControllerIsGone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]replacement{
		"a directory, from a bundle to a bundle": {
			kind:   place.Dir,
			before: pcs.Options{Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}},
		},
		"S3, from the shell agent to Raft":     {kind: place.S3, before: pcs.Options{Agent: pcs.ShellAgent}, afterIsRaft: true},
		"SFTP, from Raft to active and backup": {kind: place.SFTP, before: pcs.Options{Raft: true}},
	} {
		t.Run(name, c.play)
	}
}

func (c replacement) play(t *testing.T) {
	lab := pcs.New(t, prepare(t, c.before))
	if lab.Deploy(); lab.Raft {
		lab.AwaitCluster(lab.Nodes...)
	} else {
		lab.AwaitMaster()
	}
	lab.AddPorts(200)
	lab.AwaitPorts(200)
	b := setUpBackups(t, lab, c.kind)
	writer := lab.StartWriter()
	writer.AwaitWrites()
	b.verify(lab.Nodes[2])
	assert.Contains(t, lab.Nodes[0].Run("sh", "-c", "ovndb-ocf status || true"), "Backup:   "+b.server.Config.String())
	before, err := lab.Nodes[0].Ports()
	require.NoError(t, err)
	time.Sleep(8 * time.Second)

	lab.Raft, lab.Agent = c.afterIsRaft, lab.Ours
	gone := time.Now()
	lab.ReplaceAll()
	writer.Stop()
	b.restoreOnNewControllers()

	lost := writer.Lost()
	if len(lost) > 0 {
		t.Logf("of %d writes, those of the last %v were lost", len(writer.Acks()), gone.Sub(lost[0].At).Round(time.Millisecond))
		assert.Less(t, gone.Sub(lost[0].At), 5*time.Second)
	}
	after, err := lab.Nodes[2].Ports()
	require.NoError(t, err)
	assert.Subset(t, after, before, "the ports by their UUIDs")
	ports := len(after)
	grow(lab, &ports)
	for _, node := range lab.Nodes {
		lab.Await("a healthy status", func() error { return expect(`(?m)^healthy`)(node.Try("ovndb-ocf", "status")) })
	}
	if lab.Bundle != nil {
		lab.Await("the service, which is older than the resource, to ship", func() error {
			verified := fmt.Sprintf(`(?s), %d ports.*\nok: `, ports)
			return expect(verified)(lab.Nodes[0].Try("ovndb-ocf", "backup", "verify", "--identity", b.key()))
		})
	}
}

func TestBackupHasEachPastMomentAcrossCompactionsAndAFailover(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]pcs.Options{"active and backup": {}, "Raft": {Raft: true}} {
		t.Run(name, func(t *testing.T) {
			lab := pcs.New(t, prepare(t, options))
			first := lab.Nodes[0]
			if lab.Deploy(); lab.Raft {
				lab.AwaitCluster(lab.Nodes...)
			} else {
				first = lab.AwaitMaster()
			}
			lab.AddPorts(100)
			b, live := setUpBackups(t, lab, place.Dir), lab.Nodes
			type moment struct {
				at    string
				ports map[string]string
			}
			var moments []moment
			for i := range 10 {
				lab.AddPorts(1 + rand.IntN(20))
				lab.Transact(pcs.NB, ovsdb.SetKey("Logical_Switch_Port", ovsdb.Where{}, "external_ids", "round", fmt.Sprint(i)))
				lab.AwaitEqualCopies(live...)
				time.Sleep(time.Second)
				ports, err := live[0].Ports()
				require.NoError(t, err)
				moments = append(moments, moment{time.Now().Format(time.RFC3339Nano), ports})
				time.Sleep(time.Duration(100+rand.IntN(500)) * time.Millisecond)
				if i%3 == 1 {
					for _, node := range live {
						node.Run("ovs-appctl", "-t", "/run/ovn/ovnnb_db.ctl", "ovsdb-server/compact")
					}
				} else if i == 5 {
					first.PowerOff()
					if live = lab.Others(first); lab.Raft {
						lab.AwaitClusterOf(3, live...)
					} else {
						lab.AwaitMaster(live...)
					}
				}
			}
			node := live[0]
			if !lab.Raft {
				node = lab.AwaitMaster(live...)
			}
			time.Sleep(5 * time.Second)
			for i, m := range moments {
				dir := filepath.Join(b.workstation, fmt.Sprint(i))
				node.Run("ovndb-ocf", "backup", "restore", "--identity", b.key(), "--at", m.at, "--output", dir)
				query := `["OVN_Northbound",{"op":"select","table":"Logical_Switch_Port",` +
					`"where":[["external_ids","includes",["map",[["round","` + fmt.Sprint(i) + `"]]]]],"columns":["_uuid"]}]`
				rows := node.Run("ovsdb-tool", "query", dir+"/ovnnb_db.db", query)
				found := regexp.MustCompile(`[0-9a-f-]{36}`).FindAllString(rows, -1)
				assert.ElementsMatch(t, slices.Collect(maps.Keys(m.ports)), found, "moment %d", i)
				inspected := node.Run("ovndb-ocf", "inspect", dir+"/ovnnb_db.db", "--json")
				assert.Contains(t, inspected, fmt.Sprintf(`"Logical_Switch_Port": %d,`, len(m.ports)))
			}

			t.Log("the running cluster goes back to one of them")
			restored := node.Run("ovndb-ocf", "backup", "restore", "--identity", b.key(), "--at", moments[2].at, "--yes")
			assert.Contains(t, restored, "Restored.")
			lab.AwaitPorts(len(moments[2].ports), live...)
			after, err := live[1].Ports()
			require.NoError(t, err)
			assert.Equal(t, moments[2].ports, after)
		})
	}
}
