//go:build campaign

package pcs_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func promotions(lab *pcs.Lab) int { return strings.Count(lab.AgentLog(), "INFO: promoting ") }

// timeWithoutWrites sums the gaps since a moment in which the master moved.
func timeWithoutWrites(writer *pcs.Writer, since time.Time, moves []time.Time) (total time.Duration) {
	for _, ack := range writer.Acks() {
		if !ack.At.After(since) {
			continue
		}
		for _, move := range moves {
			if move.After(since) && !move.After(ack.At) {
				total += ack.At.Sub(since)
				break
			}
		}
		since = ack.At
	}
	return total
}

// promotionTimes reads them from every node's events.
func promotionTimes(t *testing.T, lab *pcs.Lab) (times []time.Time) {
	for _, node := range lab.Nodes {
		promotions := regexp.MustCompile(`(?s)"time": "([^"]+)",[^{}]*"kind": "promotion"`)
		for _, match := range promotions.FindAllStringSubmatch(node.Run("ovndb-ocf", "events", "--json"), -1) {
			at, err := time.Parse(time.RFC3339Nano, match[1])
			require.NoError(t, err)
			times = append(times, at)
		}
	}
	return times
}

func (o overcloud) checkImage() {
	for _, line := range commandsUnder(o.t, "image-updates.md", "Check an image") {
		typeOn(o.t, line, o.Nodes...)
	}
}

func TestTripleORoundOfThisNodeCostsTwoSwitchoversAtMost(t *testing.T) {
	o := deployOvercloud(t, 3, pcs.Bundle{Image: pcs.Image1})
	awaitHealthy(o.Lab, o.Nodes[0], "ovndb-ocf status")
	writer := o.StartWriter()
	writer.SetPause(100 * time.Millisecond)

	t.Log("preflight's remedy for the vendor's image is the manual's command")
	out, err := o.Nodes[0].Try("ovndb-ocf", "update-image", "--this-node", "--yes", string(vendorNew))
	require.Error(t, err)
	assert.Contains(t, out, commandsUnder(t, "image-updates.md", "Check an image")[0]+"\n")
	o.checkImage()

	t.Log("two switchovers, to compare with")
	start := time.Now()
	for range 2 {
		o.Move(o.Others(o.AwaitMaster())[0])
		awaitHealthy(o.Lab, o.Nodes[0], "ovndb-ocf status")
		writer.AwaitWrites()
	}
	switchovers := timeWithoutWrites(writer, start, promotionTimes(t, o.Lab))

	t.Log("the worst order: whichever node is the master goes next")
	steps, before := commandsUnder(t, "image-updates.md", "Update node by node"), promotions(o.Lab)
	start = time.Now()
	for done := []*pcs.Node(nil); len(done) < o.Size; {
		node := o.AwaitMaster()
		if slices.Contains(done, node) {
			node = o.Others(done...)[0]
		}
		others := containers(o.Others(node)...)
		assert.Contains(t, typeOn(t, steps[0], node), node.Name+" follows the master and has its rows")
		assert.Equal(t, others, containers(o.Others(node)...), "no other replica restarts")
		done = append(done, node)
	}
	typeOn(t, steps[1], o.Nodes[0])
	writer.AwaitWrites()
	round := timeWithoutWrites(writer, start, promotionTimes(t, o.Lab))
	t.Logf("two switchovers stopped writes for %v, and the round for %v; its longest gap was %v", switchovers, round, writer.Outage(start))
	assert.Equal(t, 2, promotions(o.Lab)-before)
	assert.Positive(t, round)
	assert.Less(t, round, switchovers*3/2, "with room for a busy machine")
	o.AwaitImage(pcs.ShellImage2, o.Nodes...)
	assert.Contains(t, o.Pcs("resource config ovn-dbs-bundle"), "image="+floating)
	assert.NotContains(t, o.Run("cibadmin", "-Q", "-o", "constraints"), `"cli-`)
	assert.Contains(t, typeOn(t, steps[0], o.Nodes[0]), "already has that image")

	t.Log("a node that another's update holds up changes nothing")
	node := masterLast(o.Lab)[0]
	node.Tag(pcs.ViolatedImage, "localhost/bad:1")
	const preference = `<rsc_location id="cli-prefer-ovn-dbs-bundle" rsc="ovn-dbs-bundle" node="n1" score="0"/>`
	o.Run("cibadmin", "--create", "-o", "constraints", "-X", preference)
	out, err = node.Try("ovndb-ocf", "update-image", "--this-node", "--yes", "--force", "localhost/bad:1")
	require.Error(t, err)
	typeOn(t, regexp.MustCompile(`run: (pcs resource clear \S+)`).FindStringSubmatch(out)[1], node)

	t.Log("an image that cannot serve is taken back")
	out, err = node.Try("ovndb-ocf", "update-image", "--this-node", "--yes", "--force", "localhost/bad:1")
	require.Error(t, err)
	assert.Contains(t, out, node.Name+" is back on its old image")
	o.AwaitImage(pcs.ShellImage2, node)
	typeOn(t, steps[1], node)
	assert.Empty(t, writer.Lost())
	assertUneventful(t, o.Lab)
}

