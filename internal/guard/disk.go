package guard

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

// IsFull reports whether writes fail, or are about to.
func (d Disk) IsFull() bool { return d.State == DiskFull }
