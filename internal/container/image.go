package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

// agentLayer is packaging/Containerfile after its FROM line.
const agentLayer = `USER root
COPY ovndb-ocf /usr/bin/ovndb-ocf
RUN ["/usr/bin/ovndb-ocf", "install"]
`

// splitName returns a name's repository and its tag, which is "" for a digest.
func splitName(image string) (repository, tag string) {
	name, _, isDigest := strings.Cut(image, "@")
	repository, tag = name, "latest"
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "/") {
		repository, tag = name[:i], name[i+1:]
	}
	if isDigest {
		return repository, ""
	}
	return repository, tag
}

// IsTag reports whether a name can be given to another image, which a digest cannot.
func IsTag(image string) bool {
	_, tag := splitName(image)
	return tag != ""
}

// IsFloating reports whether a name is meant to move from image to image, as TripleO's ":pcmklatest" is.
func IsFloating(image string) bool {
	_, tag := splitName(image)
	return strings.HasSuffix(tag, "latest")
}

// NameWithAgent suggests a name for an image once it has the agent. TripleO's
// clean-up must not take that for a floating tag.
func NameWithAgent(image string) string {
	repository, tag := splitName(image)
	if tag == "" || IsFloating(image) {
		return repository + ":ovndb"
	}
	return image + "-ovndb"
}

// ImageID returns the ID of an image that this host has. It pulls nothing.
func (c Container) ImageID(ctx context.Context, image string) (string, error) {
	return c.inspectID(ctx, "image", "{{.Id}}", image)
}

// RunningImageID returns the ID of the container's image, whose name may have moved since.
func (c Container) RunningImageID(ctx context.Context) (string, error) {
	return c.inspectID(ctx, "container", "{{.Image}}", c.ContainerName(c.Number))
}

func (c Container) inspectID(ctx context.Context, kind, format, name string) (string, error) {
	out, err := c.Run(ctx, c.Runtime, "inspect", "--type="+kind, "--format="+format, name)
	return strings.TrimPrefix(strings.TrimSpace(string(out)), "sha256:"), err
}

// MoveTag makes the bundle's name for its image mean another one, on this host.
func (c Container) MoveTag(ctx context.Context, id string) error {
	_, err := c.Run(ctx, c.Runtime, "tag", id, c.Image)
	return err
}

// AgentIn returns the version of an image's agent, or "" if that is not this project's, or does not run.
func (c Container) AgentIn(ctx context.Context, id string) string {
	out, _ := c.Run(ctx, c.Runtime, "run", "--rm", "--net=none", "--user=root", "-e", "OCF_ROOT="+install.DefaultRoot,
		"--entrypoint", install.AgentPath, id, "meta-data")
	return install.VersionIn(out)
}

// RunsAnotherAgent reports whether the running container's agent answers, and is not this project's.
func (c Container) RunsAnotherAgent(ctx context.Context) bool {
	out, err := c.Exec(ctx, []string{"OCF_ROOT=" + install.DefaultRoot}, "meta-data")
	return err == nil && install.VersionIn(out) == ""
}

// AddAgent builds an image that is the base with this program as its agent, and returns its ID.
func (c Container) AddAgent(ctx context.Context, baseID, name string) (string, error) {
	dir, err := os.MkdirTemp("", "ovndb-image-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(
		// Given an ID, no runtime asks a registry for a newer base.
		os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM "+baseID+"\n"+agentLayer), 0o600),
		install.CopySelf(filepath.Join(dir, "ovndb-ocf")),
	); err != nil {
		return "", err
	}
	if _, err := c.Run(ctx, c.Runtime, "build", "--network=host", "--force-rm", "-t", name, dir); err != nil {
		return "", fmt.Errorf("build %s: %w", name, err)
	}
	id, err := c.ImageID(ctx, name)
	if err == nil && c.AgentIn(ctx, id) == "" {
		err = fmt.Errorf("%s was built, but its agent does not run", name)
	}
	return id, err
}
