package pcs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

const (
	benchCache = "/var/cache/ovndb-ocf/clouds"
	portsEach  = 50
)

// benchCloud returns a directory with a compacted NB and SB that a real northd
// has filled, and a copy of each that has since been wiped. They are made once.
func benchCloud(b *testing.B, ports int) string {
	dir := filepath.Join(benchCache, fmt.Sprint(ports))
	// Another run may be making it.
	unlock, err := statefile.AwaitLock(b.Context(), dir+".lock")
	require.NoError(b, err)
	defer unlock()
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	fmt.Printf("generating %d ports in %s\n", ports, dir)
	lab := pcs.New(b, equip(b, pcs.Options{Size: 1, Bare: true, Raft: true, Patience: time.Hour}))
	node := lab.Nodes[0]
	node.Run(pcs.Ctl, "--no-monitor", "--db-nb-create-insecure-remote=yes", "start_ovsdb")
	node.Run("ovn-nbctl", "--inactivity-probe=0", "set-connection", "ptcp:6641:0.0.0.0")
	// One transaction for all of a large SB would not fit in memory.
	const batch = 1100
	for first, switches := 0, ports/portsEach; first < switches; first += batch {
		lab.Transact(pcs.NB, pcs.Tenants(first, min(batch, switches-first), portsEach)...)
		if first == 0 {
			node.Spawn("ovn-northd -vconsole:warn")
		}
		lab.Await("northd", func() error {
			_, err := node.Try("ovn-nbctl", "--wait=sb", "sync")
			return err
		})
	}
	lab.Transact(pcs.NB, ovsdb.Update("NB_Global", ovsdb.Where{}, ovsdb.Columns{"connections": []any{"set", []any{}}}))
	node.Signal("KILL", node.Pids("ovn-northd")...)
	partial := dir + ".partial"
	require.NoError(b, os.MkdirAll(partial, 0o755))
	for _, db := range []string{"nb", "sb"} {
		node.Run("ovs-appctl", "-t", "/run/ovn/ovn"+db+"_db.ctl", "ovsdb-server/compact")
		node.Run("cp", pcs.DBDir+"/ovn"+db+"_db.db", partial)
		node.Signal("KILL", node.Pids("ovsdb-server", "ovn"+db+"_db")...)
		appendWipe(b, filepath.Join(partial, "ovn"+db+"_db.db"))
	}
	node.PowerOff()
	require.NoError(b, os.Rename(partial, dir))
	return dir
}

// appendWipe writes beside a file what a follower would make of it on meeting an empty master.
func appendWipe(b *testing.B, path string) {
	contents := testenv.ReadFile(b, path)
	file, err := ovsdb.Read(b.Context(), strings.NewReader(contents), int64(len(contents)), ovsdb.Options{})
	require.NoError(b, err)
	var tables []string
	for table := range file.Counts() {
		var rows []string
		for id := range file.Rows(table) {
			rows = append(rows, `"`+id.String()+`":null`)
		}
		tables = append(tables, fmt.Sprintf("%q:{%s}", table, strings.Join(rows, ",")))
	}
	wipe := testenv.Record(fmt.Sprintf(`{%s,"_date":%d}`, strings.Join(tables, ","), time.Now().UnixMilli()))
	testenv.WriteFile(b, path+".wiped", contents+wipe)
}
