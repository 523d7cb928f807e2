package guard

import (
	"fmt"
)

// Counts is the size of a copy.
type Counts struct {
	Switches  int `json:"switches"`
	Routers   int `json:"routers"`
	Ports     int `json:"ports"`
	Datapaths int `json:"datapaths"`
	Bindings  int `json:"bindings"`
}

// NBIsEmpty reports whether NB describes no network.
func (c Counts) NBIsEmpty() bool { return c.Switches == 0 && c.Routers == 0 }

// SBIsEmpty reports whether SB has nothing although NB has switches. Routers
// do not count: a disabled one has no datapath.
func (c Counts) SBIsEmpty() bool { return c.Datapaths == 0 && c.Switches > 0 }

func (c Counts) String() string {
	return fmt.Sprintf("%d switches, %d routers, %d ports, %d datapaths, %d bindings",
		c.Switches, c.Routers, c.Ports, c.Datapaths, c.Bindings)
}

// Size sums the counts.
func (c Counts) Size() int { return c.Switches + c.Routers + c.Ports + c.Datapaths + c.Bindings }

// Brief gives the counts of one database.
func (c Counts) Brief() string {
	switch {
	case c.Size() == 0:
		return "no networks"
	case c.Datapaths+c.Bindings > 0:
		return fmt.Sprintf("%d datapaths, %d bindings", c.Datapaths, c.Bindings)
	}
	return fmt.Sprintf("%d switches, %d routers, %d ports", c.Switches, c.Routers, c.Ports)
}

// handful is the difference in rows that proves nothing, however small the cloud.
const handful = 5

// first finds the first pair of counts that meets a test.
func (c Counts) first(other Counts, test func(a, b int) bool) (name string, a, b int, found bool) {
	for _, pair := range []struct {
		name string
		a, b int
	}{
		{"ports", c.Ports, other.Ports}, {"switches", c.Switches, other.Switches},
		{"datapaths", c.Datapaths, other.Datapaths}, {"routers", c.Routers, other.Routers},
		{"bindings", c.Bindings, other.Bindings},
	} {
		if test(pair.a, pair.b) {
			return pair.name, pair.a, pair.b, true
		}
	}
	return "", 0, 0, false
}

func (c Counts) collapsedFrom(before Counts) (name string, have, had int, collapsed bool) {
	before.Routers, before.Bindings = 0, 0
	return c.first(before, func(have, had int) bool { return losesMost(had-have, had) })
}

// HasCollapsedFrom reports whether over half of the switches, ports or
// datapaths are gone, and more than a handful.
func (c Counts) HasCollapsedFrom(before Counts) bool {
	_, _, _, collapsed := c.collapsedFrom(before)
	return collapsed
}

func losesMost(lost, of int) bool { return lost > handful && 2*lost > of }
