package restore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/usage"
)

// Request is what an operator wants restored, and where.
type Request struct {
	Want past.Want
	// Output is a directory for new files. Without one, the state goes into the cluster of the host.
	Output   *string
	FindHost func() (node.Host, error)
}

// Target also returns what is wanted there, which is the interconnect on a host that has nothing else.
func (r Request) Target() (Target, past.Want, error) {
	if r.Output != nil {
		var files NewFiles
		for _, db := range r.Want.DBs {
			files.Paths[db.Side()] = filepath.Join(*r.Output, db.FileName())
		}
		return files, r.Want, files.refuseExisting()
	}
	h, err := r.FindHost()
	if err != nil {
		return nil, r.Want, err
	}
	want := r.Want
	want.DBs = nil
	for _, db := range r.Want.DBs {
		want.DBs = append(want.DBs, db.Side().In(h.Pair().IsInterconnect()))
	}
	return TargetOn(h), want, nil
}

// NewFile is the target for one database under a name of the operator's.
func NewFile(db ovn.DB, path string) (NewFiles, error) {
	var file NewFiles
	file.Paths[db.Side()] = path
	return file, file.refuseExisting()
}

func (f NewFiles) refuseExisting() error {
	for _, path := range f.Paths {
		if path == "" {
			continue
		}
		_, err := os.Lstat(path)
		if err == nil {
			return usage.Errorf("%s exists, and is never overwritten; give another --output", path)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return usage.Errorf("--output: %w", err)
		}
	}
	return nil
}

// WantOfSnapshot is what "snapshot restore" wants: the chosen database, or else both. While a Raft cluster has a member, it is NB alone.
func WantOfSnapshot(ctx context.Context, h node.Host, chosen []ovn.DB) (past.Want, error) {
	want := past.Want{DBs: chosen, Rule: past.AsItIs}
	if len(chosen) > 0 {
		return want, nil
	}
	want.DBs = past.PairOf(h.Pair())
	if !h.RunsRaft() {
		return want, nil
	}
	isOne, err := HasMember(ctx, h, h.Pair())
	if isOne {
		want.DBs = want.DBs[:1]
	}
	return want, err
}
