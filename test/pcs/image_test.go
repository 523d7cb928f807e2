package pcs_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// bundledCloud is cloud in a bundle. Setup may prepare the nodes before it is deployed.
func bundledCloud(t *testing.T, bundle pcs.Bundle, setup ...func(*pcs.Lab)) (lab *pcs.Lab, master *pcs.Node) {
	t.Helper()
	lab = pcs.New(t, prepare(t, pcs.Options{Bundle: &bundle}))
	for _, step := range setup {
		step(lab)
	}
	return lab, lab.Populate(cloudSize)
}

// slowWriter spares a machine that runs several bundles: northd recomputes everything for each write.
func slowWriter(lab *pcs.Lab) *pcs.Writer {
	writer := lab.StartWriter()
	writer.SetPause(400 * time.Millisecond)
	return writer
}

// assertNothingLost lets the writer write on, then looks for each of its writes on every node.
func assertNothingLost(t *testing.T, lab *pcs.Lab, writer *pcs.Writer) {
	t.Helper()
	writer.AwaitWrites()
	assert.Empty(t, writer.Lost())
	assert.Greater(t, len(lab.AwaitEqualCopies()), cloudSize)
}

func TestRetagWithTheDatabasesOnTheContainersLayerLosesNothing(t *testing.T) {
	lab, master := bundledCloud(t, pcs.Bundle{Image: pcs.Image1})
	assert.Contains(t, lab.Status().Attributes[master.Name]["ovndb-warning"], "on the container's own layer")
	writer := slowWriter(lab)

	for _, image := range []pcs.Image{pcs.Image2, pcs.MovedImage} {
		start := time.Now()
		lab.Retag(image)
		lab.AwaitMaster()
		writer.AwaitWrites()
		t.Logf("to %s, writes stopped for %v", image, writer.Outage(start).Round(time.Second))
	}

	assertNothingLost(t, lab, writer)
	assertUneventful(t, lab)
}

func TestCrashInABundleIsReportedAtOnce(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}, Size: 1}))
	master := lab.Populate(10)
	// Only the sentry can report the crash within the test's patience.
	lab.Pcs("resource update %s op monitor interval=1h role=Promoted timeout=60s", pcs.Resource)
	lab.AwaitMaster()

	master.Signal("KILL", master.Pids("ovsdb-server", "ovnsb_db")...)

	lab.AwaitPorts(10)
	lab.AwaitMaster()
	grow(lab, new(10))
	assert.Contains(t, fmt.Sprint(lab.Status().Failures), "SB is not running")
	assert.Empty(t, lab.Fenced())
}
