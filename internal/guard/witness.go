package guard

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// Witness is the cluster's memory of its databases. A partition or a restored CIB
// can take it backwards, so each node keeps it on its disk too. See NewestWitness.
type Witness struct {
	Lineages Lineages `json:"lineages"`
	Term     Term     `json:"term"`
	Master   Node     `json:"master"`
	// Address is where followers reach the master, if not at master_ip.
	Address netip.Addr `json:"address,omitzero"`
	// Floor is the lowest stamp that may be promoted.
	Floor Stamp `json:"floor,omitzero"`
	// FloorDigest is the data as of the floor. A copy that has exactly that has
	// missed nothing but stamps.
	FloorDigest Digest `json:"floor_digest,omitzero"`
	// SBFloor is the lowest stamp of an SB that is up to date. A copy below it ranks lower, and may still serve.
	SBFloor Stamp `json:"sb_floor,omitzero"`
	// PossibleLoss lists former masters that may have writes of their own, until they have returned and been compared.
	PossibleLoss []Node `json:"possible_loss,omitempty"`
	// Seal is the last stamp of a clean demotion. Counts are then exact.
	Seal    Stamp   `json:"seal,omitzero"`
	Counts  Counts  `json:"counts"`
	Schemas Schemas `json:"schemas,omitzero"`
	// Undrained says that a follower may lack the seal and still be above the floor.
	Undrained bool `json:"undrained,omitzero"`
	// Base and SBBase are the digests of the copy that the term began with.
	Base   Digest `json:"base,omitzero"`
	SBBase Digest `json:"sb_base,omitzero"`
	// Clusters is set while the databases run under Raft.
	Clusters Clusters `json:"clusters,omitzero"`
}

// ParseWitness reads what Encode wrote.
func ParseWitness(text string) (Witness, error) {
	w, err := versioned.Decode[Witness](text)
	if err == nil && (!w.Lineages.Complete() || w.Term == 0) {
		err = errors.New("it lacks its lineages or its term")
	}
	return w, err
}

// Encode returns the witness's stored form.
func (w Witness) Encode() string { return versioned.Encode(w) }

// Vouches reports whether a copy is undamaged, of the witness's lineages, and
// at or above the floor. No witness vouches for nothing.
func (w *Witness) Vouches(c Copy) bool {
	return w != nil && c.Damage == "" && c.Lineages == w.Lineages && !w.isAhead(c)
}

func (w *Witness) isAhead(c Copy) bool {
	return c.Stamp.Below(w.Floor) && (w.FloorDigest == "" || c.Digest != w.FloorDigest)
}

// HasStaleSB reports whether a copy's SB has missed writes.
func (w *Witness) HasStaleSB(c Copy) bool {
	return w != nil && c.Lineages == w.Lineages && c.SBStamp.Below(w.SBFloor)
}

// Names reports whether node, holding head, is the master of the witness's term.
func (w *Witness) Names(node Node, head Head) bool {
	return w != nil && w.Master == node && w.Lineages == head.Lineages && w.Term == head.Stamp.Term
}

// Guards reports whether node is that master, and its term goes on.
func (w *Witness) Guards(node Node, head Head) bool { return w.Names(node, head) && !w.IsSealed() }

// IsSealed reports whether the last master was demoted cleanly.
func (w *Witness) IsSealed() bool { return w != nil && !w.Seal.IsZero() }

// SealIsIn reports whether a copy has the seal.
func (w *Witness) SealIsIn(head Head) bool {
	return w.IsSealed() && head.Stamp == w.Seal && head.Lineages == w.Lineages
}

// Acceptance is an operator's leave to promote one exact copy. The promotion
// stamps the copy, so it cannot serve twice.
type Acceptance struct {
	Node Node        `json:"node"`
	Copy Fingerprint `json:"copy"`
	// Restore says that the operator has put the copy there, to replace what the cluster had.
	Restore bool `json:"restore,omitzero"`
}

// ParseAcceptance reads what Encode wrote.
func ParseAcceptance(text string) (Acceptance, error) { return versioned.Decode[Acceptance](text) }

// Encode returns the acceptance's stored form.
func (a Acceptance) Encode() string { return versioned.Encode(a) }

func (a *Acceptance) covers(node Node, c Copy) bool {
	return a != nil && a.Node == node && a.Copy == c.Fingerprint() && !c.Unreadable
}

// ClusterID names a Raft cluster. NB and SB each have their own.
type ClusterID string

// String returns the four digits by which OVS names a cluster.
func (id ClusterID) String() string { return fmt.Sprintf("%.4s", string(id)) }

// Clusters holds the IDs of a pair of Raft clusters.
type Clusters struct {
	NB ClusterID `json:"nb,omitzero"`
	SB ClusterID `json:"sb,omitzero"`
}
