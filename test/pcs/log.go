package pcs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// AgentLog returns what the agent has logged on all nodes, in order of time.
func (l *Lab) AgentLog() string {
	var lines []string
	for _, node := range l.Nodes {
		text, _ := os.ReadFile(node.Path(memberLog))
		for line := range strings.Lines(string(text)) {
			when, message, _ := strings.Cut(line, " ")
			lines = append(lines, when+" "+node.Name+" "+message)
		}
		_ = filepath.WalkDir(node.Path("/var/log/pacemaker"), func(path string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(path, ".log") {
				text, _ := os.ReadFile(path)
				for line := range strings.Lines(string(text)) {
					if when, message, ours := strings.Cut(line, " ovndb-servers("+Resource+")["); ours {
						_, message, _ = strings.Cut(message, "]")
						lines = append(lines, when+" "+node.Name+message)
					}
				}
			}
			return nil
		})
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// AwaitLog waits until the agent has logged a text.
func (l *Lab) AwaitLog(text string) {
	l.t.Helper()
	l.Await("the log", func() error {
		if !strings.Contains(l.AgentLog(), text) {
			return fmt.Errorf("no line has %q", text)
		}
		return nil
	})
}

// keepLogs saves every node's /var/log, and shows what a reader wants first.
func (l *Lab) keepLogs() {
	kept, err := os.MkdirTemp("", "ovndb-logs-"+strings.ReplaceAll(l.t.Name(), "/", "-")+"-")
	if err != nil {
		return
	}
	if node := l.anyNode(); node != nil && !l.Bare {
		status, _ := node.Try("crm_mon", "-1", "-rfA")
		cib, _ := node.Try("cibadmin", "-Q")
		_ = os.WriteFile(filepath.Join(kept, "cib.xml"), []byte(cib), 0o600)
		l.t.Logf("the cluster at the end:\n%s", status)
	}
	for _, node := range l.Nodes {
		_ = os.CopyFS(filepath.Join(kept, node.Name), os.DirFS(node.Path("/var/log")))
	}
	l.t.Logf("the agent's log:\n%s\nall logs are in %s", l.AgentLog(), kept)
}

// Action is one that a node's executor has run. Its log leaves out monitors, except with LogsMonitors.
type Action struct {
	Node           *Node
	Resource, Name string
	Began, Ended   time.Time
}

var actionLine = regexp.MustCompile(`(?m)^(\w+ +\d+ [\d:.]+) .*(?:` +
	`\(log_finished[)@].*: (\S+) (\w+) \(call .* exited .*execution time ([\dms.]+)|Scheduling another invocation of (\S+)_monitor_)`)

// Actions returns those of every node. Pacemaker gives a recurring monitor the execution time of an earlier run,
// so that is timed from the line on which it recurs.
func (l *Lab) Actions() (actions []Action) {
	for _, node := range l.Nodes {
		text, _ := os.ReadFile(node.Path("/var/log/pacemaker/pacemaker.log"))
		recurred := map[string]time.Time{}
		for _, match := range actionLine.FindAllStringSubmatch(string(text), -1) {
			at, resource, name := l.parseStamp(match[1]), match[2], match[3]
			if recurring := match[5]; recurring != "" {
				recurred[recurring] = at
				continue
			}
			took, err := time.ParseDuration(match[4])
			l.must(err)
			if began, found := recurred[resource]; found && name == "monitor" {
				took = at.Sub(began)
			}
			delete(recurred, resource)
			actions = append(actions, Action{node, resource, name, at.Add(-took), at})
		}
	}
	return actions
}
