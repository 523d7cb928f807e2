package pcs_test

import (
	"cmp"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// BenchmarkOutageUntilAPortIsBound has one cluster at a time, since each keeps a core busy.
func BenchmarkOutageUntilAPortIsBound(b *testing.B) {
	var m []sample
	for _, agent := range []pcs.Agent{"", pcs.ShellAgent} {
		b.Run(cmp.Or(filepath.Base(string(agent)), "ours"), func(b *testing.B) {
			lab := benchLab(b, 22_000, pcs.Options{Agent: agent, Patience: 10 * time.Minute})
			bind := func(node *pcs.Node) error {
				_, err := node.Try("ovn-nbctl", "--timeout=120", "--wait=sb", "lsp-add", "s0", ovsdb.RandomUUID().String())
				return err
			}
			m = append(m, inTurn(5, func() sample {
				old := lab.AwaitMaster()
				require.NoError(b, bind(old))
				began := time.Now()
				old.PowerOff()
				master := lab.AwaitMaster(lab.Others(old)...)
				lab.Await("a binding", func() error { return bind(master) })
				took := time.Since(began)
				lab.Boot(old)
				awaitFollowers(lab)
				return sample{time: took}
			})...)
		})
	}
	report(ratio(m[0].time, m[1].time) <= 0.7, "from a power loss to a new port's binding, at 22,000 ports: %s; shell agent %s: %.2f times as long", m[0].spread(), m[1].spread(), ratio(m[0].time, m[1].time))
}
