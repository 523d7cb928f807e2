package pcs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestRestoreInAStoppedBundleSavesACopyWithoutNetworks(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Size: 1, Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}}))
	lab.Deploy()
	node := lab.AwaitMaster()
	node.Run("ovndb-ocf", "snapshot", "take")
	lab.Disable()
	// The stop has taken a snapshot, which must not have the row.
	node.Run("ovsdb-tool", "transact", pcs.SBFile,
		`["OVN_Southbound",{"op":"insert","table":"Encap","uuid-name":"e","row":{"type":"geneve"}},
		{"op":"insert","table":"Chassis","row":{"name":"compute-7","encaps":["named-uuid","e"]}}]`)

	node.Run("ovndb-ocf", "snapshot", "restore", manualSnapshot(t, node), "--yes")

	assert.NoError(t, expect("- Chassis compute-7")(node.Try("ovndb-ocf", "diff", "latest", pcs.SBFile)))
}
