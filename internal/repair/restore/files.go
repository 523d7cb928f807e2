package restore

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// NewFiles is standalone files that do not exist yet. It needs no cluster.
type NewFiles struct {
	// Paths has "" for a database that is not wanted.
	Paths ovn.Pair[string]
}

func (f NewFiles) dir() string { return filepath.Dir(cmp.Or(f.Paths[:]...)) }

// Scratch is on the files' own disk, in the nearest directory that exists.
func (f NewFiles) Scratch() (string, error) {
	dir := f.dir()
	for !statefile.Exists(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return os.MkdirTemp(dir, ".ovndb-restore-")
}

// Plan implements Target.
func (f NewFiles) Plan(ctx context.Context, state past.State, scratch string) (Plan, error) {
	state, err := state.InStandaloneFiles(ctx, scratch)
	run := func(context.Context) ([]string, error) { return f.link(state) }
	return Plan{State: state, IsHarmless: true, run: run}, err
}

// link gives all of the files their names, or none.
func (f NewFiles) link(state past.State) ([]string, error) {
	if err := os.MkdirAll(f.dir(), 0o700); err != nil {
		return nil, err
	}
	var linked []string
	for side, path := range state.Paths {
		if path == "" {
			continue
		}
		if err := os.Link(path, f.Paths[side]); err != nil {
			for _, path := range linked {
				os.Remove(path)
			}
			return nil, fmt.Errorf("nothing was written: %w", err)
		}
		linked = append(linked, f.Paths[side])
	}
	return []string{"Wrote " + strings.Join(linked, " and ")}, statefile.Sync(f.dir())
}
