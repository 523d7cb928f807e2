package journal

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

type pendingFile struct {
	Losses []history.Recorded `json:"losses"`
}

const pendingName = "losses.json"

// Pending returns the open losses that this node has found, and that NB does not tell of yet.
func (j Journal) Pending() []history.Recorded {
	file, _ := statefile.Read[pendingFile](j.File(pendingName)) // mostly there is none
	return file.Losses
}

// SetPending stores them.
func (j Journal) SetPending(losses []history.Recorded) error {
	if len(losses) == 0 {
		return statefile.Remove(j.File(pendingName))
	}
	return statefile.Write(j.File(pendingName), pendingFile{losses})
}
