package main

import (
	"go/build"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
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
		for _, name := range regexp.MustCompile("(\\w+)`").FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
			rowOf[name[1]] = row
		}
	}
	dirs, err := os.ReadDir("../../internal")
	require.NoError(t, err)

	for _, dir := range dirs {
		pkg, err := build.ImportDir("../../internal/"+dir.Name(), 0)
		require.NoError(t, err)
		require.Contains(t, rowOf, pkg.Name)
		for _, path := range pkg.Imports {
			if _, name, ours := strings.Cut(path, "/ovndb-ocf/internal/"); ours {
				assert.Less(t, rowOf[pkg.Name], rowOf[name], "%s imports %s", pkg.Name, name)
			}
		}
	}
}
