package pcs

import (
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// WitnessFile is where a node keeps the witness on its disk.
const WitnessFile = DBDir + "/ovndb-ocf.witness"

// Witness returns the one in the CIB.
func (l *Lab) Witness() guard.Witness {
	l.t.Helper()
	witness, err := guard.ParseWitness(strings.TrimSpace(l.Run("crm_attribute", "-n", "ovndb-witness", "-G", "-q")))
	l.must(err)
	return witness
}

// AwaitWitness waits until the witness passes a test.
func (l *Lab) AwaitWitness(what string, test func(guard.Witness) bool) {
	l.t.Helper()
	l.Await(what, func() error {
		if witness := l.Witness(); !test(witness) {
			return fmt.Errorf("the witness is %s", witness.Encode())
		}
		return nil
	})
}

// ForgetWitness removes it from the CIB and from every disk, as if the cluster had only run the shell agent.
func (l *Lab) ForgetWitness() {
	l.t.Helper()
	l.Run("crm_attribute", "-n", "ovndb-witness", "-D")
	for _, node := range l.Nodes {
		node.Remove(WitnessFile)
	}
}

// CutSBReplication is CutReplication for SB's port alone.
func (n *Node) CutSBReplication() {
	n.lab.t.Helper()
	n.Run("nft", fmt.Sprintf("add table inet cut; add chain inet cut in { type filter hook input priority 0; }; "+
		"add rule inet cut in tcp sport %d drop", SBPort))
}
