package guard

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

// Node is a cluster host's name, never a bundle's guest node.
type Node string

// Lineage is the UUID of a database's global row, and empty if it has none.
// Replication and conversion keep it; a recreated database has another.
type Lineage string

func (l Lineage) String() string {
	if l == "" {
		return "none"
	}
	return fmt.Sprintf("%.8s", string(l))
}

// Lineages identifies a pair of databases.
type Lineages struct {
	NB Lineage `json:"nb,omitzero"`
	SB Lineage `json:"sb,omitzero"`
}

// Complete reports whether both databases have their global row.
func (l Lineages) Complete() bool { return l.NB != "" && l.SB != "" }

// Head is what a running server can tell of its copy at no cost.
type Head struct {
	Lineages Lineages `json:"lineages,omitzero"`
	Stamp    Stamp    `json:"stamp,omitzero"`
}

// Schemas holds the schema versions of a pair of databases.
type Schemas struct {
	NB string `json:"nb,omitzero"`
	SB string `json:"sb,omitzero"`
}

// Digest sums some rows, which unless it says otherwise are NB's tenant data. Equal digests mean equal rows.
type Digest string

// Begins reports whether it is another digest, or the start of it.
func (d Digest) Begins(other Digest) bool {
	return d != "" && strings.HasPrefix(string(other), string(d))
}

// Fingerprint names one exact copy.
type Fingerprint string

// Copy describes one node's NB and SB.
type Copy struct {
	Head    `json:",embed"`
	Counts  Counts  `json:"counts"`
	Schemas Schemas `json:"schemas,omitzero"`
	Digest  Digest  `json:"digest,omitzero"`
	// SBDigest sums the rows of SB that northd cannot write again, such as chassis and MAC bindings.
	SBDigest Digest `json:"sb_digest,omitzero"`
	// SBStamp is SB's own stamp. The master writes one only when a follower may have missed SB's writes.
	SBStamp Stamp `json:"sb_stamp,omitzero"`
	// Changed is when NB's tenant data last changed, if its log still tells.
	Changed time.Time `json:"changed,omitzero"`

	// OrphanDatapaths and OrphanBindings count the SB rows that northd would
	// delete because NB lacks their rows.
	OrphanDatapaths int `json:"orphan_datapaths,omitzero"`
	OrphanBindings  int `json:"orphan_bindings,omitzero"`

	// Interconnect says that the pair is IC-NB and IC-SB.
	Interconnect bool `json:"interconnect,omitzero"`

	// Missing names a file that does not exist.
	Missing string `json:"missing,omitzero"`
	// Damage says what is wrong with a file. The rest then describes what
	// precedes the damage, or nothing if the file is Unreadable.
	Damage     string `json:"damage,omitzero"`
	Unreadable bool   `json:"unreadable,omitzero"`
	// SchemaFault says why the copy does not go with the installed schema.
	SchemaFault string `json:"schema_fault,omitzero"`
	// SchemaNewer says which file's schema is newer than the installed one.
	SchemaNewer string `json:"schema_newer,omitzero"`
	// Linked says that the files were found in another directory than this OVN's,
	// so they need not be the ones that the node last ran on.
	Linked bool `json:"linked,omitzero"`
	// Restored is set from a restore of a snapshot until the next sync.
	Restored bool `json:"restored,omitzero"`
}

// HoldsData reports whether overwriting the copy could lose a network. A
// damaged file may hold anything.
func (c Copy) HoldsData() bool { return c.Counts.Size() > 0 || c.Damage != "" }

// Fingerprint changes with the copy's contents, and with any promotion.
func (c Copy) Fingerprint() Fingerprint {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %v %v %s %t",
		string(c.Lineages.NB), string(c.Lineages.SB), c.Stamp, c.Counts.networks(), c.Digest, c.Damage != ""))
	return Fingerprint(fmt.Sprintf("%x", sum[:12]))
}

// HasRowsOf reports whether two copies have the same rows of their own, in NB and in SB.
func (c Copy) HasRowsOf(other Copy) bool {
	return c.Fingerprint() == other.Fingerprint() && c.SBDigest == other.SBDigest
}
