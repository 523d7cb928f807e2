package sim

import (
	"fmt"
	"strconv"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// write is a client's transaction, which implies those before it.
type write struct {
	id    int
	after *write
	ports int
	at    time.Time
	// unguarded says that a master under the shell agent took it.
	unguarded bool
}

func (w *write) includes(other *write) bool {
	for w != nil && other != nil && w.id > other.id {
		w = w.after
	}
	return other == nil || w == other
}

// countBeyond counts the writes that another lacks.
func (w *write) countBeyond(other *write) (count int) {
	for ; !other.includes(w); w = w.after {
		count++
	}
	return count
}

func (w *write) digest() guard.Digest { return guard.Digest(strconv.Itoa(1e11 + w.id)) }

// digestsBefore returns those of up to some writes that led to this one.
func (w *write) digestsBefore(most int) (digests []guard.Digest) {
	for ; w != nil && w.after != nil && len(digests) < most; w = w.after {
		digests = append(digests, w.after.digest())
	}
	return digests
}

// taint is what a fault has done to a copy.
type taint string

const (
	sound      taint = ""
	foreign    taint = "another cloud's"
	mismatched taint = "paired with another cloud's SB"
	halfEmpty  taint = "without its SB"
	shrunk     taint = "shrunk"
)

// content is what a pair of databases holds. It is never changed, only replaced.
type content struct {
	head   guard.Head
	writes *write
	taint  taint
	terms  guard.Terms
	// losses are those that NB tells of.
	losses []guard.LossID
}

// bindings is the part of SB that hypervisors write, which replicates by a link of its own.
type bindings struct {
	writes *write
	stamp  guard.Stamp
}

var blank = &content{}

func (c content) with(change func(*content)) *content {
	change(&c)
	return &c
}

func (c *content) counts() (counts guard.Counts) {
	if c.writes != nil {
		counts = guard.Counts{Switches: 20, Ports: c.writes.ports, Datapaths: 20, Bindings: c.writes.ports}
	}
	if c.taint == halfEmpty {
		counts.Datapaths, counts.Bindings = 0, 0
	}
	return counts
}

func (c *content) describe() guard.Copy {
	described := guard.Copy{Head: c.head, Counts: c.counts()}
	if c.writes != nil {
		described.Digest, described.Changed = c.writes.digest(), c.writes.at
	}
	if c.taint == mismatched {
		described.OrphanDatapaths = described.Counts.Datapaths
	}
	return described
}

func (c *content) String() string {
	return fmt.Sprintf("[%v/%v stamp %v, %d ports %s]", c.head.Lineages.NB, c.head.Lineages.SB, c.head.Stamp, c.counts().Ports, c.taint)
}

// disk is what outlasts a node's power.
type disk struct {
	data    *content
	sb      bindings
	witness *guard.Witness
	damaged bool
	// restored is set from a restore until the next sync.
	restored bool
	// beforeResync is what the log still holds of a resync that was cut off.
	beforeResync *content
	snapshots    []saved
}

type saved struct {
	data    *content
	sb      bindings
	damaged bool
	lost    *guard.LostWrites
}
