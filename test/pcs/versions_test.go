//go:build campaign

package pcs_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestUpgradeOfTheImageFromDebian12To13KeepsEveryValue(t *testing.T) {
	older, newer := pcs.Debian12.Image(), pcs.Debian13.Image()
	options := prepare(t, pcs.Options{})
	store, err := pcs.BuildReleaseImages(t.TempDir(), options.Ours, pcs.Debian12, pcs.Debian13)
	require.NoError(t, err)
	options.Bundle = &pcs.Bundle{Images: store, Image: older, OnHost: true}
	lab := pcs.New(t, options)
	master := lab.Populate(cloudSize)
	lab.Transact(pcs.NB, pcs.Tenants(0, 10, 20)...)
	// No northd can make these rows again.
	lab.Transact(pcs.SB,
		ovsdb.Insert("Encap", "encap", ovsdb.Columns{"type": "geneve", "ip": "192.0.2.7", "chassis_name": "compute0"}),
		ovsdb.Insert("Chassis", "chassis", ovsdb.Columns{"name": "compute0", "hostname": "compute0", "encaps": ovsdb.Named("encap")}))
	master.Run("ovn-nbctl", "--db=unix:"+pcs.DBDir+"/ovnnb_db.sock", "--timeout=120", "--wait=sb", "sync")

	nbBefore, sbBefore := schemaOf(t, master, pcs.NBFile), schemaOf(t, master, pcs.SBFile)
	assert.Contains(t, inContainer(master, "ovn-northd", "--version"), "ovn-northd 23.03")
	// The rest of SB is northd's, and a new northd may write it otherwise.
	columns := map[string]map[string][]string{pcs.NB: {}, pcs.SB: {
		"Chassis": {"name", "hostname", "encaps"}, "Encap": {"type", "ip"},
		"Datapath_Binding": {"tunnel_key"}, "Port_Binding": {"logical_port", "datapath", "tunnel_key", "mac"},
	}}
	for name, table := range nbBefore.Tables {
		if name != "NB_Global" && name != "Connection" {
			columns[pcs.NB][name] = slices.Collect(maps.Keys(table.Columns))
		}
	}
	before := valuesOn(t, master, columns)
	require.Greater(t, len(before), 10*cloudSize)
	writer, start := slowWriter(lab), time.Now()

	out := master.Run("ovndb-ocf", "update-image", string(newer), "--yes")

	t.Log(out)
	assert.Contains(t, out, "every row and value")
	lab.AwaitImage(newer, lab.Nodes...)
	master = lab.AwaitMaster()
	writer.AwaitOn(lab.Nodes...)
	t.Logf("writes stopped for %v; %d values are compared", writer.Outage(start).Round(time.Second), len(before))
	for _, node := range lab.Nodes {
		assert.Contains(t, inContainer(node, "ovn-northd", "--version"), "ovn-northd 25.03")
		assert.Positive(t, schemaOf(t, node, pcs.NBFile).Version.Compare(nbBefore.Version), "NB's schema on %s", node)
		assert.Positive(t, schemaOf(t, node, pcs.SBFile).Version.Compare(sbBefore.Version), "SB's schema on %s", node)
		after := valuesOn(t, node, columns)
		var changed []string
		for place, value := range before {
			if now, kept := after[place]; !kept || now != value {
				changed = append(changed, fmt.Sprintf("%s was %s, and is %s", place, value, now))
			}
		}
		assert.Empty(t, changed[:min(len(changed), 20)], "%d values differ on %s", len(changed), node)
	}

	t.Log("a switchover on the new image")
	lab.Move(lab.Others(master)[0])
	writer.AwaitOn(lab.Nodes...)
	writer.Stop()
	// Each router has bindings of its own, so Writer.Lost would wait for equal counts in vain.
	for _, node := range lab.Nodes {
		lab.Await("every acknowledged port to be bound on "+node.Name, func() error {
			bindings, err := node.Rows(pcs.SB, "Port_Binding", "logical_port")
			bound := slices.Collect(maps.Values(bindings))
			for _, ack := range writer.Acks() {
				if err == nil && !slices.Contains(bound, ack.Port) {
					err = fmt.Errorf("%s is not", ack.Port)
				}
			}
			return err
		})
	}
	lab.Await("a healthy cluster", func() error { return expect("healthy")(master.Try("ovndb-ocf", "status")) })
	assertUneventful(t, lab)
}

func inContainer(node *pcs.Node, command ...string) string {
	return node.Run(append([]string{"podman", "exec", strings.TrimSpace(node.Run("podman", "ps", "-q"))}, command...)...)
}

// schemaOf asks the server that has a file for its schema.
func schemaOf(t *testing.T, node *pcs.Node, file string) *ovsdb.Schema {
	t.Helper()
	socket := "unix:" + strings.TrimSuffix(file, ".db") + ".sock"
	schema, err := ovsdb.ParseSchema([]byte(inContainer(node, "ovsdb-client", "get-schema", socket)))
	require.NoError(t, err)
	return schema
}

// valuesOn reads some columns, given by database and table, from a node's own servers.
func valuesOn(t *testing.T, node *pcs.Node, columns map[string]map[string][]string) map[string]ovsdb.Datum {
	t.Helper()
	values := map[string]ovsdb.Datum{}
	for database, tables := range columns {
		for table, names := range tables {
			rows, err := node.Select(database, table, names...)
			require.NoError(t, err)
			for _, row := range rows {
				for _, name := range names {
					values[table+" "+row["_uuid"].Text()+" "+name] = row[name]
				}
			}
		}
	}
	return values
}
