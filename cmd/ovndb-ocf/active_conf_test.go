package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// TripleO's upgrade from OSP13 takes its data from a node whose file does not name the VIP.
func TestOnlyTheLastMastersActiveConfLacksTheVIP(t *testing.T) {
	l := newLoner(t)
	namesVIP := func() (both [2]bool) {
		for i, db := range []string{"nb", "sb"} {
			text, _ := os.ReadFile(l.path("ovn/ovn" + db + "-active.conf"))
			both[i] = strings.Contains(string(text), "127.0.0.1")
		}
		return both
	}
	follower, master := [2]bool{true, true}, [2]bool{}

	l.must("start", "monitor")
	assert.Equal(t, follower, namesVIP(), "parked")
	l.must("promote")
	assert.Equal(t, master, namesVIP(), "promoted")
	l.must("demote", "monitor", "stop")
	assert.Equal(t, master, namesVIP(), "stopped as the last master")
	l.must("start", "stop")
	assert.Equal(t, follower, namesVIP(), "started again, and never promoted")

	l.must("start", "promote", "demote")
	l.set("CRM_meta_notify_type=pre", "CRM_meta_notify_operation=promote", "CRM_meta_notify_promote_uname=other")
	l.must("notify", "stop")
	assert.Equal(t, follower, namesVIP(), "another node has been promoted since")
}
