// Package pacemaker reads the CIB and writes attributes, using only commands
// that Pacemaker 1.1.19 to 3.0 all have, on a host and inside a bundle.
package pacemaker

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
)

// CIB is the cluster's configuration and status.
type CIB struct{ root *element }

// element is any XML element. The CIB's schema differs between releases, and
// little of it matters here.
type element struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Children []*element `xml:",any"`
}

// StoredPath is where Pacemaker keeps the configuration, on a host and never in a bundle.
const StoredPath = "/var/lib/pacemaker/cib/cib.xml"

// StoredCIB reads the configuration that Pacemaker keeps on disk. It has no status.
func StoredCIB() (*CIB, error) {
	text, err := os.ReadFile(StoredPath)
	if err != nil {
		return nil, err
	}
	return ParseCIB(text)
}

// ParseCIB parses the output of cibadmin -Q.
func ParseCIB(text []byte) (*CIB, error) {
	root := new(element)
	if err := xml.Unmarshal(text, root); err != nil {
		return nil, fmt.Errorf("parse the CIB: %w", err)
	}
	if root.XMLName.Local != "cib" {
		return nil, fmt.Errorf("parse the CIB: its root is <%s>", root.XMLName.Local)
	}
	return &CIB{root}, nil
}

func (e *element) attr(name string) string {
	if e != nil {
		for _, attr := range e.Attrs {
			if attr.Name.Local == name {
				return attr.Value
			}
		}
	}
	return ""
}

// all returns the descendants at a path of names, where "*" is any name.
func (e *element) all(path string) (found []*element) {
	if e == nil {
		return nil
	}
	name, rest, deeper := strings.Cut(path, "/")
	for _, child := range e.Children {
		switch {
		case name != "*" && child.XMLName.Local != name:
		case deeper:
			found = append(found, child.all(rest)...)
		default:
			found = append(found, child)
		}
	}
	return found
}

// find returns the first descendant at path with that attribute value, or nil.
func (e *element) find(path, attr, value string) *element {
	candidates := e.all(path)
	if i := slices.IndexFunc(candidates, func(c *element) bool { return c.attr(attr) == value }); i >= 0 {
		return candidates[i]
	}
	return nil
}

// pairs returns the nvpairs of the sets at path. The first of a name wins.
func (e *element) pairs(path string) map[string]string {
	values := map[string]string{}
	for _, pair := range slices.Backward(e.all(path + "/nvpair")) {
		values[pair.attr("name")] = pair.attr("value")
	}
	return values
}

func (c *CIB) properties() map[string]string {
	return c.root.pairs("configuration/crm_config/cluster_property_set")
}

func isTrue(text string) bool {
	value, _ := ocf.ParseBool(text) // anything unclear is not true
	return value
}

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
