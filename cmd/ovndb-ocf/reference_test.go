package main

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestCommandReferenceMatchesTheProgram(t *testing.T) {
	assert.Equal(t, call("reference", "markdown").stdout, testenv.ReadFile(t, "../../docs/commands.md"), "run: make docs")
}

func TestEveryJSONFieldAndCodeIsDocumented(t *testing.T) {
	pages := testenv.ReadFile(t, "../../docs/json.md") + testenv.ReadFile(t, "../../docs/formats.md")
	var visit func(reflect.Type)
	visit = func(kind reflect.Type) {
		switch kind.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(kind.Elem())
		case reflect.Struct:
			for field := range kind.Fields() {
				if tag, tagged := field.Tag.Lookup("json"); tagged {
					name, _, _ := strings.Cut(tag, ",")
					assert.True(t, name == "" || strings.Contains(pages, "`"+name+"`"), "%v has %s", kind, name)
					visit(field.Type)
				}
			}
		}
	}
	for _, output := range []any{
		status.Status{}, raftStatus{}, events.Event{}, historyResult{}, diffResult{},
		inspection{}, checkResult{}, preflightResult{}, snapshot.Snapshot{}, snapshot.Verification{}, neutronResult{},
	} {
		visit(reflect.TypeOf(output))
	}
	for _, file := range []string{"guard/verdict.go", "guard/raftguard/diagnosis.go", "health/status/advice.go"} {
		for _, code := range regexp.MustCompile(`Code = "(.*)"`).FindAllStringSubmatch(testenv.ReadFile(t, "../../internal/"+file), -1) {
			assert.Contains(t, testenv.ReadFile(t, "../../docs/runbook.md"), "| `"+code[1]+"` |")
		}
	}
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	groups := []*cli.Command{{}, {Name: "raft"}, {Name: "snapshot"}}
	for _, e := range append(documented("", newApp(world{}).Commands), groups...) {
		got := call(append(strings.Fields(e.Name), "--help")...)

		assert.Zero(t, got.code)
		assert.Regexp(t, `Example: .*ovndb-ocf `+e.Name, got.stdout)
	}
}

func TestManPagesAndCompletionWork(t *testing.T) {
	testenv.Need(t, "mandoc")
	for page, word := range map[string]string{"man8": "--bootstrap-wait", "man7": "listen_on_master_ip_only"} {
		path := testenv.WriteFile(t, filepath.Join(t.TempDir(), page), call("reference", page).stdout)
		assert.Contains(t, testenv.Run(t, "sh", "-c", `mandoc -W error -T ascii "$0" >"$0.txt" && sed 's/.\x08//g' "$0.txt"`, path), word)
	}
	dir := t.TempDir()
	testenv.Run(t, "go", "build", "-o", dir, ".")
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for line, want := range map[string]string{
		"ovndb-ocf ra": "raft", "ovndb-ocf raft rep": "repair", "ovndb-ocf recover x --o": "--output",
	} {
		script := call("completion", "bash").stdout
		script += `COMP_WORDS=($0) COMP_CWORD=$((${#COMP_WORDS[@]}-1)); _ovndb_ocf; echo "${COMPREPLY[*]}"`
		assert.Equal(t, want+"\n", testenv.Run(t, "bash", "-c", script, line))
	}
}
