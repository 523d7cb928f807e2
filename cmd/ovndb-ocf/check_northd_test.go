package main

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

func (c *central) awaitNorthdWorks() {
	c.t.Helper()
	c.awaitProblems("northd", none, "northd_stalled 0", "northd_wait_seconds 0")
}

func TestEachKindOfChangeThatWaitsForAFrozenNorthdIsNamed(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serve()
		frozen := c.northd(testenv.Dir(t), c.socket("sb"), "active")
		c.northd(c.dir, c.socket("sb"), "standby")
		c.awaitNorthdWorks()

		for i, change := range []struct{ line, what string }{
			{"ls-add net -- lr-add router", "the router router"},
			{"lsp-add net vm -- lsp-add net other", "the port other"},
			{"lrp-add router gateway fa:16:3e:00:00:01 192.0.2.1/24", "the port gateway"},
			{"lsp-set-addresses vm fa:16:3e:00:00:02", "the change of the port vm"},
			{"acl-add net to-lport 1002 ip4 allow", "a change in ACL"},
			{"lr-nat-add router snat 192.0.2.1 10.0.0.0/24", "a change in NAT"},
			{"set NB_Global . nb_cfg=7", "nb_cfg 7"},
			{"lsp-del other", "the deletion of the port other"},
			{"ls-del s1", "the deletion of the port p1"},
		} {
			frozen.Signal(syscall.SIGSTOP)
			before := time.Now()
			c.ctl("nb", change.line)
			if i == 0 {
				assert.Empty(t, lines(c.statusAt(t, before.Add(20*time.Second)), "northd"), "it may be in flight")
			}

			c.awaitProblems("northd", "^critical: NB's changes do not reach SB: "+change.what+" has waited .*the northd that has SB's lock",
				"northd_stalled 1", `northd_wait_seconds [1-9]\d+`)

			frozen.Signal(syscall.SIGCONT)
			c.awaitNorthdWorks()
			c.awaitNorthdWorks() // the last status may have written a marker, which must not be the next change that waits
		}
	})
}

func TestOneStatusNoticesAChangeOfAnyTableAndWritesOnlyIfNothingElseCanTell(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serve()
		northd := c.northd(testenv.Dir(t), c.socket("sb"), "active")
		c.ctl("nb", "--wait=sb lr-add router -- pg-add empty")
		c.awaitNorthdWorks()
		const marker = "ovndb-ocf:marker"

		t.Log("a change that has no effect")
		sequence := c.ctl("nb", "get NB_Global . nb_cfg")
		earlier := c.ctl("sb", "get SB_Global . options")
		c.ctl("nb", "acl-add empty to-lport 1002 ip4 allow")
		c.eventually(func(t *assert.CollectT) {
			assert.Empty(t, lines(c.statusAt(t, soon()), "northd"))
			assert.NotEqual(t, earlier, c.ctl("sb", "get SB_Global . options"))
		})
		c.awaitNorthdWorks()
		marked := c.ctl("nb", "get NB_Global . options")
		assert.Contains(t, marked, marker)
		assert.Empty(t, lines(c.statusAt(t, soon()), "northd"))
		assert.Equal(t, marked, c.ctl("nb", "get NB_Global . options"), "it asks once")

		t.Log("northd is frozen")
		northd.Signal(syscall.SIGSTOP)
		c.ctl("nb", "create Address_Set name=set addresses=192.0.2.1")
		first := ""
		c.eventually(func(t *assert.CollectT) {
			first = lines(c.statusAt(t, soon()), "northd")
			assert.NotEmpty(t, first)
		})
		assert.Regexp(t, "NB's changes .* not reach SB: a change in Address_Set has waited", first)
		northd.Signal(syscall.SIGKILL)

		t.Log("northd answers, and SB refuses its writes")
		c.northd(testenv.Dir(t), "tcp:127.0.0.1:"+c.addListener("ptcp", "role=ovn-controller inactivity_probe=0"), "active")
		c.eventually(func(t *assert.CollectT) {
			assert.Regexp(t, "^critical: .*a change in Address_Set has waited .*fails to write", lines(c.statusAt(t, soon()), "northd"))
			assert.NotContains(t, c.ctl("nb", "get NB_Global . hv_cfg"), "-")
		})
		assert.Equal(t, sequence, c.ctl("nb", "get NB_Global . nb_cfg"))
	})
}

func TestCauseOfANorthdThatDoesNotWorkIsNamed(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		started := time.Now()
		c.serve()
		c.awaitNorthdWorks() // none has ever run, and nothing waits
		northd := c.northd(c.dir, c.socket("sb"), "active")
		c.ctl("nb", "--wait=sb sync")

		t.Log("paused")
		c.typeIn("ovn-appctl -t ovn-northd pause")
		c.typeIn(c.awaitProblems("northd", "^warning: a change made now would not reach SB: northd on .* is paused")[0])
		c.awaitNorthdWorks()

		t.Log("frozen")
		northd.Signal(syscall.SIGSTOP)
		advice := c.awaitProblems("northd", "^warning: .* is frozen")[0]
		require.Equal(t, fmt.Sprint("kill -KILL ", northd.PID), advice)
		c.typeIn(advice)

		t.Log("absent")
		c.awaitProblems("northd", "^warning: .*no northd has SB's lock", "northd_stalled 1", "northd_wait_seconds 0")
		assert.Empty(t, lines(c.statusAt(t, started.Add(20*time.Second)), "northd"), "the servers have just started")
		c.ctl("nb", "ls-add net")
		c.awaitProblems("northd", "^critical: .*the switch net has waited .*no northd has SB's lock")

		t.Log("active, and refused by SB")
		refused := c.northd(c.dir, "tcp:127.0.0.1:"+c.addListener("ptcp", "role=ovn-controller"), "active")
		c.awaitProblems("northd", "^critical: .*the switch net has waited .*SB refuses its writes")
		refused.Signal(syscall.SIGKILL)
	})
}

func TestRowsThatNorthdRefusesAndAHoldAreNoFaultOfNorthd(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serve()
		northd := c.northd(c.dir, c.socket("sb"), "active")
		c.ctl("nb", "lr-add off -- lrp-add off off-port fa:16:3e:00:00:01 192.0.2.1/24 -- set Logical_Router off enabled=false")
		c.ctl("nb", "lr-add on -- --id=@p create Logical_Router_Port name=bad mac=none networks=none -- add Logical_Router on ports @p")
		c.ctl("nb", "pg-add empty -- acl-add empty to-lport 1002 ip6 allow")
		c.ctl("nb", "acl-add s1 to-lport 1002 ip4 allow")
		c.awaitNorthdWorks()

		t.Log("an ACL that takes the place of its like keeps the old flow")
		c.ctl("nb", "acl-del s1 -- acl-add s1 to-lport 1002 ip4 allow")
		c.awaitNorthdWorks()

		northd.Signal(syscall.SIGKILL)
		hold := versioned.Encode(brake.Hold{Since: time.Now(), Reverted: true})
		testenv.Run(t, "ovn-sbctl", "--db="+c.socket("sb"), "set", "SB_Global", ".", fmt.Sprintf("external_ids:%q=%q", brake.HoldKey, hold))
		c.ctl("nb", "ls-add net")
		c.awaitProblems("northd", none, "brake_held 1", "northd_stalled 0", `northd_wait_seconds [1-9]\d+`)
	})
}
