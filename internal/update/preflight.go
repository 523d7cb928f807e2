package update

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Status is how a check went.
type Status string

// The statuses. Only Failed fails a preflight.
const (
	Passed    Status = "ok"
	Warning   Status = "warning"
	Failed    Status = "failed"
	Unchecked Status = "unchecked"
)

// Check is one line of a preflight. The names are a public interface.
type Check struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	// Mend says what to do about it.
	Mend string `json:"mend,omitzero"`
}

// Checks is a whole preflight.
type Checks []Check

// Failures returns the checks that failed.
func (c Checks) Failures() Checks {
	return slices.DeleteFunc(slices.Clone(c), func(check Check) bool { return check.Status != Failed })
}

// Host is the controller that a preflight or an update runs on.
type Host struct {
	Node      guard.Node
	Pacemaker pacemaker.Client
	Resource  pacemaker.Resource
	Container container.Container
	// Ctl is the resource's ovn_ctl, and Network its way to the master.
	Ctl     string
	Network daemon.Network
	// Store is where this host's new snapshots go.
	Store snapshot.Store
	// Self is this program, which the image runs as its probe.
	Self string
}

// preflightTimeout leaves room for the trial conversion of a very large SB.
const preflightTimeout = 15 * time.Minute

// Preflight checks an image against the live data. It writes only to a
// temporary directory.
func (h Host) Preflight(ctx context.Context, image string) (Checks, error) {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	now, err := h.look(ctx)
	if err != nil {
		return nil, err
	}
	view := now.View
	if _, err := h.Container.ImageID(ctx, image); err != nil {
		why := fmt.Sprintf("%s does not have %s: %v", h.Node, image, err)
		return Checks{{"image", Failed, why, h.Container.Runtime + " pull " + image + ", on every node"}}, nil
	}
	pair, live, err := dbfile.OpenOnHost(ctx, h.Container.DBDir())
	if err != nil {
		return Checks{{"data", Failed, err.Error(), "run this on a node where the bundle runs; see: pcs status"}}, nil
	}
	defer pair.Close()
	checks := Checks{checkData(live.Copy, view)}
	if findings, err := h.probe(ctx, image, pair, live); err != nil {
		checks = append(checks, Check{"image", Failed, fmt.Sprintf("%s could not be tried: %v", image, err),
			"see that it runs on this node, and that TMPDIR has room for the databases"})
	} else {
		checks = append(checks, findings.checks(image, h.liveFileID(), h.Container)...)
	}
	checks = append(checks, h.checkFollowers(ctx, view, live.Copy)...)
	checks = append(checks, h.checkSpace(live))
	others := slices.DeleteFunc(view.Nodes(), func(node guard.Node) bool { return node == h.Node || !view.Hosts[node].MayRun })
	if len(others) > 0 {
		checks = append(checks, Check{"other-nodes", Unchecked,
			fmt.Sprintf("whether %v have the image, room on their disks and sound files", others), "run this command there too"})
	}
	return checks, nil
}

func (h Host) liveFileID() string {
	if paths, _, found := dbfile.FindLive(); found {
		return dbfile.FileID(paths[ovn.NB])
	}
	return dbfile.FileID(filepath.Join(h.Container.DBDir(), ovn.NB.FileName()))
}

func (h Host) probe(ctx context.Context, image string, pair *dbfile.OpenPair, live dbfile.Survey) (findings Findings, err error) {
	scratch, err := os.MkdirTemp("", "ovndb-preflight-")
	if err != nil {
		return findings, err
	}
	defer os.RemoveAll(scratch)
	for db, file := range pair.Files {
		if file == nil {
			continue
		}
		if err := statefile.Create(filepath.Join(scratch, ovn.DB(db).FileName()), 0o600, func(w io.Writer) error {
			_, err := io.Copy(w, io.NewSectionReader(file, 0, live.Files[db].Length))
			return err
		}); err != nil {
			return findings, err
		}
	}
	out, err := h.Container.Visit(ctx, image, h.Self, pacemaker.Mount{Source: scratch, Target: scratchDir}, "probe", h.Ctl)
	if err == nil {
		err = json.Unmarshal(out, &findings)
	}
	return findings, err
}
