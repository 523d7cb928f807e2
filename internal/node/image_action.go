package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

// imageMetaData describes ocf:ovn:ovndb-image, which is this program under another name.
func imageMetaData(version string) ocf.MetaData[string] {
	return ocf.MetaData[string]{
		Name: install.ImageAgent, Version: version,
		Summary: "Keeps ovndb-ocf in a bundle's image",
		Details: "Runs on the bundle's hosts. When the tag that the bundle names moves to an image without ovndb-ocf, " +
			`it adds the agent to that image and moves the tag to the result. "ovndb-ocf adopt" creates it.`,
		Parameters: []ocf.Parameter[string]{
			{Name: "bundle", Type: "string", Summary: "Name of the bundle that runs ocf:ovn:ovndb-servers"},
		},
		Actions: []ocf.Action{
			{Name: "start", Timeout: "300s"}, {Name: "stop", Timeout: "60s"},
			{Name: "monitor", Timeout: "300s", Interval: "30s", Depth: "0"}, {Name: "meta-data", Timeout: "5s"},
		},
	}
}

// RunImageAction runs one action of ocf:ovn:ovndb-image.
func RunImageAction(system System, action string) ocf.Code {
	resources.UseOneThread()
	// The resource runs while this file exists. It holds the ID of the last image that had the agent.
	state := filepath.Join("/run", "ovndb-ocf."+filepath.Base(system.Env.Resource()))
	var err error
	switch {
	case action == "meta-data":
		err = imageMetaData(system.Version).Write(system.Stdout)
	case !system.Env.NamesResource() || action != "start" && action != "stop" && action != "monitor":
		err = ocf.Errorf(ocf.ErrUnimplemented, "%s has the actions start, stop, monitor and meta-data, for Pacemaker to run",
			install.ImageAgent)
	case action == "stop":
		err = os.RemoveAll(state)
	case action == "start":
		// A failed start would end the retries. The next monitor reports the fault.
		err = statefile.ReplaceVolatile(state, 0o600, nil)
		if err == nil {
			_ = keepAgent(system, state)
		}
	case !statefile.Exists(state):
		return ocf.NotRunning
	case !system.Env.IsProbe():
		err = keepAgent(system, state)
	}
	if err != nil {
		fmt.Fprint(system.Stderr, system.Env.ExitReason(err))
		return ocf.CodeOf(err)
	}
	return ocf.Success
}

func keepAgent(system System, state string) error {
	ctx, cancel := context.WithTimeout(context.Background(), system.Env.Timeout()-min(system.Env.Timeout()/10, 5*time.Second))
	defer cancel()
	cib, err := pacemaker.Client{Run: system.Run}.CIB(ctx)
	if err != nil {
		return err
	}
	resource, _ := cib.Resource(system.Env("OCF_RESKEY_bundle"))
	bundle, bundled := resource.Bundle()
	if !bundled {
		return nil // the upgrade to OSP17 deletes it
	}
	checked, err := os.ReadFile(state)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	log := ocf.NewLog(system.Env, system.Stderr)
	id, added, err := update.KeepAgent(ctx, container.Container{Bundle: bundle, Run: system.Run}, string(checked))
	if err != nil {
		log.Errorf("%s may lack the agent: %v", bundle.Image, err)
		return fmt.Errorf("the bundle's image may lack the agent: %w", err)
	}
	if added {
		log.Infof("%s had moved to an image without the agent; added it, in image %.12s", bundle.Image, id)
	}
	return statefile.ReplaceVolatile(state, 0o600, []byte(id))
}
