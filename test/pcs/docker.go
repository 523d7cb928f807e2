package pcs

import (
	"path/filepath"
	"sync"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
)

// dockerEnv keeps a node's client on the node's own daemon, whatever context the host's user has chosen.
var dockerEnv = []string{"DOCKER_HOST=unix:///run/docker.sock", "DOCKER_CONFIG=/run/docker-client"}

var unpackedDocker = sync.OnceValues(func() (string, error) {
	release, err := hostRelease()
	if err != nil {
		return "", err
	}
	return cached("docker-"+string(release), "unpack-docker")
})

// DockerLayer returns the directory that adds Docker to the nodes' /usr, or "" if they need none.
func (l *Lab) DockerLayer() (string, error) {
	if l.Bundle == nil || !l.Bundle.Docker {
		return "", nil
	}
	dir, err := unpackedDocker()
	return filepath.Join(dir, "usr"), err
}

// loadDockerImages gives each node's daemon every image of the shared store, which only podman can read.
func (l *Lab) loadDockerImages() {
	l.t.Helper()
	archive := filepath.Join(l.dir, "images.tar")
	const save = `podman save -q --multi-image-archive -o "$0" $(podman images --filter dangling=false --format '{{.Repository}}:{{.Tag}}')`
	l.Run("sh", "-ec", save, archive)
	var loads []func() error
	for _, node := range l.Nodes {
		loads = append(loads, func() error {
			_, err := node.Try("docker", "load", "-q", "-i", archive)
			return err
		})
	}
	l.must(parallel.Do(loads...))
}
