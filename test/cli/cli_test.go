// Package cli_test runs the scripts in testdata on the built program, on a node with no Pacemaker.
//
// Beside testscript's own commands, a script has "exits CODE ARG...", which runs
// ovndb-ocf and checks its exit code. It starts with the files of writeDatabases,
// and OVN's directories are all $WORK/node.
package cli_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestScripts(t *testing.T) {
	testenv.NeedOVN(t)
	bin, databases := t.TempDir(), writeDatabases(t)
	build := exec.CommandContext(t.Context(), "scripts/build", "1.2.3", filepath.Join(bin, "ovndb-ocf"))
	build.Dir = "../.."
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NoError(t, os.WriteFile(filepath.Join(bin, "cibadmin"), []byte("#!/bin/sh\necho not connected >&2\nexit 102\n"), 0o755))

	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			env.Setenv("PROGRAM", filepath.Join(bin, "ovndb-ocf"))
			env.Setenv("TZ", "UTC")
			node := filepath.Join(env.WorkDir, "node")
			for _, name := range []string{"OVN_DBDIR", "OVN_RUNDIR", "OVN_LOGDIR", "OVN_SYSCONFDIR"} {
				env.Setenv(name, node)
			}
			return errors.Join(os.MkdirAll(node, 0o755), os.CopyFS(env.WorkDir, os.DirFS(databases)))
		},
	})
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: exits CODE ARG...")
	}
	code, exit := 0, new(exec.ExitError)
	if err := ts.Exec("ovndb-ocf", args[1:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("it exits %d, not %s", code, args[0])
	}
}

// writeDatabases returns a directory with:
//
//	ten, thirty  the NB and SB of one cloud, with that many switches and ports
//	other        those of another cloud, with ten
//	grown.db     an NB with 10 switches at noon on 2026-01-31, 50 at 12:01 and 100 at 12:02
//	wiped.db     the same, wiped at 12:03, and with 2 new switches at 12:04
//	damaged.db   grown.db with one wrong byte in its last record
//	torn.db      grown.db with the first 8 bytes of another record
func writeDatabases(t *testing.T) string {
	dir := t.TempDir()
	testenv.Cloud(t, filepath.Join(dir, "ten"), 1, 10)
	testenv.Cloud(t, filepath.Join(dir, "thirty"), 1, 30)
	testenv.Cloud(t, filepath.Join(dir, "other"), 2, 10)

	record := func(minute int, global string, from, to int, row string) string {
		var rows []string
		for i := from; i < to; i++ {
			rows = append(rows, fmt.Sprintf(`"00000001-0000-4000-8001-%012x":%s`, i, strings.ReplaceAll(row, "#", strconv.Itoa(i))))
		}
		return fmt.Sprintf(`{"NB_Global":{%s},"Logical_Switch":{%s},"_date":%d}`,
			global, strings.Join(rows, ","), time.Date(2026, 1, 31, 12, minute, 0, 0, time.UTC).UnixMilli())
	}
	const first, second, named = `"00000001-0000-4000-8000-000000000000":`, `"00000009-0000-4000-8000-000000000000":`, `{"name":"s#"}`
	grown := testenv.ReadFile(t, testenv.Create(t, filepath.Join(dir, "grown.db"), testenv.NBSchema,
		record(0, first+`{"external_ids":["map",[["ovndb-ocf:stamp","3.7"]]]}`, 0, 10, named),
		record(1, "", 10, 50, named), record(2, "", 50, 100, named)))
	testenv.WriteFile(t, filepath.Join(dir, "wiped.db"),
		grown+testenv.Record(record(3, first+"null", 0, 100, "null"))+testenv.Record(record(3, second+"{}", 0, 0, ""))+
			testenv.Record(record(4, "", 100, 102, named)))
	testenv.WriteFile(t, filepath.Join(dir, "damaged.db"), strings.Replace(grown, `"s99"`, `"s98"`, 1))
	testenv.WriteFile(t, filepath.Join(dir, "torn.db"), grown+"OVSDB JS")
	return dir
}
