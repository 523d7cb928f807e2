package guard

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// Report is what a node says of its copy.
type Report struct {
	Copy `json:",embed"`

	// Synced says that the copy has been the master's, or in step with it, since
	// its servers started. Such a copy has missed no term.
	Synced bool `json:"synced,omitzero"`
	// Follows names the master that the node replicates from, and Serves says
	// that it is the master. Either way the copy has moved on since the report.
	Follows Node `json:"follows,omitzero"`
	Serves  bool `json:"serves,omitzero"`
	// Syncing says that it has yet to load that master's dump.
	Syncing bool `json:"syncing,omitzero"`
	// SBDelayed says that it has put off asking for SB's, since the term is new.
	SBDelayed bool `json:"sb_delayed,omitzero"`
	// Link is the node's end of its NB replication connection, if it has one.
	// If the link is Indirect, a load balancer hides it from the master.
	Link     netip.AddrPort `json:"link,omitzero"`
	Indirect bool           `json:"indirect,omitzero"`
	// SBLink is the same for SB, and SBUnlinked says that SB has none although NB has.
	SBLink     netip.AddrPort `json:"sb_link,omitzero"`
	SBUnlinked bool           `json:"sb_unlinked,omitzero"`
	// Witness is the one on the node's disk.
	Witness *Witness `json:"witness,omitzero"`
	// AheadOf is set while the copy waits to take the place of a master that lacks some of its writes.
	AheadOf Superseded `json:"ahead_of,omitzero"`
	// Earlier has the starts of the digests that the copy had before its last few writes, while there is no master.
	Earlier []Digest `json:"earlier,omitempty"`
	// Lost lists the lost writes that the node keeps.
	Lost []LostWrites `json:"lost,omitempty"`
	// Predecessor holds the lineages that the live master had before it
	// replicated new ones, as it does after "ovsdb-client restore".
	Predecessor Lineages `json:"predecessor,omitzero"`
	// WaitingSince is when the node found the cluster without a master.
	WaitingSince time.Time `json:"waiting_since,omitzero"`
	// HasSnapshot says that the node keeps a snapshot with data.
	HasSnapshot bool `json:"has_snapshot,omitzero"`
	// Saved is the best other copy that it knows of, while there is no master.
	Saved  *Saved `json:"saved,omitzero"`
	Health `json:",embed"`
}

// Health is what a node's monitors have found beside its copy.
type Health struct {
	// Time is when the report was made. An earlier release's has none.
	Time time.Time `json:"time,omitzero"`
	Disk Disk      `json:"disk,omitzero"`
	// FileFault says what is wrong with a file that its running server could not write again.
	FileFault string `json:"file_fault,omitzero"`
	// SnapshotsFail says that the last snapshot could not be taken.
	SnapshotsFail bool `json:"snapshots_fail,omitzero"`
}

// ReportInterval is how often a monitored node reports, at the least.
const ReportInterval = 5 * time.Minute

// IsOutdated reports whether the node has missed two reports, so that nothing monitors it.
func (h Health) IsOutdated(now time.Time) bool {
	return !h.Time.IsZero() && now.Sub(h.Time) > 2*ReportInterval+time.Minute
}

// ParseReport reads what Encode wrote.
func ParseReport(text string) (Report, error) { return versioned.Decode[Report](text) }

// Encode returns the report's stored form.
func (r Report) Encode() string { return versioned.Encode(r) }

// HasSBLink reports whether the node has a replication connection for SB.
func (r Report) HasSBLink() bool { return r.SBLink.IsValid() || r.Link.IsValid() && !r.SBUnlinked }

// hasPassed reports whether the copy was another one a few writes ago.
func (r Report) hasPassed(other Copy) bool {
	return slices.ContainsFunc(r.Earlier, func(earlier Digest) bool { return earlier.Begins(other.Digest) })
}

// isAtRest reports whether the copy still is as the report describes it.
func (r Report) isAtRest() bool { return r.Follows == "" && !r.Serves }

// Differs reports whether there is news that should not wait for the next report.
func (h Health) Differs(other Health) bool {
	return h.Disk.State != other.Disk.State || h.FileFault != other.FileFault || h.SnapshotsFail != other.SnapshotsFail
}

// DiskState says whether a disk has room for the databases. It is empty if that is not known.
type DiskState string

// The states of a disk.
const (
	DiskOK   DiskState = "ok"
	DiskLow  DiskState = "low"
	DiskFull DiskState = "full"
)

// Disk is the disk that holds a copy.
type Disk struct {
	State DiskState `json:"state"`
	// Free is in bytes.
	Free int64 `json:"free"`
}

// Code returns the reason code of a disk that is low or full.
func (d Disk) Code() Code { return Code("disk-" + d.State) }

// IsFull reports whether writes fail, or are about to.
func (d Disk) IsFull() bool { return d.State == DiskFull }
