package pcs

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Event is one line of a timeline.
type Event struct {
	At   time.Time
	Node string
	What string
}

var (
	// daemonLine picks from OVS's logs the turns of a main loop that took a second or more, and northd's lock.
	daemonLine = regexp.MustCompile(
		`(?m)^(\S+Z)\|\d+\|\w+\|\w+\|(Unreasonably long (\d+)ms poll.*|ovn-northd lock acquired|opened log file)`)
	agentLine = regexp.MustCompile(`(?m)^(\w+ +\d+ [\d:.]+) +(n\d):? +(.{1,110})`)
)

// Timeline draws what has happened since a moment: the actions, the agent's log, the daemons' long pieces of work, and further events.
func (l *Lab) Timeline(since time.Time, events ...Event) string {
	for _, action := range l.Actions() {
		took := action.Ended.Sub(action.Began)
		events = append(events, Event{action.Began, action.Node.Name, fmt.Sprintf("%s %s, for %v", action.Resource, action.Name, took)})
	}
	for _, node := range l.Nodes {
		for _, daemon := range []string{"ovn-northd", "ovsdb-server-nb", "ovsdb-server-sb"} {
			events = append(events, l.daemonEvents(node, daemon)...)
		}
	}
	for _, match := range agentLine.FindAllStringSubmatch(l.AgentLog(), -1) {
		events = append(events, Event{l.parseStamp(match[1]), match[2], "agent: " + match[3]})
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	var text strings.Builder
	for _, event := range events {
		if !event.At.Before(since) {
			fmt.Fprintf(&text, "\n%14.2f s  %-6s  %s", event.At.Sub(since).Seconds(), event.Node, event.What)
		}
	}
	return text.String()
}

func (l *Lab) daemonEvents(node *Node, daemon string) (events []Event) {
	text, _ := os.ReadFile(node.Path("/var/log/ovn/" + daemon + ".log")) // not every node has run northd
	for _, match := range daemonLine.FindAllStringSubmatch(string(text), -1) {
		at, err := time.Parse(time.RFC3339, match[1])
		l.must(err)
		event := Event{at, node.Name, daemon + ": " + match[2]}
		if took, err := time.ParseDuration(match[3] + "ms"); err == nil {
			event.At, event.What = at.Add(-took), fmt.Sprintf("%s works for %v", daemon, took)
		}
		events = append(events, event)
	}
	return events
}

// parseStamp reads a time in Pacemaker's log, which has no year.
func (l *Lab) parseStamp(text string) time.Time {
	now := time.Now()
	at, err := time.ParseInLocation("2006 "+time.Stamp, fmt.Sprint(now.Year(), " ", text), time.Local)
	l.must(err)
	if at.After(now) {
		return at.AddDate(-1, 0, 0)
	}
	return at
}
