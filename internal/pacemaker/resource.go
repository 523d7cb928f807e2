package pacemaker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Resource is the ovndb-servers resource as it is configured.
type Resource struct {
	ID string
	// Parent is the clone or bundle around it.
	Parent     string
	Parameters map[string]string

	primitive, parent *element
}

func (c *CIB) resources() (resources []Resource) {
	for _, parent := range c.root.all("configuration/resources/*") {
		for _, primitive := range slices.Concat(parent.all("primitive"), parent.all("group/primitive")) {
			resources = append(resources, Resource{
				ID: primitive.attr("id"), Parent: parent.attr("id"),
				Parameters: primitive.pairs("instance_attributes"), primitive: primitive, parent: parent,
			})
		}
	}
	return resources
}

// ErrSeveral says that the cluster has more than one such resource.
var ErrSeveral = errors.New("choose one with --resource")

// Resource finds a resource by its own or its parent's name. With no name it
// finds the cluster's only ovndb-servers resource.
func (c *CIB) Resource(name string) (Resource, error) {
	matches := slices.DeleteFunc(c.resources(), func(r Resource) bool {
		return (name == "" || r.ID != name) && (r.primitive.attr("type") != "ovndb-servers" || name != "" && r.Parent != name)
	})
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return Resource{}, fmt.Errorf("both %q and %q are ovndb-servers resources; %w", matches[0].ID, matches[1].ID, ErrSeveral)
	case name != "":
		return Resource{}, fmt.Errorf("the cluster has no clone or bundle of a resource %q", name)
	}
	return Resource{}, errors.New("the cluster has no ocf:ovn:ovndb-servers resource")
}

func (r Resource) meta(name string) string {
	return cmp.Or(r.primitive.pairs("meta_attributes")[name], r.parent.pairs("meta_attributes")[name])
}

// container returns a bundle's <podman> or <docker>, or nil.
func (r Resource) container() *element {
	if found := slices.Concat(r.parent.all("podman"), r.parent.all("docker")); len(found) > 0 {
		return found[0]
	}
	return nil
}

// replicas returns how many replicas may run, or 0 for one on each node.
func (r Resource) replicas() int {
	text := r.meta("clone-max")
	if container := r.container(); container != nil {
		text = cmp.Or(container.attr("replicas"), "1")
	}
	n, _ := strconv.Atoi(text) // unset is 0
	return n
}

// isNamedBy reports whether a constraint's rsc means this resource.
func (r Resource) isNamedBy(id string) bool { return id == r.ID || id == r.Parent }

// instanceOf strips a clone instance's number.
func instanceOf(id string) string {
	name, _, _ := strings.Cut(id, ":")
	return name
}
