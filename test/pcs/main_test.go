package pcs_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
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

// equip checks for the lab's tools, and builds what its options need.
func equip(t testing.TB, options pcs.Options) pcs.Options {
	t.Helper()
	testenv.NeedRoot(t)
	testenv.Need(t, pcs.Programs...)
	var err error
	options.Ours, err = ours()
	require.NoError(t, err)
	if options.Bundle != nil {
		testenv.Need(t, pcs.BundlePrograms...)
		options.Bundle.Images, err = images()
		require.NoError(t, err)
	}
	return options
}

// prepare readies a test to run a lab beside others.
func prepare(t *testing.T, options pcs.Options) pcs.Options {
	t.Helper()
	t.Parallel()
	return equip(t, options)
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

// expect returns a check of a command's output, whether or not the command failed.
func expect(pattern string) func(string, error) error {
	return func(out string, _ error) error {
		if !regexp.MustCompile(pattern).MatchString(out) {
			return fmt.Errorf("%q is not in:\n%s", pattern, out)
		}
		return nil
	}
}

// runAdvice waits until a status command names a problem, and then types the command that it prints for that.
func runAdvice(t *testing.T, lab *pcs.Lab, node *pcs.Node, code string, status ...string) {
	t.Helper()
	advice := regexp.MustCompile(`(?m)^` + code + `: .*\n(?:On (.*):\n)?    (.*)\n`)
	var out string
	lab.Await("the problem "+code, func() error {
		var err error
		if out, err = node.Try(append([]string{"ovndb-ocf"}, status...)...); err == nil {
			return fmt.Errorf("it exits 0:\n%s", out)
		}
		return expect(advice.String())(out, nil)
	})
	match := advice.FindStringSubmatch(out)
	for _, named := range lab.Nodes {
		if match[1] == named.Name || match[1] == named.Address().String() {
			node = named
		}
	}
	t.Logf("%s\n%s types: %s", out, node, match[2])
	out, err := node.TryWith(strings.NewReader("yes\n"), "sh", "-c", match[2])
	require.NoError(t, err, out)
}

var images = sync.OnceValues(func() (pcs.Images, error) {
	agent, err := ours()
	if err != nil {
		return "", err
	}
	return pcs.BuildImages(scratch, agent)
})
