// Package pacemaker reads the CIB and writes attributes, using only commands
// that Pacemaker 1.1.19 to 3.0 all have, on a host and inside a bundle.
package pacemaker

import (
	"encoding/xml"
	"fmt"
	"os"
	"slices"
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
