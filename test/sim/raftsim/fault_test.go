package raftsim

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// faultVariable names the fault that is on, in a test binary that has them all.
const faultVariable = "RAFTSIM_FAULT"

// runnerFaults each put a statement at the top of a function in package member, and name the promise that must then break.
var runnerFaults = map[string]struct{ file, function, statement, violation string }{
	"no provisional cluster": {"provisional.go", "provisionOf", "return nil", "a second cluster"},
	"no copy is held":        {"held.go", "hold", "return", "neither served nor reported"},
	"no overwrite is found":  {"held.go", "holdOverwritten", "return nil", "does not become whole"},
	"no loss is kept":        {"compare_held.go", "keepLost", "return nil", "neither served nor reported"},
	"no dead member goes":    {"maintain.go", "kickGhosts", "return true", "does not become whole by itself"},
	"no look before opening": {"review.go", "review", "return nil", "which replaced it"},
}

func TestFaultInTheRealRunnerBreaksAPromise(t *testing.T) {
	if name := os.Getenv(faultVariable); name != "" {
		for seed := range uint64(50000) {
			if violation := Run(seed, Full, nil).Violation; strings.Contains(violation, runnerFaults[name].violation) {
				fmt.Printf("seed %d: %s\n", seed, violation)
				return
			}
		}
		t.Fatal("no schedule shows the fault")
	}
	binary := buildWithFaults(t)
	for name, fault := range runnerFaults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run := exec.Command(binary, "-test.run", "FaultInTheRealRunner")
			run.Env = append(os.Environ(), faultVariable+"="+name)

			out, err := run.CombinedOutput()

			require.NoError(t, err, "%s", out)
			assert.Contains(t, string(out), fault.violation)
			t.Logf("%s", out)
		})
	}
}

// buildWithFaults compiles this package's tests against a changed copy of the runner's source.
func buildWithFaults(t *testing.T) (binary string) {
	dir := t.TempDir()
	source, err := filepath.Abs("../../../internal/raft/member")
	require.NoError(t, err)
	files := map[string]string{"fault.go": fmt.Sprintf("package member\nimport \"os\"\nvar faultOn = os.Getenv(%q)\n", faultVariable)}
	for name, fault := range runnerFaults {
		if files[fault.file] == "" {
			text, err := os.ReadFile(filepath.Join(source, fault.file))
			require.NoError(t, err)
			files[fault.file] = string(text)
		}
		before, after, found := strings.Cut(files[fault.file], ") "+fault.function+"(")
		require.True(t, found, "%s has no method %s", fault.file, fault.function)
		body := fmt.Sprintf("{\nif faultOn == %q { %s }\n", name, fault.statement)
		files[fault.file] = before + ") " + fault.function + "(" + strings.Replace(after, "{\n", body, 1)
	}
	var replaced []string
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		replaced = append(replaced, fmt.Sprintf("%q: %q", filepath.Join(source, name), filepath.Join(dir, name)))
	}
	overlay := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(overlay, []byte(`{"Replace": {`+strings.Join(replaced, ", ")+`}}`), 0o600))
	binary = filepath.Join(dir, "faulty.test")
	out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return binary
}
