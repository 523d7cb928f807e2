package dbfile

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Witness returns the last witness that the node has kept beside its copy, or nil. The CIB has the same, so one
// that cannot be read counts as none.
func (f Files) Witness() *guard.Witness {
	witness, err := statefile.Read[guard.Witness](f.sidecar("witness"))
	if err != nil || !witness.Lineages.Complete() {
		return nil
	}
	return &witness
}

// KeepWitness replaces that, or removes it if nil.
func (f Files) KeepWitness(witness *guard.Witness) error {
	if witness == nil {
		return statefile.Remove(f.sidecar("witness"))
	}
	return statefile.Write(f.sidecar("witness"), *witness)
}
