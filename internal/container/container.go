// Package container reaches a bundle's containers and storage from their host,
// with only the commands that podman and docker 1.13 share.
package container

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

// imagePattern allows any image reference, and nothing that Pacemaker's
// container agents, which are shell scripts, could take for something else.
var imagePattern = pattern.Lazy(`^[A-Za-z0-9\[][A-Za-z0-9._:/@\[\]-]*$`)

// CheckImageName refuses what cannot be an image's name.
func CheckImageName(image string) error {
	if !imagePattern().MatchString(image) {
		return fmt.Errorf("%q is not the name of an image, such as registry.example/ovn:16.2", image)
	}
	return nil
}

// Container is that of a bundle on this host.
type Container struct {
	pacemaker.Bundle
	// Number is that of the container, if one Runs here. It can change with each start.
	Number int
	Runs   bool
	Run    process.Runner
}

// Exec runs the agent in the running container, and returns its output.
func (c Container) Exec(ctx context.Context, env []string, args ...string) ([]byte, error) {
	command := []string{"exec", "--user=root"}
	for _, variable := range env {
		command = append(command, "-e", variable)
	}
	return c.Run(ctx, c.Runtime, slices.Concat(command, []string{c.ContainerName(c.Number), install.AgentPath}, args)...)
}

// Visit runs one of the host's static programs in a new container of an image,
// with no network, the bundle's mounts read-only, and one scratch directory.
func (c Container) Visit(ctx context.Context, image, program string, scratch pacemaker.Mount, args ...string) ([]byte, error) {
	const programPath = "/.ovndb-ocf"
	// Relabelling the mounts for SELinux would change them.
	command := []string{"run", "--rm", "--net=none", "--user=root", "--security-opt", "label=disable", "--entrypoint", programPath}
	for _, variable := range optionValues(c.Options, "-e", "--env") {
		command = append(command, "-e", variable)
	}
	for _, mount := range append(c.mounts(c.Number), pacemaker.Mount{Source: program, Target: programPath}) {
		// Docker would create a source that is missing.
		if _, err := os.Stat(mount.Source); err == nil {
			command = append(command, "-v", mount.Source+":"+mount.Target+":ro")
		}
	}
	return c.Run(ctx, c.Runtime, slices.Concat(command, []string{"-v", scratch.Source + ":" + scratch.Target, image}, args)...)
}

// mounts adds to the storage maps those that the options make.
func (c Container) mounts(number int) []pacemaker.Mount {
	mounts := c.Mounts(number)
	for _, volume := range optionValues(c.Options, "-v", "--volume") {
		if parts := strings.Split(volume, ":"); len(parts) > 1 && filepath.IsAbs(parts[0]) {
			mounts = append(mounts, pacemaker.Mount{Source: parts[0], Target: filepath.Clean(parts[1])})
		}
	}
	return mounts
}

func optionValues(options string, names ...string) (values []string) {
	words := strings.Fields(options)
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		if slices.Contains(names, name) {
			values = append(values, strings.NewReplacer(`"`, "", "'", "").Replace(value))
		}
	}
	return values
}

// hostPath returns where the host has a container's path, or "".
func (c Container) hostPath(number int, path string) (host string) {
	longest := 0
	for _, mount := range c.mounts(number) {
		if rest, under := strings.CutPrefix(path+"/", mount.Target+"/"); under && len(mount.Target) > longest {
			host, longest = filepath.Join(mount.Source, rest), len(mount.Target)
		}
	}
	return host
}

// DBDir returns the host's directory that has the databases, or else one that
// is mapped for them, or else "".
func (c Container) DBDir() (dir string) {
	for _, known := range ovn.KnownDirs {
		host := c.hostPath(c.Number, known)
		if info, err := os.Lstat(filepath.Join(host, ovn.NB.FileName())); host != "" && err == nil && info.Mode().IsRegular() {
			return host
		}
		if dir == "" && !strings.HasPrefix(known, "/run/") {
			dir = host
		}
	}
	return dir
}

// SnapshotDirs lists the host's directories that may hold snapshots, for any
// replica number. The running container sees the first.
func (c Container) SnapshotDirs(configured string) (dirs []string) {
	inside := []string{configured}
	if configured == "" {
		inside = nil
	}
	for _, parent := range slices.Concat(ovn.KnownDirs, snapshot.LogDirs) {
		inside = append(inside, filepath.Join(parent, snapshot.DirName))
	}
	if dbDir := c.DBDir(); configured == "" && dbDir != "" {
		dirs = append(dirs, filepath.Join(dbDir, snapshot.DirName))
	}
	for offset := range max(c.Replicas, 1) {
		number := (c.Number + offset) % max(c.Replicas, 1)
		logs := c.hostPath(number, "/var/log")
		for _, path := range inside {
			dir := c.hostPath(number, path)
			if path != configured && strings.HasPrefix(dir, logs+"/") && filepath.Dir(dir) != logs {
				continue
			}
			if dir != "" && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
