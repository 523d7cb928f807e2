//go:build campaign

package pcs_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestLargeCloudsStatusIsQuickAndCalmThroughARecompute(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Size: 2}))
	lab.Deploy()
	master := lab.AwaitMaster()
	const portsOnASwitch = 50
	lab.Transact(pcs.NB, pcs.Tenants(0, largePorts/portsOnASwitch, portsOnASwitch)...)
	master.Run("ovn-nbctl", "--wait=sb", "sync")
	awaitHealthyOn(lab, lab.Nodes...)

	var times []time.Duration
	for range 5 {
		start := time.Now()
		master.Run("ovndb-ocf", "status")
		times = append(times, time.Since(start).Round(time.Millisecond))
	}
	slices.Sort(times)
	t.Logf("status took %v", times)
	assert.Less(t, times[len(times)/2], 2*time.Second)

	master.Run("ovn-appctl", "-t", "ovn-northd", "inc-engine/recompute")
	lab.Transact(pcs.NB, ovsdb.Update("NB_Global", ovsdb.Where{}, ovsdb.Columns{"nb_cfg": 100}))
	start, looks := time.Now(), 0
	lab.Await("the recompute to end", func() error {
		for _, node := range lab.Nodes {
			out, err := node.Try("ovndb-ocf", "status")
			assert.NoError(t, err, out)
			looks++
		}
		return expect(fmt.Sprint(100))(master.Try("ovn-sbctl", "get", "SB_Global", ".", "nb_cfg"))
	})
	t.Logf("%d looks during a recompute of %v", looks, time.Since(start).Round(time.Second))
}
