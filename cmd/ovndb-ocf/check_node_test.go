package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func (c *central) addChassis(name, host string, answered time.Time) {
	c.ctl("sb", fmt.Sprintf("--id=@e create Encap type=geneve ip=%[1]s chassis_name=%[1]s "+
		"-- --id=@c create Chassis name=%[1]s hostname=%[2]s encaps=@e "+
		"-- create Chassis_Private name=%[1]s chassis=@c nb_cfg_timestamp=%[3]d", name, host, answered.UnixMilli()))
}

func TestStaleChassisAreNamedWithTheirPortsAndTheCommandThatRemovesThem(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serve()
		for _, name := range []string{"sound", "silent", "left", "twin", "remote"} {
			c.addChassis(name, "host-"+name, time.Now().AddDate(0, 0, -3))
		}
		c.ctl("sb", "lsp-bind p1 silent -- set Chassis remote other_config:is-remote=true")
		c.awaitProblems("chassis", none, `stale_chassis{reason="silent"} 0`) // nobody has asked them

		asked := time.Now()
		c.ctl("sb", "set SB_Global . nb_cfg=9")
		assert.Empty(t, lines(c.statusAt(t, asked.Add(15*time.Second)), "chassis"), "they have yet to answer")
		c.addChassis("renamed", "host-twin", time.Now())
		c.ctl("sb", "destroy Chassis left -- set Chassis_Private sound nb_cfg=9 -- set Chassis_Private renamed nb_cfg=9")

		commands := c.awaitProblems("chassis", `^warning: the chassis left has left a Chassis_Private row .*\n`+
			`warning: the chassis silent on host-silent has not answered since .* 9 behind in nb_cfg; bound to it: p1; .*\n`+
			`warning: the chassis twin on host-twin shares its host name with renamed.*\n$`,
			`stale_chassis{reason="silent"} 1`, `stale_chassis{reason="orphan"} 1`, `stale_chassis{reason="duplicate"} 1`)
		for _, command := range commands {
			c.typeIn(command)
		}

		c.awaitProblems("chassis", none, `table_rows{db="sb",table="Chassis_Private"} 3`)
	})
}

func TestWhatCanGrowIsInTheMetrics(t *testing.T) {
	inBothModes(t, func(_ *testing.T, c *central) {
		c.serve()
		for i := range 3 {
			c.ctl("sb", fmt.Sprint("create FDB mac=fa dp_key=", i+1, " port_key=1"))
			c.connect(c.clientPort())
		}
		compacted := time.Now().Unix()
		c.control("sb", "ovsdb-server/compact")

		c.awaitProblems("growth", none, `table_rows{db="sb",table="FDB"} 3`, `table_rows{db="nb",table="Logical_Switch"} 1`,
			`table_rows{db="sb",table="MAC_Binding"} 0`, `server_memory_bytes{db="sb"} \d{7,}`, `server_sessions{db="sb"} ([3-9]|\d\d)`)
		c.eventually(func(t *assert.CollectT) {
			_, sample, _ := strings.Cut(c.statusAt(t, soon()).Metrics(soon()), `ovndb_compaction_timestamp_seconds{db="sb"} `)
			var at int64
			_, err := fmt.Sscan(sample, &at)
			require.NoError(t, err)
			assert.GreaterOrEqual(t, at, compacted)
		})
	})
}

func TestRelayThatIsFrozenOrCutOffIsNamed(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serve()
		source := c.path("source.sock")
		testenv.Run(t, "ovs-appctl", "-t", c.path("ovnsb_db.ctl"), "ovsdb-server/add-remote", "punix:"+source)
		relay := c.spawn(c.dir, "ovsdb-server", "--unixctl="+c.path("ovnsb_db_1.ctl"), "--remote=punix:"+c.path("ovnsb_db_1.sock"),
			"relay:OVN_Southbound:unix:"+source)
		c.awaitProblems("relay", none, `relay_cut_off{relay=".*/ovnsb_db_1.sock"} 0`)

		relay.Signal(syscall.SIGSTOP)
		c.awaitProblems("relay", "^critical: the relay at .* is frozen")
		relay.Signal(syscall.SIGCONT)

		testenv.Run(t, "ovs-appctl", "-t", c.path("ovnsb_db.ctl"), "ovsdb-server/remove-remote", "punix:"+source)
		// A relay calls itself connected for that long.
		time.Sleep(29 * time.Second)
		c.awaitProblems("relay", "^critical: the relay at .* is cut off from SB", `relay_cut_off{relay=".*"} 1`)
	})
}

// killWatcher kills that of NB's Raft member, if there is one. The member starts another 2 s later.
func (c *central) killWatcher() {
	member := process.LockHolder(c.path("ovndb-ocf.raft-nb.pid"))
	for _, watcher := range process.Named("exe") {
		if activity, _ := watcher.Activity(); member.IsAlive() && activity.Parent == member.PID {
			watcher.Signal(syscall.SIGKILL)
		}
	}
}

