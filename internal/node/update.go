package node

import (
	"cmp"
	"fmt"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

// IsBundleHost goes by the configuration on disk, because install also runs where no cluster does.
func IsBundleHost() bool {
	cib, _ := pacemaker.StoredCIB() // no configuration has no resource, and that is in no bundle
	resource, _ := cmp.Or(cib, new(pacemaker.CIB)).Resource("")
	_, bundled := resource.Bundle()
	return bundled
}

// Updater returns the host as an image update needs it.
func (h Host) Updater() (update.Host, error) {
	local, onHost := h.Bundle()
	if !onHost {
		return update.Host{}, fmt.Errorf("run this on the host of a podman or docker bundle; %s is not in one, or this is its container",
			h.Resource.ID)
	}
	self, err := os.Executable()
	return update.Host{
		Node: h.Name, Pacemaker: h.Pacemaker, Resource: h.Resource, Container: local,
		Ctl: h.Config.Ctl, Network: h.Config.Network, Store: h.Stores()[0], Self: self,
	}, err
}
