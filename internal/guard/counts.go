package guard

import (
	"fmt"
	"slices"
	"strings"
)

// Counts is the size of a copy.
type Counts struct {
	Switches  int `json:"switches"`
	Routers   int `json:"routers"`
	Ports     int `json:"ports"`
	Datapaths int `json:"datapaths"`
	Bindings  int `json:"bindings"`
	Services  `json:",embed"`
}

// Services counts what NB attaches to its networks. A witness, report or
// snapshot may lack these counts, so no rule compares them with stored ones.
type Services struct {
	ACLs          int `json:"acls,omitzero"`
	PortGroups    int `json:"port_groups,omitzero"`
	DHCPOptions   int `json:"dhcp_options,omitzero"`
	NAT           int `json:"nat,omitzero"`
	LoadBalancers int `json:"load_balancers,omitzero"`
}

// Count is one of the counts.
type Count struct {
	// Key names it in JSON and in metrics, and Name in a sentence.
	Key, Name string
	Rows      int
}

func (c Count) String() string { return fmt.Sprint(c.Rows, " ", c.Name) }

// NB lists the counts of NB.
func (c Counts) NB() []Count {
	return []Count{
		{"switches", "switches", c.Switches}, {"routers", "routers", c.Routers}, {"ports", "ports", c.Ports},
		{"acls", "ACLs", c.ACLs}, {"port_groups", "port groups", c.PortGroups}, {"dhcp_options", "DHCP options", c.DHCPOptions},
		{"nat", "NAT rules", c.NAT}, {"load_balancers", "load balancers", c.LoadBalancers},
	}
}

// SB lists the counts of SB.
func (c Counts) SB() []Count {
	return []Count{{"datapaths", "datapaths", c.Datapaths}, {"bindings", "bindings", c.Bindings}}
}

// List puts counts into a sentence.
func List(counts []Count) string {
	texts := make([]string, len(counts))
	for i, count := range counts {
		texts[i] = count.String()
	}
	return strings.Join(texts, ", ")
}

// networks returns the counts without the services.
func (c Counts) networks() Counts {
	c.Services = Services{}
	return c
}

// Match reports whether two copies have as many switches, routers, ports, datapaths and bindings.
func (c Counts) Match(other Counts) bool { return c.networks() == other.networks() }

func (c Counts) matchInNB(other Counts) bool {
	return c.Switches == other.Switches && c.Routers == other.Routers && c.Ports == other.Ports
}

// NBIsEmpty reports whether NB describes no network.
func (c Counts) NBIsEmpty() bool { return c.Switches == 0 && c.Routers == 0 }

// SBIsEmpty reports whether SB has nothing although NB has switches. Routers
// do not count: a disabled one has no datapath.
func (c Counts) SBIsEmpty() bool { return c.Datapaths == 0 && c.Switches > 0 }

// String leaves out the services of which there are none.
func (c Counts) String() string { return List(append(c.nbInUse(), c.SB()...)) }

func (c Counts) nbInUse() []Count {
	const networks = 3
	nb := c.NB()
	return append(nb[:networks], slices.DeleteFunc(nb[networks:], func(count Count) bool { return count.Rows == 0 })...)
}

// Size sums the counts, without the services.
func (c Counts) Size() int { return c.Switches + c.Routers + c.Ports + c.Datapaths + c.Bindings }

// Brief gives the counts of one database.
func (c Counts) Brief() string {
	switch {
	case c == Counts{}:
		return "no networks"
	case c.Datapaths+c.Bindings > 0:
		return List(c.SB())
	}
	return List(c.nbInUse())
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
	return c.first(before, func(have, had int) bool { return LosesMost(had-have, had) })
}

// HasCollapsedFrom reports whether over half of the switches, ports or
// datapaths are gone, and more than a handful.
func (c Counts) HasCollapsedFrom(before Counts) bool {
	_, _, _, collapsed := c.collapsedFrom(before)
	return collapsed
}

// NBLostFrom names those of NB's counts that have lost most of their rows, as in "0 of the 240 ACLs", or returns "".
func (c Counts) NBLostFrom(before Counts) string {
	var texts []string
	for i, had := range before.NB() {
		if have := c.NB()[i].Rows; LosesMost(had.Rows-have, had.Rows) {
			texts = append(texts, fmt.Sprintf("%d of the %v", have, had))
		}
	}
	return strings.Join(texts, ", ")
}

// LosesMost reports whether over half of some rows go, and more than a handful.
func LosesMost(lost, of int) bool { return lost > Spare(of) }

// Spare returns how many of some rows can go before that counts as most of them.
func Spare(of int) int { return max(handful, of/2) }
