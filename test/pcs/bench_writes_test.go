package pcs_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// BenchmarkCostToAWriter times one client's writes to a master with a follower. In our cluster the monitors and both sentries
// run: they sync, record, keep the floor, and watch for losses with the brake armed. The other is the shell agent's, in
// maintenance, so nothing runs beside its servers. Neither has a northd, whose recomputes would hide all else.
func BenchmarkCostToAWriter(b *testing.B) {
	const writes, trials, share = 3000, 25, 0.95
	options := pcs.Options{Size: 2, LoadBalancer: true, Parameters: []string{"manage_northd=no"}}
	guarded := benchLab(b, cloudSize, options)
	options.Agent = pcs.ShellAgent
	bare := benchLab(b, cloudSize, options)
	bare.Pcs("property set maintenance-mode=true")
	awaitRest(b, guarded)
	var runs [2][]sample
	var bursts []func() sample
	for i, lab := range []*pcs.Lab{guarded, bare} {
		conn, err := lab.Dial(b.Context(), pcs.NBPort)
		require.NoError(b, err)
		defer conn.Close()
		writer := portWriter{b: b, nb: conn}
		bursts = append(bursts, func() sample {
			began := time.Now()
			for range writes {
				writer.writePort()
			}
			runs[i] = append(runs[i], sample{time: time.Since(began)})
			return runs[i][len(runs[i])-1]
		})
	}

	m := inTurn(trials, bursts...)

	rate := ratioOf(runs[1], runs[0])
	report(b, rate.whole >= share, "%d writes of one client: %s; to a bare server %s: %v of its writes a second, at least %.2f",
		writes, m[0].spread(), m[1].spread(), rate, share)
}

// portWriter creates and deletes ports on a switch of its own.
type portWriter struct {
	b       *testing.B
	nb      *ovsdb.Conn
	written int
}

func (w *portWriter) transact(operations ...ovsdb.Operation) {
	_, err := w.nb.Transact(w.b.Context(), pcs.NB, operations...)
	require.NoError(w.b, err)
}

// writePort creates a port, or deletes the one that it created last.
func (w *portWriter) writePort() {
	where := ovsdb.Where{{"name", "==", "churn"}}
	w.written++
	if w.written == 1 {
		w.transact(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": "churn"}))
	}
	if w.written%2 == 0 {
		w.transact(ovsdb.Update("Logical_Switch", where, ovsdb.Columns{"ports": []any{"set", []any{}}}))
		return
	}
	port := ovsdb.Insert("Logical_Switch_Port", "p", ovsdb.Columns{
		"name":         ovsdb.RandomUUID().String(),
		"addresses":    "fa:16:3e:00:00:01 10.255.0.1",
		"external_ids": ovsdb.Map("neutron:device_id", ovsdb.RandomUUID().String()),
	})
	w.transact(ovsdb.AddRef("Logical_Switch", where, "ports", ovsdb.Named("p")), port)
}
