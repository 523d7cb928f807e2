package pcs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// awaitFollowersAtOwnAddress waits until SB on each follower replicates from the master's own address.
func awaitFollowersAtOwnAddress(lab *pcs.Lab, master *pcs.Node) {
	for _, follower := range lab.Others(master) {
		lab.Await("the link of "+follower.Name, func() error {
			return expect(fmt.Sprintf(` %v:%d\b`, master.IP(), pcs.SBPort))(follower.Try("ss", "-Htn", "state", "established"))
		})
	}
}

func TestSwitchoverUnderPacketLossAfterSetConnectionLosesNothing(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	master := lab.Populate(boundPorts)
	writer := lab.StartWriter()
	writer.SetPause(100 * time.Millisecond)

	for _, host := range []string{lab.MasterIP().String(), "0.0.0.0"} {
		for _, ctl := range []string{"ovn-nbctl", "ovn-sbctl"} {
			_, err := master.Try(ctl, "set", "connection", ".", "inactivity_probe=60000")
			assert.NoError(t, err, ctl)
		}
		master.Run("ovn-sbctl", "set-connection", fmt.Sprintf("ptcp:%d:%s", pcs.SBPort, host))
		followers := lab.Others(master)
		for _, follower := range followers {
			follower.Run(follower.AsPacemaker(pcs.PlainWrapper, "monitor", "interval=30000", "role=Unpromoted")...)
		}
		lab.Transact(pcs.SB, ovsdb.Select("SB_Global", "_uuid"))
		awaitFollowersAtOwnAddress(lab, master)
		lab.Await("the followers", func() error { return expect(`healthy`)(master.Try("ovndb-ocf", "status")) })

		for _, follower := range followers {
			follower.CutReplication()
		}
		mended := time.After(packetLoss)
		writer.AwaitWrites()
		undo := switchOver(lab, master, 0)
		<-mended
		for _, follower := range followers {
			follower.MendReplication()
		}
		master = lab.AwaitMaster(followers...)
		undo()
		writer.AwaitOn(lab.Nodes...)
	}

	assert.Empty(t, writer.Lost())
	assert.NotContains(t, lab.AgentLog(), "possible loss")
	assertUneventful(t, lab)
}

func TestCommandsWorkOnAnyHostOfABundleUnderRBAC(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]pcs.Options{
		"active and backup": {TLS: true, Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}},
		"Raft":              {TLS: true, Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}, Raft: true},
	} {
		t.Run(name, func(t *testing.T) {
			lab := pcs.New(t, prepare(t, options))
			first, host := lab.Nodes[0], "0.0.0.0"
			if options.Raft {
				lab.Deploy()
				lab.AwaitCluster(lab.Nodes...)
				lab.AddPorts(boundPorts)
				lab.AwaitPorts(boundPorts)
			} else {
				first, host = lab.Populate(boundPorts), lab.MasterIP().String()
			}
			second, third := lab.Others(first)[0], lab.Others(first)[1]
			bindings := bindPorts(t, lab)
			// OVS 3.1 applies a role only to a listener that it opens anew.
			sbctl := "ovn-sbctl --no-leader-only --db=unix:" + pcs.DBDir + "/ovnsb_db.sock"
			first.Run(strings.Fields(sbctl + " set-connection pssl:16642:127.0.0.1")...)
			first.Run(strings.Fields(fmt.Sprintf("%s set-connection role=ovn-controller pssl:%d:%s", sbctl, pcs.SBPort, host))...)
			addresses := []string{first.IP().String()}
			if !options.Raft {
				addresses = append(addresses, host)
			}
			for _, address := range addresses {
				lab.Await("RBAC at "+address, func() error {
					// A write may get in before the listener has changed, and ovn-sbctl does not send the same one twice.
					write := fmt.Sprintf("ovn-sbctl --no-leader-only %s --db=ssl:%s:%d set SB_Global . external_ids:a=%d",
						pcs.TLSFlags, address, pcs.SBPort, time.Now().UnixNano())
					return expect("permission error")(second.Try(strings.Fields(write)...))
				})
			}

			assert.Contains(t, first.Run("ovndb-ocf", "brake", "on", "--ports", "7"), "reach 7 bound ports")
			assert.Contains(t, second.Run("ovndb-ocf", "brake", "off"), "is off")
			assert.Contains(t, third.Run("ovndb-ocf", "brake", "on", "--ports", "5"), "reach 5 bound ports")
			for _, node := range lab.Nodes {
				lab.Await("the brake on "+node.Name, func() error {
					return expect(`"armed": true`)(node.Try("ovndb-ocf", "brake", "status", "--json"))
				})
			}

			lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
			awaitHold(lab, second)
			awaitBindings(lab, bindings, lab.Nodes...)
			assert.NoError(t, expect("first run ovndb-ocf undo")(second.Try("ovndb-ocf", "brake", "off")))
			assert.Contains(t, second.Run("ovndb-ocf", "undo", "--yes"), "The brake is released")
			lab.AwaitPorts(boundPorts)

			lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
			awaitHold(lab, third)
			assert.Contains(t, third.Run("ovndb-ocf", "brake", "release", "--yes"), "Released")
			lab.Await("the end of the hold", func() error {
				return expect(`"hold": null`)(first.Try("ovndb-ocf", "brake", "status", "--json"))
			})
			// Under Raft northd is a network client, and needs a listener with no role.
			if !options.Raft {
				awaitBindings(lab, map[string]string{}, lab.Nodes...)
			}
			for _, line := range []string{"metrics", "snapshot take", "history", "events"} {
				second.Run(strings.Fields("ovndb-ocf " + line)...)
			}
			assert.NotContains(t, first.Run("cibadmin", "-Q"), "ovndb-request")
			assertUneventful(t, lab)
		})
	}
}
