package neutrontest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Memory is a neutron.Reader with no server, for any NB. Its zero value is a blank Neutron.
type Memory struct {
	mutex sync.Mutex
	// entries add to an inventory what reading an ID finds.
	entries  map[neutron.ID][]func(*neutron.Inventory)
	networks []neutron.ID
	err      error
}

// Mirror has Neutron want just what an NB has.
func (m *Memory) Mirror(nb *ovsdb.Database) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.entries, m.networks = map[neutron.ID][]func(*neutron.Inventory){}, nil
	for table := range nb.Schema.Tables {
		for _, row := range nb.Rows(table) {
			if s, isNeutrons := neutron.SubjectOf(table, row); isNeutrons {
				m.mirror(nb, s, row)
			}
		}
	}
}

func (m *Memory) mirror(nb *ovsdb.Database, s neutron.Subject, row ovsdb.Row) {
	add := func(entry func(*neutron.Inventory)) { m.entries[s.ID] = append(m.entries[s.ID], entry) }
	resource := neutron.Resource{
		Project: ovn.Key(row, ovn.ProjectKey), Instance: ovn.Key(row, ovn.InstanceKey), Parent: s.Group,
		Revision: ovn.Revision(row), Written: ovn.Revision(row), Age: time.Hour, Idle: time.Hour,
	}
	add(func(inv *neutron.Inventory) { inv.Add(s, resource) })
	if s.Kind == neutron.Network {
		m.networks = append(m.networks, s.ID)
	}
	for group := range strings.FieldsSeq(ovn.Key(row, ovn.GroupsKey)) {
		add(func(inv *neutron.Inventory) { inv.AddMember(s.ID, neutron.ID(group)) })
	}
	for _, to := range row.References() {
		held, _ := nb.Row(to.Table, to.ID)
		prefix, nextHop, logicalIP := held.Get("ip_prefix").Text(), held.Get("nexthop").Text(), held.Get("logical_ip").Text()
		if prefix != "" {
			add(func(inv *neutron.Inventory) { inv.AddRoute(s.ID, prefix, nextHop) })
		} else if held.Get("type").Text() == "snat" {
			add(func(inv *neutron.Inventory) { inv.AddSNAT(s.ID, logicalIP) })
		}
	}
}

// Delete has Neutron forget some resources.
func (m *Memory) Delete(ids ...neutron.ID) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, id := range ids {
		delete(m.entries, id)
	}
}

// Fail has each reading return an error, until it is given nil.
func (m *Memory) Fail(err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.err = err
}

// Read implements neutron.Reader.
func (m *Memory) Read(context.Context) (*neutron.Inventory, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.read(slices.Collect(maps.Keys(m.entries)))
}

// ReadSome implements neutron.Reader.
func (m *Memory) ReadSome(_ context.Context, ids []neutron.ID) (*neutron.Inventory, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.read(ids)
}

func (m *Memory) read(ids []neutron.ID) (*neutron.Inventory, error) {
	if m.err != nil {
		return nil, m.err
	}
	inv := neutron.NewInventory()
	inv.IsBlank = !slices.ContainsFunc(m.networks, func(id neutron.ID) bool { return m.entries[id] != nil })
	for _, id := range ids {
		for _, add := range m.entries[id] {
			add(inv)
		}
	}
	return inv, nil
}
