package compat_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// call is a command on n1 of a stored cluster. What a release answered is in its directory "answers".
type call struct {
	state   string
	prepare func(*cluster)
	line    string
	// fresh names the fields whose values differ from run to run, or depend on running servers.
	fresh string
}

const (
	freshMember = "cluster_id server_id id index size sha256 bytes taken"
	// No server runs on a stored cluster. The release believed a follower's report all the same.
	linkFields = "replication in_sync"
	// A day later, the collapse is old and the backup is late. The sentry arms the brake in its own time.
	freshHeld        = "report_time free state problems stamp term id taken current armed file"
	freshHeldMetrics = "_bytes ovndb_collapse backup_late brake_unarmed"
	oneMember        = "127.0.0.1"
	twoMembers       = "127.0.0.1,127.0.0.2"
)

var calls = map[string]call{
	"status-serving":   {state: "serving", line: "status --json", fresh: linkFields},
	"status-sealed":    {state: "sealed", line: "status --json"},
	"status-refused":   {state: "refused", line: "status --json"},
	"status-accepted":  {state: "accepted", line: "status --json"},
	"status-waiting":   {state: "waiting", prepare: beginWaiting, line: "status --json"},
	"status-throwaway": {state: "throwaway", prepare: func(c *cluster) { c.record("n1", "promote") }, line: "status --json"},
	"status-stopped": {
		state:   "serving",
		prepare: func(c *cluster) { c.remove("cib/nodes/n2/*"); c.record("n2", "stop") },
		line:    "status --json",
	},
	"status-unguarded":   {state: "serving", prepare: func(c *cluster) { c.remove("cib/nodes/n2/ovndb-report") }, line: "status --json"},
	"status-out-of-sync": {state: "waiting", prepare: func(c *cluster) { c.record("n1", "promote") }, line: "status --json"},
	"status-notice": {
		state:   "serving",
		prepare: func(c *cluster) { c.write("cib/nodes/n2/ovndb-warning", "look") },
		line:    "status --json",
		fresh:   linkFields,
	},
	"status-witness": {
		state:   "sealed",
		prepare: func(c *cluster) { c.write("cib/properties/ovndb-witness", "{") },
		line:    "status --json",
	},
	"status-wiped": {state: "wiped", prepare: withoutPacemaker, line: "status --json"},
	"status-healthy": {
		state:   "sealed",
		prepare: serveAlone,
		line:    "status --json",
		fresh:   "stamp term floor floor_digest id taken current",
	},
	"status-raft": {state: "accepted", prepare: createRaftCluster, line: "status --json", fresh: freshMember + " current"},

	"metrics-serving": {state: "serving", line: "metrics"},
	"metrics-refused": {state: "refused", line: "metrics"},
	"metrics-raft":    {state: "accepted", prepare: createRaftCluster, line: "metrics"},

	"raft-status-healthy": {state: "accepted", prepare: createRaftCluster, line: "raft status --db nb --json", fresh: freshMember},
	"raft-status-waiting": {
		state:   "accepted",
		prepare: func(c *cluster) { c.runRaft("n1", oneMember, twoMembers, "standalone copy") },
		line:    "raft status --db nb --json",
	},
	"raft-status-split": {state: "accepted", prepare: func(c *cluster) {
		createRaftCluster(c)
		c.runRaft("n3", "127.0.0.2", "127.0.0.2", "healthy")
	}, line: "raft status --db nb --json --peers " + twoMembers, fresh: freshMember + " lineage"},
	"raft-status-from-run-state": {state: "raft", prepare: moveRunState, line: "raft status --db nb --json"},

	"inspect-standalone": {state: "sealed", line: "inspect ovnnb_db.db --json"},
	"inspect-clustered":  {state: "raft", line: "inspect ovnnb_db.db --json"},
	"inspect-damaged":    {state: "sealed", prepare: damage, line: "inspect ovnnb_db.db --json"},
	"check-sound":        {state: "sealed", line: "check --nb ovnnb_db.db --sb ovnsb_db.db --json"},
	"check-wiped":        {state: "wiped", line: "check --nb ovnnb_db.db --sb ovnsb_db.db --json"},
	"check-newer-schema": {state: "sealed", prepare: func(c *cluster) {
		c.write("n1/older", regexp.MustCompile(`"version":"[\d.]+"`).ReplaceAllString(c.read("ovn-nb.ovsschema"), `"version":"1.0.0"`))
	}, line: "check --nb ovnnb_db.db --sb ovnsb_db.db --nb-schema older --json"},
	"history-wiped": {state: "wiped", line: "history ovnnb_db.db --json"},
	"diff-snapshot": {state: "serving", line: "diff latest ovnnb_db.db --json"},
	"diff-equal":    {state: "raft", prepare: withoutPacemaker, line: "diff 2026 ovnnb_db.db --db nb --json"},
	"events":        {state: "history", line: "events --json"},
	"events-raft":   {state: "raft", prepare: withoutPacemaker, line: "events --json"},
	"preflight":     {state: "sealed", prepare: onBundleHost, line: "preflight --image new --json"},

	"snapshot-take":             {state: "sealed", line: "snapshot take --json", fresh: "id taken bytes"},
	"snapshot-list":             {state: "serving", line: "snapshot list --json"},
	"snapshot-list-clustered":   {state: "raft", prepare: withoutPacemaker, line: "snapshot list --json"},
	"snapshot-verify":           {state: "serving", line: "snapshot verify --json"},
	"snapshot-verify-clustered": {state: "raft", prepare: withoutPacemaker, line: "snapshot verify --json"},
	"snapshot-verify-spoiled": {
		state:   "serving",
		prepare: func(c *cluster) { c.remove("n1/ovndb-snapshots/*/ovnsb_db.db.gz") },
		line:    "snapshot verify --json",
	},

	"journal-history":           {state: "held", line: "history --since 2020-01-01 --all --json"},
	"journal-history-sb":        {state: "held", line: "history --db sb --since 2020-01-01 --only Chassis --json", fresh: "to"},
	"journal-history-clustered": {state: "raft-journal", prepare: withoutPacemaker, line: "history --since 2020-01-01 --all --json"},
	"journal-undo":              {state: "held", prepare: serveHeld, line: "undo --dry-run --json"},
	"brake-status":              {state: "held", prepare: serveHeld, line: "brake status --json", fresh: "armed"},
	"status-held":               {state: "held", prepare: serveHeld, line: "status --json", fresh: freshHeld},
	"metrics-held":              {state: "held", prepare: serveHeld, line: "metrics", fresh: freshHeldMetrics},
	"events-held":               {state: "held", line: "events --json"},
	"snapshot-list-loss":        {state: "held", line: "snapshot list --json"},
	"backup-list":               {state: "held", line: "backup list --from $PWD/../plain --json"},
	"backup-list-encrypted":     {state: "held", line: "backup list --from $PWD/../encrypted --json"},
	"backup-verify":             {state: "held", line: "backup verify --all --from $PWD/../plain --json"},
	"backup-verify-encrypted":   {state: "held", line: "backup verify --all --from $PWD/../encrypted --identity ../key.txt --json"},
	"backup-history":            {state: "held", line: "history --from $PWD/../encrypted --identity ../key.txt --only s1 --json"},
}