func TestTripleOUpdateResetAndSwitchBack(t *testing.T) {
	o := deployOvercloud(t, 3, pcs.Bundle{Image: pcs.ShellImage})
	writer := slowWriter(o.Lab)
	o.adopt()

	for _, node := range o.Nodes {
		o.minorUpdate(node, vendorNew)
		o.AwaitImage(pcs.ShellImage2, node)
		awaitHealthy(o.Lab, node, "ovndb-ocf status")
	}

	t.Log("a deployment moves the tag under running replicas")
	for _, node := range o.Nodes {
		node.Run("podman", "tag", string(vendorOld), string(floating))
	}
	for _, node := range o.Nodes {
		o.Await("the agent in the image", func() error {
			_, err := node.Try("podman", "run", "--rm", "--net=none", string(floating), "ovndb-ocf", "--version")
			return err
		})
	}

	t.Log("Puppet undoes what it sets, keeps the rest, and so restarts every replica")
	o.edit("resource update ovndb_servers inactive_probe_interval=1234 snapshot_max_count=7",
		"resource bundle update ovn-dbs-bundle storage-map add id=extra source-dir=/var/lib/pcsd target-dir=/extra")
	o.AwaitImage(pcs.ShellImage, o.Nodes...)
	awaitHealthy(o.Lab, o.Nodes[0], "ovndb-ocf status")
	o.runPuppet()
	awaitHealthy(o.Lab, o.Nodes[0], "ovndb-ocf status")
	config := o.Pcs("resource config ovn-dbs-bundle")
	assert.Contains(t, config, "inactive_probe_interval=180000")
	assert.Contains(t, config, "snapshot_max_count=7")
	assert.NotContains(t, config, "/extra")

	t.Log("a container is killed, and its successor has the shell agent")
	back := commandsUnder(t, "install.md", "Switch a bundle back")
	assert.NoError(t, expect("first run: "+back[0])(o.Nodes[0].Try("ovndb-ocf", "uninstall", "--yes")))
	typeOn(t, back[0], o.Nodes[0])
	node := masterLast(o.Lab)[0]
	node.Run("podman", "tag", string(vendorNew), string(floating))
	node.Signal("KILL", node.Pids("pacemaker-remoted")...)
	o.AwaitImage(pcs.ShellImage2, node)
	o.Await("the metric", func() error { return expect(`(?m)^ovndb_unguarded 1$`)(node.Try("ovndb-ocf", "metrics")) })
	o.AwaitMaster()
	runAdvice(t, o.Lab, node, "unguarded", "status")
	awaitHealthy(o.Lab, node, "ovndb-ocf status")

	t.Log("back to the shell agent")
	typeOn(t, back[0], o.Nodes[0])
	typeOn(t, back[1], masterLast(o.Lab)...)
	assert.Contains(t, typeOn(t, back[2], o.Nodes...), "Connection row is gone")
	writer.AwaitOn(o.Nodes...)
	for _, db := range []string{pcs.NB, pcs.SB} {
		rows, err := node.Rows(db, "Connection", "target")
		require.NoError(t, err)
		assert.Len(t, rows, 1)
	}
	assert.Empty(t, writer.Lost())
}

func TestTripleOBundleIsUpdatedAtOnceAndReturnsToItsTag(t *testing.T) {
	o := deployOvercloud(t, 3, pcs.Bundle{Image: pcs.Image1})
	awaitHealthy(o.Lab, o.Nodes[0], "ovndb-ocf status")
	writer := slowWriter(o.Lab)
	o.checkImage()
	// Status is asked once, because the command has waited for the followers.
	update := func(line string) string {
		master := o.AwaitMaster()
		out := typeOn(t, line, master)
		typeOn(t, "ovndb-ocf status", master)
		return out
	}

	allAtOnce := commandsUnder(t, "image-updates.md", "Update every node at once")[0]
	assert.Contains(t, update(allAtOnce), "TripleO would put the floating tag back")
	assert.NoError(t, expect("no floating tag")(o.Nodes[0].Try("ovndb-ocf", "update-image", "--this-node", "--yes", string(vendorOld))))
	steps := commandsUnder(t, "image-updates.md", "Return to the floating tag")
	typeOn(t, steps[0], o.Nodes...)
	update(steps[1])

	t.Log("the same name, and a new image")
	typeOn(t, "podman tag "+string(vendorOld)+" "+string(floating), o.Nodes...)
	update(steps[1])
	o.AwaitImage(pcs.Image1, o.Nodes...)
	all := containers(o.Nodes...)
	assert.Contains(t, update(steps[1]), "already has that image")

	t.Log("the same name, and an image that cannot serve")
	for _, node := range o.Nodes {
		node.Tag(pcs.ViolatedImage, floating)
	}
	master := o.AwaitMaster()
	assert.Equal(t, all, containers(o.Nodes...))
	assert.NoError(t, expect(master.Name+" is back on image")(master.Try("sh", "-c", steps[1]+" --yes --force")))
	o.AwaitMaster(master)
	typeOn(t, "ovndb-ocf update-image --this-node --force "+string(vendorOld), o.Others(master)...)

	all = containers(o.Nodes...)
	typeOn(t, steps[2], o.Nodes...)
	assert.Equal(t, all, containers(o.Nodes...))
	assert.Empty(t, writer.Lost())
	assertUneventful(t, o.Lab)
}

func TestTripleOLoneControllerIsAdopted(t *testing.T) {
	o := deployOvercloud(t, 1, pcs.Bundle{Image: pcs.ShellImage})

	o.adopt()

	grow(o.Lab, new(overcloudSize))
	assertUneventful(t, o.Lab)
}

func TestTripleOAdoptionSurvivesAMinorUpdateUnderDocker(t *testing.T) {
	o := deployOvercloud(t, 2, pcs.Bundle{Image: pcs.ShellImage, Docker: true})
	writer := slowWriter(o.Lab)
	o.adopt()
	master := o.AwaitMaster()

	o.minorUpdate(master, vendorNew)

	o.AwaitImage(pcs.ShellImage2, master)
	awaitHealthy(o.Lab, master, "ovndb-ocf status")
	assert.Empty(t, writer.Lost())
	assertUneventful(t, o.Lab)
}
