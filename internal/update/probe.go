// Package update checks a bundle's next image, and changes to it.
package update

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

// scratchDir is where the probe finds a copy of the live databases, to do with as it likes.
const scratchDir = "/.ovndb-scratch"

// IsProbeContainer reports whether this is the container that Preflight starts.
func IsProbeContainer() bool { return statefile.Exists(scratchDir) }

// Findings is what the probe sees from inside an image.
type Findings struct {
	// AgentVersion is empty if the image's agent is not this project's.
	AgentVersion string `json:"agent_version"`
	// NoOVN says what the installation lacks.
	NoOVN string `json:"no_ovn"`

	DBDir  string `json:"db_dir"`
	Mapped bool   `json:"mapped"`
	// NBFiles identifies the NB file in DBDir and in each other mapped directory
	// that has one. A lineage would not tell an old copy from the live one.
	NBFiles map[string]string `json:"nb_files"`

	// Before and After are the copy around a trial start and upgrade.
	Before guard.Copy `json:"before"`
	After  guard.Copy `json:"after"`
	// Rewritten says that the image's OVS is too old for the files as they are.
	Rewritten       bool   `json:"rewritten"`
	ReadFault       string `json:"read_fault"`
	ConversionFault string `json:"conversion_fault"`
}

// Probe runs inside the image. It does to the scratch copy what start and
// promote would do to the real one, with the image's own programs.
func Probe(ctx context.Context, layout ovn.Layout) (f Findings) {
	f.AgentVersion = agentVersion(ctx)
	mounts := snapshot.ReadMounts(true)
	f.DBDir, f.Mapped = layout.DBDir, mounts.Lasts(layout.DBDir)
	f.NBFiles = map[string]string{}
	for _, dir := range append([]string{layout.DBDir}, layout.OtherDirs...) {
		if mounts.Lasts(dir) {
			f.NBFiles[dir] = dbfile.FileID(filepath.Join(dir, ovn.NB.FileName()))
		}
	}
	if err := layout.Check(); err != nil {
		f.NoOVN = err.Error()
		return f
	}
	layout.DBDir, layout.RunDir, layout.LogDir, layout.EtcDir = scratchDir, scratchDir, scratchDir, scratchDir
	f.try(ctx, &daemon.Servers{Files: dbfile.Files{Layout: layout}})
	return f
}

func (f *Findings) try(ctx context.Context, servers *daemon.Servers) {
	unsaved := func(context.Context) error { return nil }
	defer servers.Stop(ctx) //nolint:errcheck // they end with the container
	before, err := servers.Survey(ctx)
	f.Before = before.Copy
	if err == nil {
		f.Rewritten = (before.Files[ovn.NB].HasDiffs || before.Files[ovn.SB].HasDiffs) && !servers.Layout.ReadsDiffs(ctx)
		err = servers.Start(ctx, unsaved)
	}
	if err == nil {
		err = servers.Holds(ctx, before.Copy)
	}
	if err != nil {
		f.ReadFault = err.Error()
		return
	}
	f.ConversionFault = before.Copy.SchemaFault
	if f.ConversionFault != "" {
		return
	}
	err = servers.PrepareToServe(ctx, unsaved)
	after, surveyErr := servers.Survey(ctx)
	f.After = after.Copy
	if errors.Join(err, surveyErr) != nil {
		f.ConversionFault = errors.Join(err, surveyErr).Error()
	}
}

// agentVersion asks for meta-data, which any agent gives without side effects.
func agentVersion(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if os.Getenv("OCF_ROOT") == "" {
		os.Setenv("OCF_ROOT", install.DefaultRoot)
	}
	text, _ := process.Run(ctx, install.AgentPath, "meta-data") // an agent that does not run has no version
	return install.VersionIn(text)
}