// serveHeld promotes the stored copy with nothing recording it, since a recorder would prune the journal by its age.
func serveHeld(c *cluster) {
	c.set("journal_days", "0")
	c.must("n1", "start", "promote")
	require.NoError(c.t, os.RemoveAll(c.path("cib/nodes/n1/ovndb-warning")))
}

func withoutPacemaker(c *cluster) { c.remove("cib") }

// createRaftCluster needs files with no Connection row. A member that finds the agent's row listens on every address.
func createRaftCluster(c *cluster) {
	c.runRaft("n1", oneMember, oneMember, "healthy")
	c.await("the first snapshot", func() bool { return strings.Contains(c.run("n1", "snapshot list").stdout, "-periodic") })
}

// beginWaiting makes the stored reports new, because a node waits for its peers only so long.
func beginWaiting(c *cluster) {
	c.set("peer_wait", "1h")
	for _, path := range []string{"cib/nodes/n1/ovndb-report", "cib/nodes/n2/ovndb-report"} {
		report, err := base64.RawURLEncoding.DecodeString(c.read(path))
		require.NoError(c.t, err)
		sinceNow := fmt.Appendf(nil, `"waiting_since":%q`, time.Now().Format(time.RFC3339))
		report = regexp.MustCompile(`"waiting_since":"[^"]*"`).ReplaceAll(report, sinceNow)
		c.write(path, base64.RawURLEncoding.EncodeToString(report))
	}
}

// onBundleHost gives commands a mount namespace that looks like a controller, even if the test runs in a container.
func onBundleHost(c *cluster) {
	testenv.NeedRoot(c.t)
	c.write("cib/bundle", "")
	c.wrapper = []string{"unshare", "--mount", "sh", "-ec", `mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /var/lib
		mkdir -p /var/lib/pacemaker/cib; cibadmin -Q >/var/lib/pacemaker/cib/cib.xml; exec "$@"`, "sh"}
}

