package pcs

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

const bundleName = "ovn-dbs-bundle"

// BundlePrograms lists what a lab with a bundle needs on the host, beyond Programs.
var BundlePrograms = []string{"podman", "crun", "unshare"}

// Bundle describes the containers.
type Bundle struct {
	Images Images
	Image  Image
	// OnHost maps the node's DBDir to the databases, sockets and pid files, as
	// TripleO does. Without it they are on the container's own layer.
	OnHost bool
	// Docker runs the containers under a dockerd on each node, in place of podman.
	Docker bool
}

// Runtime returns the program that runs the containers.
func (b *Bundle) Runtime() string {
	if b.Docker {
		return "docker"
	}
	return "podman"
}

// guestOf turns the name of a replica's container into that of its guest node.
var guestOf = strings.NewReplacer("-podman-", "-", "-docker-", "-").Replace

// FileLimit returns the most open files that a container can be given.
func (*Bundle) FileLimit() uint64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return limit.Max
}

func (l *Lab) bundleDefinition() []string {
	definition := fmt.Sprintf("resource bundle create %s container %s image=%s replicas=%d promoted-max=1 network=host "+
		"options=--user=root run-command=/usr/sbin/pacemaker-remoted network control-port=3125",
		bundleName, l.Bundle.Runtime(), l.Bundle.Image, l.Size)
	if l.Raft {
		definition = strings.Replace(definition, " promoted-max=1", "", 1)
	}
	if l.Bundle.OnHost {
		definition += fmt.Sprintf(" storage-map id=db source-dir=%s target-dir=%[1]s options=rw "+
			"storage-map id=run source-dir=%[1]s target-dir=/run/ovn options=rw", DBDir)
	}
	for i, path := range []string{keyPath, certPath, caPath} {
		if l.TLS {
			definition += fmt.Sprintf(" storage-map id=tls%d source-dir=%s target-dir=%[2]s options=ro", i, path)
		}
	}
	return strings.Fields(definition)
}

// Retag changes the bundle's image with the command of the incident, and waits
// until every container has been replaced.
func (l *Lab) Retag(image Image) {
	l.t.Helper()
	l.Pcs("resource bundle update %s container image=%s", bundleName, image)
	l.AwaitImage(image, l.Nodes...)
}

// AwaitImage waits until some nodes run a container that was started by that name.
func (l *Lab) AwaitImage(image Image, nodes ...*Node) {
	l.t.Helper()
	l.Await("containers of "+string(image), func() error {
		for _, node := range nodes {
			if running := node.image(); running != image {
				return fmt.Errorf("%s runs %q", node, running)
			}
		}
		return nil
	})
}

func (n *Node) image() Image {
	for _, pid := range n.Pids("pacemaker-remoted") {
		name, _ := os.ReadFile(n.root() + "/proc/" + pid + "/root" + imageNamePath)
		return Image(name)
	}
	return ""
}

// Tag gives an image another name on this node alone, as TripleO's update does.
func (n *Node) Tag(image, name Image) {
	n.lab.t.Helper()
	if n.lab.Bundle.Docker {
		n.Run("docker", "tag", string(image), string(name))
		return
	}
	// An image in the shared store is read-only, so the name goes on a layer above it.
	containerfile := strings.NewReader("FROM " + string(image) + "\nLABEL tagged=yes\n")
	_, err := n.TryWith(containerfile, "podman", "build", "-q", "--pull-never", "-t", string(name), "-")
	n.lab.must(err)
}
