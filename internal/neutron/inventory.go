package neutron

import (
	"context"
	"net/netip"
	"time"
)

// Reader reads Neutron's database. Each call sees one consistent snapshot, and has a time limit.
type Reader interface {
	Read(context.Context) (*Inventory, error)
	// ReadSome reads by keys. Its inventory answers only for these IDs.
	ReadSome(context.Context, []ID) (*Inventory, error)
}

// Need says whether NB should have a row for a resource.
type Need int

const (
	// Required is for most resources.
	Required Need = iota
	// Allowed is for a row that Neutron writes only in some releases or configurations.
	Allowed
	// Unwanted is for a subnet without DHCP, a floating IP without a port, and the port of a floating IP.
	Unwanted
)

// Revision numbers that no row has.
const (
	// Unwritten is Neutron's own mark on a resource that it has yet to create in NB.
	Unwritten = -1
	// NoRevision says that Neutron keeps no number.
	NoRevision = -2
)

const (
	// createTime lets Neutron's maintenance task, which runs every five minutes, try a failed create twice.
	createTime = 11 * time.Minute
	// updateTime is how long the maintenance task, too, leaves a resource to the request that is at work on it.
	updateTime = time.Minute
)

// Resource is what Neutron knows of a subject.
type Resource struct {
	Need    Need
	Project string
	// Instance is the one that has the port, or the floating IP.
	Instance string
	// Parent is a rule's group, a floating IP's port, or else the network.
	Parent ID
	// Router is that of a router port or a floating IP. IsGateway says that the port leads to an external network.
	Router    ID
	IsGateway bool
	// Revision is the resource's own, and Written the last that Neutron has seen NB take.
	Revision, Written int
	// Age is the time since its creation, and Idle that since its last change.
	Age, Idle time.Duration
}

// isUnfinished reports whether Neutron may still be about to add or delete the row.
func (r Resource) isUnfinished(kind Kind) bool {
	if r.Written == Unwritten && r.Age < createTime {
		return true
	}
	updateMakesRow := kind == Subnet || kind == FloatingIP || kind == RouterPort
	return updateMakesRow && r.Written != r.Revision && r.Idle < updateTime
}

// Inventory is what one snapshot of Neutron's database has. That a thing is there can be trusted.
// That it is absent cannot, since a blank or restored database lacks it too.
type Inventory struct {
	// IsBlank says that the whole database has no network, even if only a part was read.
	IsBlank bool

	wanted map[Subject]wanted
	// sharers has one rule for each ACL that several may share.
	sharers    map[Subject]ID
	unfinished set[ID]
	members    set[membership]
	routes     set[route]
	snats      set[snat]
	qos        set[QoS]
}

type set[T comparable] map[T]struct{}

func (s set[T]) add(member T) { s[member] = struct{}{} }

func (s set[T]) has(member T) bool {
	_, found := s[member]
	return found
}

type wanted struct {
	Resource
	subject Subject
}

type membership struct{ port, group ID }

type route struct {
	router  ID
	prefix  netip.Prefix
	nextHop netip.Addr
}

type snat struct {
	router ID
	prefix netip.Prefix
}

// NewInventory returns an empty one, for a Reader to fill.
func NewInventory() *Inventory {
	return &Inventory{
		wanted: map[Subject]wanted{}, sharers: map[Subject]ID{}, unfinished: set[ID]{},
		members: set[membership]{}, routes: set[route]{}, snats: set[snat]{}, qos: set[QoS]{},
	}
}

// Add records a resource.
func (inv *Inventory) Add(s Subject, r Resource) {
	if r.isUnfinished(s.Kind) {
		inv.unfinished.add(s.ID)
	}
	if r.Need == Unwanted {
		return
	}
	inv.wanted[s.identity()] = wanted{r, s}
	if shared, isShared := s.shared(); isShared {
		inv.sharers[shared] = s.ID
	}
	if s.Kind == Segment && r.Parent != s.ID {
		r.Need = Allowed
		inv.wanted[Subject{Kind: Segment, ID: r.Parent}] = wanted{r, s}
	}
}

// AddDeleting records a resource that is gone, and whose row Neutron knows that it has yet to delete.
func (inv *Inventory) AddDeleting(id ID) { inv.unfinished.add(id) }

// Find returns the resource for which Neutron still wants a row.
func (inv *Inventory) Find(s Subject) (Resource, bool) {
	w, found := inv.find(s)
	if !found || w.hasOtherPort(s) {
		return Resource{}, false
	}
	return w.Resource, true
}

// find also takes a floating IP that has moved to another port.
func (inv *Inventory) find(s Subject) (wanted, bool) {
	w, found := inv.wanted[s.identity()]
	if shared, isShared := s.shared(); !found && isShared {
		w, found = inv.wanted[Subject{Kind: Rule, ID: inv.sharers[shared]}]
	}
	return w, found
}

func (w wanted) hasOtherPort(s Subject) bool {
	return s.Kind == FloatingIP && s.Detail != "" && s.Detail != w.subject.Detail
}

// Serves returns the subject as a Difference would name it if the row were missing. A row may have another resource's ID:
// an ACL that of a rule with the same traffic, and a localnet port its network's.
func (inv *Inventory) Serves(s Subject) Subject {
	w, _ := inv.find(s)
	return w.subject
}

// Has reports whether Neutron still wants the subject's row.
func (inv *Inventory) Has(s Subject) bool {
	_, found := inv.Find(s)
	return found
}

// Count returns how many rows of a kind Neutron wants.
func (inv *Inventory) Count(kind Kind) (count int) {
	for s := range inv.wanted {
		if s.Kind == kind {
			count++
		}
	}
	return count
}

// AddMember records that a port is in a security group.
func (inv *Inventory) AddMember(port, group ID) { inv.members.add(membership{port, group}) }

// IsMember reports whether a port is in a security group. It needs the port's ID to have been read.
func (inv *Inventory) IsMember(port, group ID) bool { return inv.members.has(membership{port, group}) }

// AddRoute records a router's static route, or its default one.
func (inv *Inventory) AddRoute(router ID, prefix, nextHop string) {
	inv.routes.add(routeOf(router, prefix, nextHop))
}

// HasRoute takes a static route's ip_prefix and nexthop. It needs the router's ID to have been read.
func (inv *Inventory) HasRoute(router ID, prefix, nextHop string) bool {
	r := routeOf(router, prefix, nextHop)
	return r.prefix.IsValid() && inv.routes.has(r)
}

func routeOf(router ID, prefix, nextHop string) route {
	address, _ := netip.ParseAddr(nextHop) // a route may have none
	return route{router, prefixOf(prefix), address}
}

// AddSNAT records that a router translates a subnet's addresses. Neutron may be set to write one rule for all of them instead.
func (inv *Inventory) AddSNAT(router ID, prefix string) {
	inv.snats.add(snat{router, prefixOf(prefix)})
	inv.snats.add(snat{router, prefixOf("0.0.0.0/0")})
}

// HasSNAT takes an snat rule's logical_ip. It needs the router's ID to have been read.
func (inv *Inventory) HasSNAT(router ID, prefix string) bool {
	s := snat{router, prefixOf(prefix)}
	return s.prefix.IsValid() && inv.snats.has(s)
}

// prefixOf takes an address for a prefix of its full length, and is invalid for any other text.
func prefixOf(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix.Masked()
}
