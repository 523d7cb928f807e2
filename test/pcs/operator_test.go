package pcs_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func sectionOf(t testing.TB, page, heading string) string {
	_, section, _ := strings.Cut(testenv.ReadFile(t, "../../docs/"+page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	return section
}

// commandsUnder returns the commands of one section of the manual.
func commandsUnder(t testing.TB, page, heading string) (commands []string) {
	section := sectionOf(t, page, heading)
	for _, match := range regexp.MustCompile(`(?m)^ +\$ (.*)$`).FindAllStringSubmatch(section, -1) {
		commands = append(commands, match[1])
	}
	require.NotEmpty(t, commands)
	return commands
}

func TestRunbookUndoesTheShellAgentsWipe(t *testing.T) {
	lab, master := cloud(t, pcs.Options{Agent: pcs.ShellAgent})
	follower := lab.Others(master)[0]
	before, err := follower.Ports()
	require.NoError(t, err)
	lab.Disable()
	master.Wipe()
	lab.Enable()
	lab.AwaitMaster(master)
	lab.Await("the wipe to spread", func() error {
		const advice = `collapse: NB fell from 2000 ports to 0 .*\nOn .*\n +ovndb-ocf history /var/lib/ovn/ovnnb_db.db`
		return expect(advice)(follower.Try("ovndb-ocf", "status"))
	})
	lab.AwaitPorts(0)

	for _, command := range commandsUnder(t, "recovering.md", "After a wipe") {
		out, err := follower.TryWith(strings.NewReader("yes\n"), "sh", "-c", command)
		require.NoError(t, err)
		t.Logf("$ %s\n%s", command, out)
	}

	lab.AwaitMaster(follower)
	lab.AwaitPorts(cloudSize)
	after, err := master.Ports()
	require.NoError(t, err)
	assert.Equal(t, before, after)

	t.Log("status still helps with Pacemaker down")
	pacemaker := master.Pids("pacemakerd")
	master.Signal("TERM", pacemaker...)
	master.AwaitExit(pacemaker...)
	withoutPacemaker := `(?s)` + master.Name + ` +unknown +none +20 +2000 .*pacemaker: .*pcs cluster start`
	assert.NoError(t, expect(withoutPacemaker)(master.Try("ovndb-ocf", "status")))
}

func TestAdviceForEachRefusalOfALoneNode(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Size: 1}))
	node, ports := lab.Populate(300), 300
	schema := testenv.ReadFile(t, testenv.NBSchema)
	violated, err := testenv.DeriveSchema(testenv.NBSchema, "99.0.0", func(s testenv.Schema) {
		s.Table("Logical_Switch_Port")["indexes"] = [][]string{{"type"}}
	})
	require.NoError(t, err)

	for _, fault := range []struct {
		code  string
		cause func()
	}{
		{"damaged", func() {
			node.Remove(snapshotDir)
			node.WriteFile(pcs.NBFile, append(node.ReadFile(pcs.NBFile), "garbage\n"...), 0o640)
		}},
		{"empty", func() { node.Remove(snapshotDir, pcs.SBFile) }},
		{"foreign", func() { testenv.Cloud(t, node.Path(pcs.DBDir), 1, 500) }},
		{"shrunk", func() {
			node.Run("ovsdb-tool", "transact", pcs.NBFile, `["OVN_Northbound",{"op":"delete","table":"Logical_Switch","where":[]}]`)
		}},
		{"inconsistent", func() {
			_, sb := testenv.Cloud(t, t.TempDir(), 1, 50)
			node.WriteFile(pcs.SBFile, []byte(testenv.ReadFile(t, sb)), 0o640)
			lab.ForgetWitness()
		}},
		{"schema", func() { node.WriteFile(testenv.NBSchema, []byte(violated), 0o644) }},
		{"restored", func() {
			node.WriteFile(testenv.NBSchema, []byte(schema), 0o644)
			node.Remove(snapshotDir+"/*-stop", pcs.NBFile, pcs.SBFile)
		}},
		{"witness", func() { node.Run("crm_attribute", "-n", "ovndb-witness", "-v", "garbage") }},
	} {
		node.Run("ovndb-ocf", "snapshot", "take")
		lab.Disable()
		fault.cause()
		lab.Enable()
		lab.AwaitHeldBack("("+fault.code+")", node)
		if fault.code == "shrunk" {
			// The loss then has advice of its own, which needs a master.
			lab.AwaitLog("NB lost")
		}

		runAdvice(t, lab, node, fault.code, "status")

		lab.AwaitMaster(node)
		grow(lab, &ports)
	}
	const story = `(?s)override +an operator accepted.*promotion.*refusal +refused: NB's lineage.*heal +healed the copy`
	assert.Regexp(t, story, node.Run("ovndb-ocf", "events"))
	assert.Contains(t, node.Run("ovndb-ocf", "events", "--json"), `"witness": {`)
}

func TestAdviceForEachCodeThatInvolvesAPeer(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Size: 2}))
	first, second, ports := lab.Nodes[0], lab.Nodes[1], 0

	lab.Standby(second)
	lab.Deploy()
	lab.AwaitHeldBack("(absent)", first)
	runAdvice(t, lab, first, "absent", "status")
	master := lab.AwaitMaster()
	follower := lab.Others(master)[0]
	grow(lab, &ports)

	lab.Standby(follower)
	grow(lab, &ports, master)
	lab.Standby(master)
	lab.Unstandby(follower)
	lab.AwaitHeldBack("(behind)", follower)
	runAdvice(t, lab, follower, "behind", "status")
	lab.AwaitMaster(master)
	grow(lab, &ports)

	lab.Disable()
	lab.ForgetWitness()
	master.Run("ovsdb-tool", "transact", pcs.NBFile, `["OVN_Northbound",{"op":"insert","table":"Logical_Switch","row":{}}]`)
	lab.Run("crm_resource", "--ban", "--promoted", "-r", lab.Parent(), "-N", master.Name)
	lab.Enable()
	lab.AwaitHeldBack("(outranked)", follower)
	runAdvice(t, lab, follower, "outranked", "status")
	lab.AwaitMaster(master)
	grow(lab, &ports)

	lab.Await("a healthy status", func() error {
		_, err := follower.Try("ovndb-ocf", "status")
		return err
	})
	t.Log(follower.Run("ovndb-ocf", "status"))
	const checkMetrics = "ovndb-ocf metrics -o /run/m.prom && promtool check metrics </run/m.prom && cat /run/m.prom"
	assert.Contains(t, follower.Run("sh", "-c", checkMetrics),
		fmt.Sprintf("ovndb_follower_in_sync{node=%q} 1", follower))
	watched, _ := follower.Try("timeout", "3", "ovndb-ocf", "status", "--watch", "--interval", "100ms")
	assert.Contains(t, watched, "healthy")
}
