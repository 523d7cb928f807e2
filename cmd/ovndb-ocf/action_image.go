package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/install"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

// imageMetaData describes ocf:ovn:ovndb-image, which is this program under another name.
func imageMetaData() ocf.MetaData[string] {
	return ocf.MetaData[string]{
		Name: install.ImageAgent, Version: version,
		Summary: "Keeps ovndb-ocf in a bundle's image",
		Details: "Runs on the bundle's hosts. When the tag that the bundle names moves to an image without ovndb-ocf, " +
			`it adds the agent to that image and moves the tag to the result. "ovndb-ocf adopt" creates it.`,
		Parameters: []ocf.Parameter[string]{{Name: "bundle", Type: "string", Summary: "Name of the bundle that runs ocf:ovn:ovndb-servers"}},
		Actions: []ocf.Action{
			{Name: "start", Timeout: "300s"}, {Name: "stop", Timeout: "60s"},
			{Name: "monitor", Timeout: "300s", Interval: "30s", Depth: "0"}, {Name: "meta-data", Timeout: "5s"},
		},
	}
}

func runImageAction(args []string, w world) ocf.Code {
	// The resource runs while this file exists. It holds the ID of the last image that had the agent.
	state := filepath.Join("/run", "ovndb-ocf."+filepath.Base(w.env.Resource()))
	var err error
	switch action := args[len(args)-1]; {
	case action == "meta-data":
		err = imageMetaData().Write(w.stdout)
	case !w.env.NamesResource() || action != "start" && action != "stop" && action != "monitor":
		err = ocf.Errorf(ocf.ErrUnimplemented, "%s has the actions start, stop, monitor and meta-data, for Pacemaker to run", install.ImageAgent)
	case action == "stop":
		err = os.RemoveAll(state)
	case action == "start":
		// A failed start would end the retries. The next monitor reports the fault.
		if err = statefile.ReplaceVolatile(state, 0o600, nil); err == nil {
			_ = keepAgent(w, state)
		}
	case !statefile.Exists(state):
		return ocf.NotRunning
	case !w.env.IsProbe():
		err = keepAgent(w, state)
	}
	if err != nil {
		fmt.Fprint(w.stderr, w.env.ExitReason(err))
		return ocf.CodeOf(err)
	}
	return ocf.Success
}

func keepAgent(w world, state string) error {
	ctx, cancel := context.WithTimeout(context.Background(), w.env.Timeout()-min(w.env.Timeout()/10, 5*time.Second))
	defer cancel()
	cib, err := pacemaker.Cluster{Run: w.run}.CIB(ctx)
	if err != nil {
		return err
	}
	resource, _ := cib.Resource(w.env("OCF_RESKEY_bundle"))
	bundle, bundled := resource.Bundle()
	if !bundled {
		return nil // the upgrade to OSP17 deletes it
	}
	checked, err := os.ReadFile(state)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	log := ocf.NewLog(w.env, w.stderr)
	id, added, err := update.KeepAgent(ctx, container.Replica{Bundle: bundle, Run: w.run}, string(checked))
	if err != nil {
		log.Errorf("%s may lack the agent: %v", bundle.Image, err)
		return fmt.Errorf("the bundle's image may lack the agent: %w", err)
	}
	if added {
		log.Infof("%s had moved to an image without the agent; added it, in image %.12s", bundle.Image, id)
	}
	return statefile.ReplaceVolatile(state, 0o600, []byte(id))
}
