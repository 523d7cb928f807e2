package brake

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// bindings is the instances' ports that are bound to a chassis.
type bindings struct {
	mutex sync.Mutex
	// names has each port by its row, and bound has the bound ones.
	names map[string]string
	bound map[string]bool
	// removed has when northd deleted a port that was still bound. It may do so before the brake has read of it in NB.
	removed map[string]time.Time
	pruned  time.Time
	// wiped has the ports of the last transaction that deleted most of the beforeWipe bindings.
	wiped      map[string]bool
	beforeWipe int
}

const bindingTable = "Port_Binding"

var bindingColumns = []string{"logical_port", "type", "chassis"}

// update reports whether most rows were deleted.
func (b *bindings) update(rows map[string]ovsdb.RowUpdate, isAll bool) (isWipe bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if isAll {
		b.names, b.bound, b.removed = map[string]string{}, map[string]bool{}, map[string]time.Time{}
	}
	before, deleted := len(b.names), map[string]bool{}
	for id, row := range rows {
		name, isKnown := b.names[id]
		if isKnown && row.New == nil {
			deleted[name] = true
			delete(b.names, id)
		}
		if deleted[name] && b.bound[name] {
			b.removed[name] = time.Now()
		}
		delete(b.bound, name)
	}
	for id, row := range rows {
		if row.New == nil {
			continue
		}
		name := row.New["logical_port"].Text()
		b.names[id] = name
		delete(b.removed, name)
		if row.New["chassis"] != "" && row.New["type"].Text() == "" {
			b.bound[name] = true
		}
	}
	isWipe = guard.LosesMost(len(deleted), before)
	if isWipe {
		b.wiped, b.beforeWipe = deleted, before
	}
	if time.Since(b.pruned) > time.Second {
		b.pruned = time.Now()
		maps.DeleteFunc(b.removed, func(_ string, at time.Time) bool { return time.Since(at) > harmMemory })
	}
	return isWipe
}

func (b *bindings) areKnown() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.names != nil
}

// takeWipe returns each wipe once.
func (b *bindings) takeWipe() (deleted map[string]bool, of int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	deleted, b.wiped = b.wiped, nil
	return deleted, b.beforeWipe
}

// among returns those of some ports that are bound, and how many the cloud has.
func (b *bindings) among(ports []string) (bound []string, all int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	bound = slices.DeleteFunc(ports, func(name string) bool { return !b.bound[name] && b.removed[name].IsZero() })
	return bound, len(b.bound) + len(b.removed)
}

// countWithout returns how many ports are bound, apart from some.
func (b *bindings) countWithout(ports map[string]bool) (count int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for name := range b.bound {
		if _, isAmong := ports[name]; !isAmong {
			count++
		}
	}
	return count
}
