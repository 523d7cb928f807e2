package ovn

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// NoSchemas makes a survey leave the schemas unjudged.
var NoSchemas Pair[*ovsdb.Schema]

// FileID tells one file from another, through any bind mount. It is empty for a missing file.
func FileID(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(statOf(info).Dev, ":", inodeOf(info))
}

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

// OpenFiles opens a pair of files and describes exactly what it has opened.
func OpenFiles(ctx context.Context, paths Pair[string]) (*OpenPair, Survey, error) {
	pair := Open(paths)
	survey, err := pair.Survey(ctx, NoSchemas)
	if err != nil {
		pair.Close()
		return nil, survey, err
	}
	return pair, survey, nil
}

// FindLive finds the databases that this host's servers have open, even on a
// container's own layer and whichever agent started them.
func FindLive() (paths Pair[string], servers Pair[process.ID], found bool) {
	for _, db := range Both {
		servers[db], paths[db] = process.FindOpen("ovsdb-server", db.FileName())
	}
	return paths, servers, paths[NB] != "" && paths[SB] != ""
}
