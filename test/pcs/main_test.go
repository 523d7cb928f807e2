package pcs_test

import (
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// cloudSize is the number of ports that a scenario starts with.
const cloudSize = 2000

const snapshotDir = pcs.DBDir + "/ovndb-snapshots"

var (
	scratch string
	ours    = sync.OnceValues(func() (pcs.Agent, error) { return pcs.Build(scratch) })
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "ovndb-scratch-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// prepare readies a test to run a lab beside others.
func prepare(t *testing.T, options pcs.Options) pcs.Options {
	t.Helper()
	testenv.NeedRoot(t)
	testenv.Need(t, pcs.Programs...)
	t.Parallel()
	var err error
	options.Ours, err = ours()
	require.NoError(t, err)
	return options
}

// cloud returns a running cluster with cloudSize ports on every node.
func cloud(t *testing.T, options pcs.Options) (lab *pcs.Lab, master *pcs.Node) {
	t.Helper()
	lab = pcs.New(t, prepare(t, options))
	return lab, lab.Populate(cloudSize)
}

// assertUneventful asserts that the operator has had no cause to look.
func assertUneventful(t *testing.T, lab *pcs.Lab) {
	t.Helper()
	assert.Empty(t, lab.Status().Failures, "failed actions")
	assert.Empty(t, lab.Fenced(), "fenced nodes")
}

// grow proves that the master takes writes, that northd runs, and that some nodes, or all, replicate.
func grow(lab *pcs.Lab, ports *int, nodes ...*pcs.Node) {
	lab.AddPorts(10)
	*ports += 10
	lab.AwaitPorts(*ports, nodes...)
}
