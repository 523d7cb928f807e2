package update

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

// KeepAgent sees to it that the image which the bundle names has the agent, on this host. If the
// tag has moved to an image without it, the tag moves on to that image with the agent added. It
// returns the image's ID. Checked is what the last call returned, which spares a second look.
func KeepAgent(ctx context.Context, local container.Container, checked string) (id string, added bool, err error) {
	baseID, err := local.ImageID(ctx, local.Image)
	if err != nil || baseID == checked || local.AgentIn(ctx, baseID) != "" {
		return baseID, false, err
	}
	id, err = local.AddAgent(ctx, baseID, container.NameWithAgent(local.Image))
	if err != nil {
		return "", false, err
	}
	if now, _ := local.ImageID(ctx, local.Image); now != baseID {
		return "", false, fmt.Errorf("%s moved again while the agent was being added", local.Image)
	}
	return id, true, local.MoveTag(ctx, id)
}

// ImageWithAgent returns the name of an image that is the bundle's with this version of the agent.
// It builds one if the bundle's own is not.
func (h Host) ImageWithAgent(ctx context.Context, version string) (string, error) {
	baseID, err := h.Container.ImageID(ctx, h.Container.Image)
	if err != nil || h.Container.AgentIn(ctx, baseID) == version {
		return h.Container.Image, err
	}
	name := container.NameWithAgent(h.Container.Image)
	_, err = h.Container.AddAgent(ctx, baseID, name)
	return name, err
}

// Runs reports whether this node's container is of an image, and the bundle's name for its image means that one too.
func (h Host) Runs(ctx context.Context, image string) bool {
	running, err := h.Container.RunningImageID(ctx)
	wanted, _ := h.Container.ImageID(ctx, image) // one that is missing has no ID
	named, _ := h.Container.ImageID(ctx, h.Container.Image)
	return err == nil && running == wanted && named == wanted
}

// KeepAgentInImage runs ocf:ovn:ovndb-image on this host. Pacemaker and pcs read both agents' meta-data here.
func (h Host) KeepAgentInImage(ctx context.Context) error {
	if err := (install.Slot{Root: install.DefaultRoot}).InstallWithImageAgent(); err != nil {
		return err
	}
	if err := h.Pacemaker.RunImageResource(ctx, h.Resource, h.Node); err != nil {
		return fmt.Errorf("the replica has the agent, but the next update would take it away: create %s: %w",
			h.Resource.ImageResource(), err)
	}
	return nil
}

// MayAdopt says why the bundle's image cannot get the agent under its own name, or returns nil.
func (h Host) MayAdopt() error {
	name := h.Container.Image
	if container.IsTag(name) {
		return nil
	}
	return fmt.Errorf("%s names its image by a digest, which cannot move; "+
		"on each node run: ovndb-ocf build-image %s %s, and then on the master: ovndb-ocf update-image %[3]s",
		h.Container.Name, name, container.NameWithAgent(name))
}

// BuildImage adds the agent to an image that this host has, and gives the result a name.
func (h Host) BuildImage(ctx context.Context, base, name string) error {
	baseID, err := h.Container.ImageID(ctx, base)
	if err != nil {
		return fmt.Errorf("%s does not have %s (%w); see: %s pull %[2]s", h.Node, base, err, h.Container.Runtime)
	}
	_, err = h.Container.AddAgent(ctx, baseID, name)
	return err
}