func TestRecorderAndBrakeThatShouldRunAndDoNotAreNamed(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serve()
		require.Zero(t, callWith(c.ownEnv, c.ownTools, "brake", "on").code)

		c.eventually(func(t *assert.CollectT) {
			c.killWatcher()
			s := c.statusAt(t, soon())
			assert.Regexp(t, "^warning: nothing on .* records the journal of NB", lines(s, "unrecorded"))
			assert.Regexp(t, "^warning: the brake is on", lines(s, "unarmed"))
			assert.Regexp(t, `(?s)\novndb_brake_unarmed 1\n.*\novndb_recorder_stopped 1\n`, s.Metrics(soon()))
		})

		if !c.isRaft {
			c.background("sentry", os.Args[0])
		}
		c.awaitProblems("unrecorded", none, "journal_recording 1", "recorder_stopped 0", "brake_unarmed 0")
	})
}

func TestShipperThatHasStoppedIsNamed(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serveWithWatcher()
		s := shipped{loner: c.loner}
		s.configure(testenv.Dir(t))
		c.awaitProblems("unrecorded", none, "journal_recording 1")
		c.eventually(func(t *assert.CollectT) {
			got := callWith(c.ownEnv, c.ownTools, "backup", "run", "--once", "--config", s.config)
			assert.Zero(t, got.code, got.stderr)
		})
		c.awaitProblems("unshipped", none, `backup_late{place=".*"} 0`)

		c.ctl("nb", "ls-add later")

		// A shipper that runs once is expected again within a day.
		later := time.Now().AddDate(0, 0, 2)
		c.eventually(func(t *assert.CollectT) {
			s := c.statusAt(t, later)
			assert.Regexp(t, `^warning: the backup from .* behind: "backup run" does not run`, lines(s, "unshipped"))
			assert.Regexp(t, `\novndb_backup_late{place=".*"} 1\n`, s.Metrics(later))
		})
	})
}

// deployment serves both databases, with a script's "place" and "serve", and prints the metrics. It has namespaces of its own.
const deployment = `
mount -t tmpfs var /var; mount -t tmpfs run /run; ln -s /run /var/run; ip link set lo up
serve() {
    ovsdb-tool create-cluster "$1" /usr/share/ovn/ovn-$db.ovsschema tcp:127.0.0.1:$((port + 2))
    ovsdb-server -vconsole:off -vsyslog:off --detach --pidfile="$2/ovn${db}_db.pid" --unixctl="$2/ovn${db}_db.ctl" \
        --remote="punix:$2/ovn${db}_db.sock" --remote=ptcp:$port:127.0.0.1 "$1"
    ovn-${db}ctl -t60 --db="unix:$2/ovn${db}_db.sock" init
}
export -f serve
db=nb port=6641 bash -ec "$1"; db=sb port=6642 bash -ec "$1"
# A server that is slow to answer has no samples.
for _ in $(seq 20); do
    metrics=$(exec -a ovndb-ocf "$0" metrics)
    [[ $metrics != *'server_sessions{db="nb"}'* ]] || break
done
echo "$metrics"`

func TestFilesOfMicroOVNAndKollaAreFoundWithNoFlags(t *testing.T) {
	t.Parallel()
	testenv.NeedOVN(t)
	testenv.NeedRoot(t)
	program, err := os.Executable()
	require.NoError(t, err)
	const inKolla = `mkdir -p /run/ovn /var/lib/openvswitch/ovn-$db; %s; serve /var/lib/openvswitch/ovn-$db/ovn$db.db /run/ovn`
	for name, place := range map[string]string{
		"MicroOVN": `cd /var; mkdir -p snap/microovn/common/{data/central/db,run/ovn}; cd snap/microovn/common
			serve $PWD/data/central/db/ovn${db}_db.db $PWD/run/ovn`,
		"a container of kolla": fmt.Sprintf(inKolla, "true"),
		"a host of kolla": `export volume=/var/lib/docker/volumes/ovn_${db}_db/_data; mkdir -p $volume
			unshare --mount bash -ec 'mount -t tmpfs run /run; ` +
			fmt.Sprintf(inKolla, "mount --bind $volume /var/lib/openvswitch/ovn-$db") + "'",
	} {
		script := exec.Command("unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "bash", "-ec", deployment, program, place)

		out, err := script.CombinedOutput()

		require.NoError(t, err, "%s: %s", name, out)
		for _, sample := range []string{"status_level 0", `raft_quorum{db="sb"} 1`, "northd_stalled 0", `server_sessions{db="nb"} `} {
			assert.Contains(t, string(out), "\novndb_"+sample, name)
		}
	}
}
