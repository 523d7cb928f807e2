package dbfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// Marks is what the agent knows of a copy that its files cannot tell.
type Marks struct {
	// Restored is the head that a restore left, until the next sync.
	Restored *guard.Head `json:"restored,omitzero"`
	// FailedUpgrade is why the copy with that Fingerprint did not convert to those Schemas.
	FailedUpgrade string            `json:"failed_upgrade,omitzero"`
	Fingerprint   guard.Fingerprint `json:"fingerprint,omitzero"`
	Schemas       string            `json:"schemas,omitzero"`
}

func (f Files) applyMarks(c *guard.Copy) error {
	m, err := statefile.Read[Marks](f.sidecar("marks"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if info, err := os.Lstat(f.Layout.File(ovn.NB)); err == nil {
		c.Linked = info.Mode()&fs.ModeSymlink != 0
	}
	c.Restored = m.Restored != nil && *m.Restored == c.Head
	if c.SchemaFault == "" && m.Fingerprint == c.Fingerprint() && m.Schemas == f.schemasKey() {
		c.SchemaFault = m.FailedUpgrade
	}
	return nil
}

// DropMarks records that the copy is now the master's, or in step with it.
func (f Files) DropMarks() error {
	return statefile.Remove(f.sidecar("marks"), f.Previous(ovn.NB), f.Previous(ovn.SB))
}

// MarkFailedUpgrade makes later reports say what only a real conversion showed.
func (f Files) MarkFailedUpgrade(c guard.Copy, cause error) error {
	m := Marks{FailedUpgrade: fmt.Sprintf("the upgrade lost data: %.200v", cause), Fingerprint: c.Fingerprint(), Schemas: f.schemasKey()}
	if c.Restored {
		m.Restored = &c.Head
	}
	return statefile.Write(f.sidecar("marks"), m)
}
