package pcs_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// BenchmarkOutageOfAnImageUpdate sets the manual's round of the nodes against the shell agent's retag.
func BenchmarkOutageOfAnImageUpdate(b *testing.B) {
	ours, shell := newOvercloud(b, 3, pcs.Bundle{Image: pcs.Image1}), newOvercloud(b, 3, pcs.Bundle{Image: pcs.ShellImage})
	for _, node := range ours.Nodes {
		node.Tag(pcs.Image2, vendorNew)
	}
	update := func(o overcloud, images []pcs.Image, change func(pcs.Image)) func() sample {
		o.AddPorts(cloudSize - overcloudSize)
		o.AwaitPorts(cloudSize)
		return func() sample {
			slices.Reverse(images)
			writer := o.StartWriter()
			defer writer.Stop()
			writer.SetPause(200 * time.Millisecond)
			began := time.Now()
			change(images[0])
			o.AwaitMaster()
			writer.AwaitOn(o.Nodes...)
			// Every gap of a second counts, whatever its cause.
			return sample{time: max(writer.Outage(began), writer.Outages(began, time.Second))}
		}
	}
	retag := update(shell, []pcs.Image{pcs.ShellImage, pcs.ShellImage2}, shell.Retag)
	nodeByNode := update(ours, []pcs.Image{vendorOld, vendorNew}, func(image pcs.Image) {
		for _, node := range masterLast(ours.Lab) {
			node.Run("ovndb-ocf", "update-image", "--this-node", "--yes", string(image))
		}
	})
	m := inTurn(5, retag, nodeByNode)
	share := ratio(m[1].time, m[0].time)
	report(b, share <= 0.25, "write outage of an update node by node: %s; the shell agent's retag %s: %.2f times as long",
		m[1].spread(), m[0].spread(), share)
}
