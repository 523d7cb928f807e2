package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

type result struct {
	code           int
	stdout, stderr string
}

func noCluster(context.Context, string, ...string) ([]byte, error) {
	return nil, errors.New("not connected")
}

func callWith(env map[string]string, tools process.Runner, args ...string) result {
	var stdout, stderr bytes.Buffer
	w := world{stdin: strings.NewReader(""), stdout: &stdout, stderr: &stderr, run: tools}
	w.env = func(name string) string { return env[name] }
	code := run(append([]string{"ovndb-ocf"}, args...), w)
	return result{code, stdout.String(), stderr.String()}
}

func call(args ...string) result { return callWith(nil, noCluster, args...) }

func TestWrongCallExitsTwoAndSaysWhy(t *testing.T) {
	for line, cause := range map[string]string{
		"":             "a command is missing",
		"frobnicate":   `no command "frobnicate"`,
		"--frob":       "not defined: -frob",
		"check":        "--nb FILE is missing",
		"check --nb a": "--sb FILE is missing",
		"check --nb":   "needs an argument",
		"check a b":    "from --nb and --sb",
		"check --nb a --sb b --nb-schema /nonexistent": "/nonexistent",
		"inspect":                              "one FILE",
		"inspect a b":                          "one FILE",
		"inspect /nonexistent":                 "no such file",
		"inspect /dev/null --json":             "not a file, a directory or a pipe",
		"raft run":                             "--db nb or --db sb is missing",
		"raft run --db xb":                     "want nb or sb",
		"raft run --db nb --address 192.0.2.1": "the peers are missing",
		"raft run --db nb --peers 192.0.2.1,192.0.2.300":               "192.0.2.300",
		"raft run --db nb --peers 192.0.2.1":                           "give --address",
		"raft run --db nb --peers 127.0.0.1 --private-key k":           "--certificate",
		"raft run --db-nb-cluster-local-addr=127.0.0.1 --db-nb-frob=1": "--db-nb-frob",
		"recover x":                           "--output FILE is missing",
		"recover x --output y --at yesterday": "year first",
		"diff a":                              "A and B",
		"accept":                              "one NODE",
		"stop":                                "for Pacemaker to run",
	} {
		got := call(strings.Fields(line)...)

		assert.Equal(t, 2, got.code, line)
		assert.Contains(t, got.stderr, cause, line)
		assert.Empty(t, got.stdout, line)
	}
}

func TestPanicExitsOne(t *testing.T) {
	got := callWith(nil, func(context.Context, string, ...string) ([]byte, error) { panic("boom") }, "accept", "n1")

	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "ocf-exit-reason:internal error: boom")
}

func TestMetaDataNeedsNothing(t *testing.T) {
	got := callWith(nil, nil, "meta-data")

	assert.Equal(t, 0, got.code)
	assert.Contains(t, got.stdout, `<resource-agent name="ovndb-servers"`)
}

// sharedFlag lets commands run at the same time. urfave/cli writes to a flag when it applies it, and has two in global variables.
type sharedFlag struct{ *cli.BoolFlag }

func (f sharedFlag) Apply(set *flag.FlagSet) error { return new(*f.BoolFlag).Apply(set) }

func init() {
	cli.HelpFlag, cli.VersionFlag = sharedFlag{cli.HelpFlag.(*cli.BoolFlag)}, sharedFlag{cli.VersionFlag.(*cli.BoolFlag)}
}

// TestMain is the program itself where a command starts that, as the brake does.
func TestMain(m *testing.M) {
	if os.Args[0] == "ovndb-ocf" {
		main()
	}
	m.Run()
}
