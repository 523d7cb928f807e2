package main

import (
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

const architecturePage = "../../docs/architecture.md"

func TestArchitecturePageNamesRealCode(t *testing.T) {
	steps := regexp.MustCompile("`(\\S+\\.go)`: `(\\w+)`").FindAllStringSubmatch(testenv.ReadFile(t, architecturePage), -1)

	assert.NotEmpty(t, steps)
	for _, step := range steps {
		assert.Regexp(t, `(?m)^func (\(.*\) )?`+step[2]+`\(`, testenv.ReadFile(t, "../../"+step[1]), step[0])
	}
}

func TestImportsPointDownTheTableOfPackages(t *testing.T) {
	_, table, _ := strings.Cut(testenv.ReadFile(t, architecturePage), "| Package |")
	table, _, _ = strings.Cut(table, "\n\n")
	rowOf := map[string]int{}
	for row, line := range strings.Split(table, "\n")[1:] {
		for _, name := range regexp.MustCompile("([\\w/]+)`").FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
			rowOf[name[1]] = row
		}
	}

	require.NoError(t, fs.WalkDir(os.DirFS("../../internal"), ".", func(name string, _ fs.DirEntry, err error) error {
		pkg, noPackage := build.ImportDir("../../internal/"+name, 0)
		if noPackage == nil {
			require.Contains(t, rowOf, name)
		}
		for _, path := range pkg.Imports {
			if _, imported, ours := strings.Cut(path, "/ovndb-ocf/internal/"); ours {
				assert.Less(t, rowOf[name], rowOf[imported], "%s imports %s", name, imported)
			}
		}
		return err
	}))
}

func TestCommandLineReachesNoDaemonAndNoRuleOfItsOwn(t *testing.T) {
	const forbidden = `\.(Decide|Qualify|Swap|Stage|Commit|SetWitness|SetScore|Transact|Control)\(|daemon\.Servers|agent\.Agent\b`
	sources, err := filepath.Glob("*.go")
	require.NoError(t, err)

	for _, source := range slices.DeleteFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		assert.NotRegexp(t, forbidden, testenv.ReadFile(t, source), source)
	}
}
