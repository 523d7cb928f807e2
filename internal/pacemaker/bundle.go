package pacemaker

import (
	"context"
	"fmt"
	"html"
	"path/filepath"
	"strconv"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// Bundle is a bundle as it is configured.
type Bundle struct {
	Name string
	// Runtime is "podman" or "docker".
	Runtime string
	Image   string
	// Options are the runtime's, as one line for the shell.
	Options  string
	Replicas int

	storage []*element
}

// Mount is a host directory or file in a container.
type Mount struct{ Source, Target string }

// Bundle returns the bundle around the resource, if there is one.
func (r Resource) Bundle() (Bundle, bool) {
	container := r.container()
	if container == nil {
		return Bundle{}, false
	}
	return Bundle{
		Name: r.Parent, Runtime: container.XMLName.Local, Image: container.attr("image"), Options: container.attr("options"),
		Replicas: r.replicas(), storage: r.parent.all("storage/storage-mapping"),
	}, true
}

// Guest returns the name of a replica's guest node.
func (b Bundle) Guest(replica int) string { return fmt.Sprintf("%s-%d", b.Name, replica) }

// ContainerName returns the name of a replica's container, and of the resource that runs it.
func (b Bundle) ContainerName(replica int) string {
	return fmt.Sprintf("%s-%s-%d", b.Name, b.Runtime, replica)
}

// Mounts lists a replica's storage maps, with the one of /var/log that Pacemaker adds.
func (b Bundle) Mounts(replica int) (mounts []Mount) {
	mapsLogs := false
	for _, mapping := range b.storage {
		mount := Mount{mapping.attr("source-dir"), filepath.Clean(mapping.attr("target-dir"))}
		if root := mapping.attr("source-dir-root"); root != "" {
			mount.Source = filepath.Join(root, b.Guest(replica))
		}
		mounts, mapsLogs = append(mounts, mount), mapsLogs || mount.Target == "/var/log"
	}
	if !mapsLogs {
		mounts = append(mounts, Mount{"/var/log/pacemaker/bundles/" + b.Guest(replica), "/var/log"})
	}
	return mounts
}

// ReplicaOn returns the number of the replica whose container runs on a host.
func (c *CIB) ReplicaOn(b Bundle, host guard.Node) (replica int, runs bool) {
	state := c.root.find("status/node_state", "uname", string(host))
	for replica := range b.Replicas {
		if recordedRole(state, b.ContainerName(replica)) != Stopped {
			return replica, true
		}
	}
	return 0, false
}

// SetImage changes a bundle's image, which restarts every replica.
func (c Client) SetImage(ctx context.Context, b Bundle, image string) error {
	_, err := c.Run(ctx, "pcs", "resource", "bundle", "update", b.Name, "container", "image="+image)
	return err
}

// ForgetFailures lets a bundle start again where it has failed to.
func (c Client) ForgetFailures(ctx context.Context, b Bundle) error {
	_, err := c.Run(ctx, "crm_resource", "--cleanup", "-r", b.Name)
	return err
}

// StartedAt returns when a host's container started, in seconds since 1970, or 0.
func (c *CIB) StartedAt(b Bundle, host guard.Node) int64 {
	replica, runs := c.ReplicaOn(b, host)
	if !runs {
		return 0
	}
	id := b.ContainerName(replica)
	history := c.root.find("status/node_state", "uname", string(host)).find("lrm/lrm_resources/lrm_resource", "id", id)
	seconds, _ := strconv.ParseInt(history.find("lrm_rsc_op", "id", id+"_last_0").attr("last-rc-change"), 10, 64) // unknown is 0
	return seconds
}

// preferenceXML has the ID that "pcs resource move" uses, so "pcs resource clear" removes it.
func preferenceXML(b Bundle, attributes string) string {
	return fmt.Sprintf(`<rsc_location id="cli-prefer-%s"%s/>`, html.EscapeString(b.Name), attributes)
}

// PreferMaster has a replica promoted, unless its own score forbids that. It fails if there is
// a preference already. Before 2.1.7, only a guest node's name reaches the promoted role.
func (c Client) PreferMaster(ctx context.Context, b Bundle, replica int) error {
	_, err := c.Run(ctx, "cibadmin", "--create", "-o", "constraints", "-X", preferenceXML(b,
		fmt.Sprintf(` rsc="%s" role="Master" node="%s" score="INFINITY"`, html.EscapeString(b.Name), html.EscapeString(b.Guest(replica)))))
	return err
}

// DropPreference undoes PreferMaster.
func (c Client) DropPreference(ctx context.Context, b Bundle) error {
	_, err := c.Run(ctx, "cibadmin", "--delete", "-o", "constraints", "-X", preferenceXML(b, ""))
	return err
}

// SetBanned stops a bundle's replica on one host, or lets it start again.
func (c Client) SetBanned(ctx context.Context, b Bundle, host guard.Node, banned bool) error {
	action := "--clear"
	if banned {
		action = "--ban"
	}
	_, err := c.Run(ctx, "crm_resource", action, "-r", b.Name, "-N", string(host))
	return err
}

// SetDisabled stops every replica of a bundle, or lets them start again.
func (c Client) SetDisabled(ctx context.Context, b Bundle, disabled bool) error {
	action := "enable"
	if disabled {
		action = "disable"
	}
	_, err := c.Run(ctx, "pcs", "resource", action, b.Name)
	return err
}
