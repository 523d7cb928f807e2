package pcs_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// BenchmarkOutageUntilAPortIsBound has one cluster at a time, since each keeps a core busy.
func BenchmarkOutageUntilAPortIsBound(b *testing.B) {
	var totals, northds, copies []sample
	sides := []struct {
		name string
		pcs.Options
	}{
		{"shell agent", pcs.Options{Agent: pcs.ShellAgent}},
		{"ovndb-ocf", pcs.Options{}},
		{withStandby, pcs.Options{Parameters: []string{withStandby}}},
	}
	for _, side := range sides {
		b.Run(side.name, func(b *testing.B) {
			side.Patience = 10 * time.Minute
			lab := benchLab(b, 22_000, side.Options)
			var old *pcs.Node
			var afterPromotion, copied []sample
			totals = append(totals, inTurn(5, func() sample {
				if old != nil {
					lab.Boot(old)
					awaitFollowers(lab)
				}
				old = lab.AwaitMaster()
				if side.name == withStandby {
					awaitStandbys(lab, old)
				}
				require.NoError(b, bindNewPort(old))
				awaitSameSB(lab, lab.Nodes)
				began := time.Now()
				old.PowerOff()
				master := lab.AwaitMaster(lab.Others(old)...)
				promoted := time.Now()
				lab.Await("a binding", func() error { return bindNewPort(master) })
				bound := time.Now()
				awaitSameSB(lab, lab.Others(old))
				afterPromotion = append(afterPromotion, sample{time: bound.Sub(promoted)})
				copied = append(copied, sample{time: time.Since(began)})
				return sample{time: bound.Sub(began)}
			})...)
			northds, copies = append(northds, medianOf(afterPromotion)), append(copies, medianOf(copied))
		})
	}
	require.Len(b, totals, len(sides))
	var rows string
	for i, side := range sides {
		rows += fmt.Sprintf("\n          %-18s  %s, of which %s after the promotion: %.2f times as long; on the follower after %s",
			side.name, totals[i].spread(), northds[i].spread(), ratio(totals[i].time, totals[0].time), copies[i].spread())
	}
	report(b, ratio(totals[2].time, totals[0].time) <= 0.7, "from a power loss to a new port's binding, at 22,000 ports%s", rows)
}

func bindNewPort(master *pcs.Node) error {
	port := ovsdb.RandomUUID().String()
	_, err := master.Try("ovn-nbctl", "--timeout=120", "--wait=sb", "--", "--may-exist", "ls-add", "s0", "--", "lsp-add", "s0", port)
	return err
}

// awaitSameSB waits until the SB of each of the nodes has northd's answer to the last write.
func awaitSameSB(lab *pcs.Lab, nodes []*pcs.Node) {
	lab.Await("SB on every node", func() error {
		want, err := nodes[0].Rows(pcs.SB, "SB_Global", "nb_cfg")
		for _, node := range nodes[1:] {
			got, failure := node.Rows(pcs.SB, "SB_Global", "nb_cfg")
			if err = errors.Join(err, failure); err == nil && !maps.Equal(want, got) {
				err = fmt.Errorf("%s has %v, not %v", node, got, want)
			}
		}
		return err
	})
}
