package compat_test

import (
	"encoding/xml"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// table returns the lines of some releases' file, split at each " | ".
func table(t *testing.T, name string, releases ...string) (rows [][]string) {
	for _, release := range releases {
		for line := range strings.Lines(testenv.ReadFile(t, filepath.Join(release, name))) {
			if !strings.HasPrefix(line, "#") {
				rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), " | "))
			}
		}
	}
	require.NotEmpty(t, rows)
	return rows
}

func TestEveryCommandAndFlagIsStillTaken(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	for _, wrong := range []string{"frobnicate --help", "raft frobnicate --help", "inspect --frobnicate --help"} {
		require.NotZero(t, c.run("n1", wrong).code, "%s succeeds, so --help shows nothing about a call", wrong)
	}
	for _, row := range table(t, "commands.txt", releases...) {
		got := c.run("n1", row[0]+" --help")

		assert.Zero(t, got.code, "%s: %s", row[0], got.stderr)
		if len(row) > 1 {
			flag := regexp.MustCompile(`--\S+`).FindString(row[0])
			assert.Regexp(t, flag+` .*default: `+regexp.QuoteMeta(row[1]), got.stdout, row[0])
		}
	}
}

func TestEveryOptionOfOvnCtlIsStillTaken(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	// The port is checked after the options, and keeps the member from starting.
	const line = "raft run --db nb --port none "
	require.NotContains(t, c.run("n1", line+"--db-nb-frobnicate=1").stderr, "--port")
	for _, row := range table(t, "ovn-ctl-options.txt", releases...) {
		assert.Contains(t, c.run("n1", line+row[0]).stderr, "--port", row[0])
	}
}

func TestEveryParameterAndActionIsStillDeclared(t *testing.T) {
	type metaData struct {
		Name       string `xml:"name,attr"`
		Parameters []struct {
			Name     string `xml:"name,attr"`
			Required string `xml:"required,attr"`
			Content  struct {
				Type    string `xml:"type,attr"`
				Default string `xml:"default,attr"`
			} `xml:"content"`
		} `xml:"parameters>parameter"`
		Actions []struct {
			Name string `xml:"name,attr"`
			Role string `xml:"role,attr"`
		} `xml:"actions>action"`
	}
	var current metaData
	require.NoError(t, xml.Unmarshal([]byte(newCluster(t).run("n1", "meta-data").stdout), &current))
	for _, release := range releases {
		var released metaData
		require.NoError(t, xml.Unmarshal([]byte(testenv.ReadFile(t, release+"/meta-data.xml")), &released))

		require.NotEmpty(t, released.Parameters)
		assert.Equal(t, released.Name, current.Name)
		for i, parameter := range released.Parameters {
			// The changelog tells of these.
			newDefaults := map[string]string{"inactive_probe_interval": "60000", "standby_northd": "yes"}
			if value, isNew := newDefaults[parameter.Name]; isNew {
				released.Parameters[i].Content.Default = value
			}
		}
		assert.Subset(t, current.Parameters, released.Parameters)
		assert.Subset(t, current.Actions, released.Actions)
	}
}

// step runs a command on n1, or after "ocf" an action with some parameters.
func (c *cluster) step(line string) result {
	words := strings.Fields(line)
	if words[0] != "ocf" {
		return c.run("n1", line)
	}
	for _, parameter := range words[2:] {
		name, value, _ := strings.Cut(parameter, "=")
		c.parameters[name] = value
		defer delete(c.parameters, name)
	}
	return c.act("n1", words[1])
}

func TestExitCodesAreThoseOfTheRelease(t *testing.T) {
	t.Parallel()
	testenv.NeedOVN(t)
	for release, state := range map[string]string{first: "sealed", second: "held"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			c := load(t, state)
			for _, row := range table(t, "exit-codes.txt", release) {
				got := c.step(row[1])

				assert.Equal(t, row[0], strconv.Itoa(got.code), "%s: %s", row[1], got.stderr)
			}
		})
	}
}

// Most of these are also in an answer. Some arise only on a real cluster, and for
// them the source must do: whatever its package and its Go name, the string is there. Only the changelog can retire one.
func TestEveryCodeAndFieldNameIsStillInTheSource(t *testing.T) {
	literals := map[string]bool{}
	for _, dir := range []string{"../../cmd", "../../internal"} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			for node := range ast.Preorder(file) {
				if literal, is := node.(*ast.BasicLit); is && literal.Kind == token.STRING {
					text, _ := strconv.Unquote(literal.Value)
					if tag, isTag := strings.CutPrefix(text, `json:"`); isTag {
						text = "json:" + tag[:strings.IndexAny(tag, `,"`)]
					}
					literals[text] = true
				}
			}
			return err
		}))
	}
	changelog := testenv.ReadFile(t, "../../CHANGELOG.md")
	for _, row := range table(t, "names.txt", releases...) {
		for _, name := range strings.Fields(row[1]) {
			isAnnounced := strings.Contains(changelog, "`"+name+"` is no longer")
			assert.True(t, literals[name] || isAnnounced, "%s: %s is gone", row[0], name)
		}
	}
}
