package ovn

import (
	"context"
	"errors"

	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// OpenOnHost opens a bundle's copy from its host: the files that the servers
// have open, or else those in the host's directory, if the bundle maps one.
func OpenOnHost(ctx context.Context, dbDir string) (*OpenPair, Survey, error) {
	paths, _, found := FindLive()
	if !found && dbDir == "" {
		return nil, Survey{}, errors.New("the bundle's servers do not run here, and it maps no directory for the databases")
	} else if !found {
		paths = Files{Layout{DBDir: dbDir}}.Paths()
	}
	return OpenFiles(ctx, paths)
}

// FindLive finds the databases that this host's servers have open, even on a
// container's own layer and whichever agent started them.
func FindLive() (paths Pair[string], servers Pair[process.ID], found bool) {
	for _, db := range Both {
		servers[db], paths[db] = process.FindOpen("ovsdb-server", db.FileName())
	}
	return paths, servers, paths[NB] != "" && paths[SB] != ""
}
