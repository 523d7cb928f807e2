package brake

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// bindings is the instances' ports that are bound to a chassis.
type bindings struct {
	mutex sync.Mutex
	// names has each bound port by its row, and bound by its name.
	names map[string]string
	bound map[string]bool
	// removed has when northd deleted a port that was still bound. It may do so before the brake has read of it in NB.
	removed map[string]time.Time
	pruned  time.Time
}

var bindingColumns = []string{"logical_port", "type", "chassis"}

func (b *bindings) update(rows map[string]ovsdb.RowUpdate, isAll bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if isAll {
		b.names, b.bound, b.removed = map[string]string{}, map[string]bool{}, map[string]time.Time{}
	}
	for id, row := range rows {
		if name, wasBound := b.names[id]; wasBound {
			delete(b.names, id)
			if delete(b.bound, name); row.New == nil {
				b.removed[name] = time.Now()
			}
		}
	}
	for id, row := range rows {
		name := row.New["logical_port"].Text()
		if delete(b.removed, name); row.New["chassis"] != "" && row.New["type"].Text() == "" {
			b.names[id], b.bound[name] = name, true
		}
	}
	if time.Since(b.pruned) > time.Second {
		b.pruned = time.Now()
		maps.DeleteFunc(b.removed, func(_ string, at time.Time) bool { return time.Since(at) > harmMemory })
	}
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
