// Package mutants switches off each rule in turn, and expects a quick test to fail.
package mutants

import (
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

var isRun = flag.Bool("mutate", false, "build and test each mutant, where otherwise only their places are checked")

const root = "../../"

// mutant replaces the one place in a file that has some text.
type mutant struct {
	rule, file, old, with string
}

// kill takes the arguments of "go test" under which each mutant of a directory must fail.
func kill(t *testing.T, dir string, tests []string, mutants []mutant) {
	if *isRun {
		output, err := goTest(t, tests...)
		require.NoError(t, err, "with no mutant:\n%s", output)
	}
	for _, m := range mutants {
		t.Run(m.rule, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join(root, dir, m.file))
			require.NoError(t, err)
			source := testenv.ReadFile(t, path)
			require.Equal(t, 1, strings.Count(source, m.old), "places in %s with %q", m.file, m.old)
			if !*isRun {
				return
			}
			t.Parallel()
			overlay := overlayFor(t, path, strings.Replace(source, m.old, m.with, 1))

			output, err := goTest(t, append([]string{"-overlay", overlay}, tests...)...)

			require.Error(t, err, "it survives")
			require.Regexp(t, `--- FAIL|panic: `, output, "it must build")
		})
	}
}

func overlayFor(t *testing.T, path, source string) string {
	dir := t.TempDir()
	changed := testenv.WriteFile(t, filepath.Join(dir, filepath.Base(path)), source)
	text, err := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	require.NoError(t, err)
	return testenv.WriteFile(t, filepath.Join(dir, "overlay.json"), string(text))
}

func goTest(t *testing.T, args ...string) (string, error) {
	command := exec.CommandContext(t.Context(), "go", append([]string{"test", "-vet=off", "-failfast", "-count=1"}, args...)...)
	command.Dir = root
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := command.CombinedOutput()
	if command.Process != nil {
		// A test that panics, or runs out of time, leaves its servers in the group.
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	}
	return string(output), err
}
