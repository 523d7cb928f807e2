package update

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// heldFiles keeps the live databases open. Their last write can then be read
// after the container, and its layer, have been removed.
type heldFiles struct {
	pair    *dbfile.OpenPair
	servers ovn.Pair[process.ID]
}

func holdLiveFiles() (*heldFiles, error) {
	held := new(heldFiles)
	_, held.servers, _ = dbfile.FindLive()
	held.refresh()
	if held.pair == nil {
		return nil, errors.New("the bundle's servers do not run on this node; run this where they do")
	}
	return held, nil
}

// refresh opens the files again, because a compaction replaces them.
func (h *heldFiles) refresh() {
	paths, servers, found := dbfile.FindLive()
	if !found || servers != h.servers {
		return
	}
	pair := dbfile.Open(paths)
	if pair.Files[ovn.NB] != nil && pair.Files[ovn.SB] != nil {
		pair, h.pair = h.pair, pair
	}
	if pair != nil {
		pair.Close()
	}
}

// paths returns names that open the held files as they are now.
func (h *heldFiles) paths() (paths ovn.Pair[string]) {
	for db, file := range h.pair.Files {
		paths[db] = fmt.Sprintf("/proc/self/fd/%d", file.Fd())
	}
	return paths
}

func (h *heldFiles) close() {
	if h.pair != nil {
		h.pair.Close()
	}
}

func (h *heldFiles) awaitExit(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for h.servers[ovn.NB].IsAlive() || h.servers[ovn.SB].IsAlive() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if h.pair != nil {
			h.refresh()
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}
