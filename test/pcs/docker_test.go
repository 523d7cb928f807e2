package pcs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestRetagAndUpdateImageUnderDockerLoseNothing(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Bundle: &pcs.Bundle{Image: pcs.Image1, Docker: true}, Size: 2}))
	lab.Populate(cloudSize)
	writer := slowWriter(lab)
	t.Log("Docker", lab.Run("docker", "version", "--format", "{{.Server.Version}}"))

	t.Log("a retag, with the databases on the container's layer")
	lab.Retag(pcs.Image2)
	master := lab.AwaitMaster()
	writer.AwaitOn(lab.Nodes...)

	lab.Await("the follower to report", func() error { return expect(`unpromoted .* in sync`)(master.Try("ovndb-ocf", "status")) })

	t.Log("update-image, which runs preflight")
	out := master.Run("ovndb-ocf", "update-image", string(pcs.Image1), "--yes")
	t.Log(out)
	assert.Regexp(t, `ok +ovs `, out)
	assert.Contains(t, out, "every row and value")

	for _, node := range lab.Nodes {
		assert.Equal(t, string(pcs.Image1)+"\n", node.Run("docker", "ps", "--all", "--format", "{{.Image}}"), "the containers on %s", node)
	}
	assertNothingLost(t, lab, writer)
	assertUneventful(t, lab)
}
