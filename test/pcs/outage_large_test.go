package pcs_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// BenchmarkOutageUntilAPortIsBound has one cluster at a time, since each keeps a core busy.
func BenchmarkOutageUntilAPortIsBound(b *testing.B) {
	var totals, northds []sample
	for _, agent := range []pcs.Agent{"", pcs.ShellAgent} {
		b.Run(cmp.Or(filepath.Base(string(agent)), "ours"), func(b *testing.B) {
			lab := benchLab(b, 22_000, pcs.Options{Agent: agent, Patience: 10 * time.Minute})
			var old *pcs.Node
			var afterPromotion []sample
			totals = append(totals, inTurn(5, func() sample {
				if old != nil {
					lab.Boot(old)
					awaitFollowers(lab)
				}
				old = lab.AwaitMaster()
				require.NoError(b, bindNewPort(old))
				awaitSameSB(lab)
				began := time.Now()
				old.PowerOff()
				master := lab.AwaitMaster(lab.Others(old)...)
				promoted := time.Now()
				lab.Await("a binding", func() error { return bindNewPort(master) })
				afterPromotion = append(afterPromotion, sample{time: time.Since(promoted)})
				return sample{time: time.Since(began)}
			})...)
			northds = append(northds, medianOf(afterPromotion))
		})
	}
	require.Len(b, totals, 2)
	share := ratio(totals[0].time, totals[1].time)
	report(share <= 0.7, "from a power loss to a new port's binding, at 22,000 ports: %s, of which %s after the promotion; shell agent %s, of which %s: %.2f times as long",
		totals[0].spread(), northds[0].spread(), totals[1].spread(), northds[1].spread(), share)
}

func bindNewPort(master *pcs.Node) error {
	_, err := master.Try("ovn-nbctl", "--timeout=120", "--wait=sb", "lsp-add", "s0", ovsdb.RandomUUID().String())
	return err
}

// awaitSameSB waits until every node's SB has northd's answer to the last write.
func awaitSameSB(lab *pcs.Lab) {
	lab.Await("SB on every node", func() error {
		want, err := lab.Nodes[0].Rows(pcs.SB, "SB_Global", "nb_cfg")
		for _, node := range lab.Nodes[1:] {
			got, failure := node.Rows(pcs.SB, "SB_Global", "nb_cfg")
			if err = errors.Join(err, failure); err == nil && !maps.Equal(want, got) {
				err = fmt.Errorf("%s has %v, not %v", node, got, want)
			}
		}
		return err
	})
}