func damage(c *cluster) {
	c.write("n1/ovnnb_db.db", c.read("n1/ovnnb_db.db")+"garbage\n"+testenv.Record("{}"))
}

func serveAlone(c *cluster) {
	c.remove("cib/nodes/n2")
	c.must("n1", "start", "promote")
	// A temporary directory that is in memory earns a warning.
	require.NoError(c.t, os.RemoveAll(c.path("cib/nodes/n1/ovndb-warning")))
}

// moveRunState gives the stored run state this cluster's directory and ports.
func moveRunState(c *cluster) {
	withoutPacemaker(c)
	state := regexp.MustCompile(`/tmp/ovndb-\d+`).ReplaceAllString(c.read("n1/ovndb-ocf.raft-nb"), c.dir)
	c.write("n1/ovndb-ocf.raft-nb", regexp.MustCompile(`(?i)("port":)\d+`).ReplaceAllStringFunc(state, func(old string) string {
		return fmt.Sprint(old[:len(`"port":`)], testenv.FreePort(c.t))
	}))
}

func (call call) answer(t *testing.T) result {
	testenv.NeedOVN(t)
	c := load(t, call.state)
	if call.prepare != nil {
		call.prepare(c)
	}
	return c.run("n1", call.line)
}

func TestCommandsAnswerAsTheReleaseDid(t *testing.T) {
	answers := inReleases("answers/*")
	require.Len(t, answers, len(calls))
	for _, path := range answers {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			call, exists := calls[filepath.Base(path)]
			require.True(t, exists, "no call checks this answer")
			exit, want, _ := strings.Cut(testenv.ReadFile(t, path), "\n")

			got := call.answer(t)

			assert.Equal(t, exit, fmt.Sprint("exit ", got.code), got.stderr)
			if call.line == "metrics" {
				assert.Subset(t, series(got.stdout, call.fresh), series(want, call.fresh))
			} else {
				assertKeeps(t, want, got.stdout, call.fresh)
			}
		})
	}
}

var unsteady = regexp.MustCompile(`_seconds|snapshot_current|follower_in_sync`)

// series returns each metric's type, and each sample with its labels and, if the stored cluster decides it, its value.
func series(metrics, fresh string) (lines []string) {
	for line := range strings.Lines(metrics) {
		name, _, _ := strings.Cut(line, " ")
		isFresh := slices.ContainsFunc(strings.Fields(fresh), func(part string) bool { return strings.Contains(name, part) })
		if isFresh || unsteady.MatchString(name) {
			lines = append(lines, name)
		} else if !strings.HasPrefix(line, "# HELP") {
			lines = append(lines, line)
		}
	}
	return lines
}

// prose names the fields that must stay, but whose words, or whose members, may change.
const prose = "message summary command where note mend fault damage warnings evidence dir past_data past_cluster missing"

// assertKeeps asserts that some JSON has every field and value that the release's had. It may have more.
func assertKeeps(t *testing.T, released, current, fresh string) {
	t.Helper()
	var want, got any
	require.NoError(t, json.Unmarshal([]byte(released), &want))
	require.NoError(t, json.Unmarshal([]byte(current), &got), current)
	assert.Empty(t, lost("", want, got, strings.Fields(prose+" "+fresh)))
}

func lost(path string, want, got any, loose []string) (losses []string) {
	if fmt.Sprintf("%T", want) != fmt.Sprintf("%T", got) {
		return []string{fmt.Sprintf("%s was %v, and is %v", path, want, got)}
	}
	if slices.Contains(loose, path[strings.LastIndex(path, ".")+1:]) {
		return nil
	}
	switch want := want.(type) {
	case map[string]any:
		for name, value := range want {
			if now, exists := got.(map[string]any)[name]; exists {
				losses = append(losses, lost(path+"."+name, value, now, loose)...)
			} else {
				losses = append(losses, path+"."+name+" is gone")
			}
		}
	case []any:
		for i, element := range want {
			losses = append(losses, lostFromClosest(fmt.Sprintf("%s[%d]", path, i), element, got.([]any), loose)...)
		}
	default:
		if want != got {
			return []string{fmt.Sprintf("%s was %v, and is %v", path, want, got)}
		}
	}
	return losses
}

func lostFromClosest(path string, want any, list []any, loose []string) []string {
	fewest := []string{path + " is gone"}
	for i, element := range list {
		if losses := lost(path, want, element, loose); i == 0 || len(losses) < len(fewest) {
			fewest = losses
		}
	}
	return fewest
}
