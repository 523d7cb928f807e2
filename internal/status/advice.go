package status

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/versioned"
)

// The problems that are not the guard's reasons. The codes are a public interface.
const (
	NoPacemaker guard.Code = "pacemaker"
	NoMaster    guard.Code = "no-master"
	Unreachable guard.Code = "unreachable"
	OutOfSync   guard.Code = "out-of-sync"
	Stopped     guard.Code = "stopped"
	Unguarded   guard.Code = "unguarded"
	Collapse    guard.Code = "collapse"
	Throwaway   guard.Code = "throwaway"
	Notice      guard.Code = "notice"
)

// collapseMemory is how long a collapse that leaves some networks is reported. It may have been meant.
const collapseMemory = 24 * time.Hour

func problem(level Level, code guard.Code, command, format string, args ...any) Problem {
	return Problem{level, guard.Problem{Code: code, Message: fmt.Sprintf(format, args...), Command: command}}
}

func (p Problem) on(node guard.Node) Problem {
	p.Where = string(node)
	return p
}

// Word quotes a value that goes into a suggested command, since that will be pasted into a shell.
func Word[T ~string](value T) string {
	isSpecial := func(r rune) bool {
		return !strings.ContainsRune("_-./:@+", r) && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}
	if !strings.ContainsFunc(string(value), isSpecial) {
		return string(value)
	}
	return "'" + strings.ReplaceAll(string(value), "'", `'\''`) + "'"
}

func (e Evidence) problems(rows []Row) (problems []Problem) {
	master := e.View.Master()
	switch {
	case e.Fault != nil && e.Resource == "":
		return []Problem{problem(Unknown, NoPacemaker, "pcs status", "no resource was found: %v", e.Fault)}
	case e.Fault != nil:
		return []Problem{problem(Critical, NoPacemaker, "pcs cluster start", "Pacemaker does not answer on %s, so only its own files are shown", e.Node)}
	case master == "":
		problems = append(problems, e.whyNoMaster(rows))
	case e.MasterFault != nil:
		problems = append(problems, problem(Critical, Unreachable, "pcs status --full", "%s is the master, but %v", master, e.MasterFault))
	case e.View.WitnessFault != nil:
		problems = append(problems, e.badWitness())
	}
	var shell []string
	for _, row := range rows {
		if row.Agent == ShellAgent {
			shell = append(shell, string(row.Node))
		}
		if master != "" {
			problems = append(problems, e.problemsOf(row)...)
		}
	}
	problems = append(problems, e.warnings()...)
	if len(shell) > 0 {
		problems = append(problems, problem(Warning, Unguarded, "ovndb-ocf install",
			"the shell agent runs on %s and promotes any copy; in a bundle, change the image instead", strings.Join(shell, ", ")).on(guard.Node(shell[0])))
	}
	return problems
}

// warnings passes on the nodes' standing warnings.
func (e Evidence) warnings() (problems []Problem) {
	for _, node := range e.View.Nodes() {
		if code, warning := Notice, e.View.Hosts[node].Warning; warning != "" {
			if snapshot.IsHazard(warning) {
				code = Throwaway
			}
			problems = append(problems, problem(Warning, code, "", "on %s, %s", node, warning))
		}
	}
	return problems
}

// problemsOf is for a cluster that has a master.
func (e Evidence) problemsOf(row Row) []Problem {
	switch {
	case row.InSync != nil && !*row.InSync:
		return []Problem{problem(Warning, OutOfSync, "ovndb-ocf events", "%s cannot take over: %s", row.Node, cmp.Or(row.Status, "it is "+row.Replication)).on(row.Node)}
	case row.Status != "" && row.Agent != NoAgent:
		return []Problem{problem(Warning, Notice, "ovndb-ocf events", "%s is %s", row.Node, row.Status).on(row.Node)}
	case row.Replication == "" && e.View.Hosts[row.Node].MayRun && !e.View.IsFull():
		return []Problem{e.bringBack(Warning, Stopped, row, fmt.Sprintf("%s is %s, so it has no current copy", row.Node, row.Role))}
	}
	return nil
}

func (e Evidence) bringBack(level Level, code guard.Code, row Row, message string) Problem {
	switch {
	case row.Role == "standby":
		return problem(level, code, "pcs node unstandby "+Word(row.Node), "%s", message)
	case row.Role == "offline":
		return problem(level, code, "pcs cluster start", "%s", message).on(row.Node)
	case e.View.Hosts[row.Node].Banned:
		return problem(level, code, "pcs resource clear "+Word(e.Resource), "%s", message)
	}
	return problem(level, code, "pcs resource cleanup "+Word(e.Resource), "%s", message)
}

func (e Evidence) badWitness() Problem {
	if errors.Is(e.View.WitnessFault, versioned.ErrNewer) {
		return problem(Critical, guard.BadWitness, "", "the witness cannot be read: %v; install that release", e.View.WitnessFault)
	}
	return problem(Critical, guard.BadWitness, "crm_attribute -t crm_config -n ovndb-witness -D",
		"the witness cannot be read: %v; without it the copies are judged by their own data", e.View.WitnessFault)
}

// whyNoMaster suggests what loses least: a node that may have everything, then a snapshot, and last an override.
func (e Evidence) whyNoMaster(rows []Row) Problem {
	held := slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return r.Agent != OurAgent })
	slices.SortStableFunc(held, byMerit)
	switch {
	case !e.View.Quorate && !e.View.IgnoresQuorum:
		return problem(Critical, NoMaster, "pcs quorum status", "there is no master, because this partition has no quorum; start the other nodes")
	case e.View.Disabled:
		return problem(Critical, NoMaster, "pcs resource enable "+Word(e.Resource), "there is no master, because the resource is disabled")
	case e.View.WitnessFault != nil:
		return e.badWitness()
	}
	code, message := NoMaster, "there is no master"
	for _, row := range slices.Backward(held) {
		if len(row.Reasons) > 0 {
			code, message = row.Reasons[0].Code, fmt.Sprintf("there is no master: on %s, %s", row.Node, row.Reasons[0].Message)
		}
	}
	for _, row := range rows {
		if host := e.View.Hosts[row.Node]; host.Banned && (row.Verdict == guard.Promote || row.Agent == NoAgent) {
			return problem(Critical, code, "pcs resource clear "+Word(e.Resource), "%s; %s is banned", message, row.Node)
		} else if row.Verdict == guard.Promote && row.Agent != NoAgent || row.Agent == ShellAgent {
			return problem(Critical, NoMaster, "pcs status --full", "there is no master, although %s may be promoted; Pacemaker is at work, or a constraint or a failure holds it back", row.Node)
		}
	}
	for _, row := range rows {
		if row.Agent == NoAgent && e.View.Hosts[row.Node].MayRun && !e.View.IsFull() {
			if len(held) > 0 {
				message = fmt.Sprintf("%s; %s is %s and may hold a better copy (if it is gone for good: ovndb-ocf accept %s)", message, row.Node, row.Role, Word(held[0].Node))
			}
			return e.bringBack(Critical, code, row, message)
		}
	}
	if len(held) == 0 {
		return problem(Critical, code, "pcs status --full", "%s, and no replica runs", message)
	}
	return e.lastResort(held[0], code, message)
}

// byMerit puts first the copy whose promotion would lose least.
func byMerit(a, b Row) int {
	isWhole := func(r Row) bool { return r.Copy.Damage == "" && !r.Copy.Counts.NBIsEmpty() }
	return cmp.Or(cmp.Compare(bit(isWhole(b)), bit(isWhole(a))), b.Copy.Stamp.Compare(a.Copy.Stamp), cmp.Compare(b.Copy.Counts.Size(), a.Copy.Counts.Size()))
}

func (e Evidence) lastResort(best Row, code guard.Code, message string) Problem {
	have, witness := *best.Copy, e.View.Witness
	for _, s := range e.Snapshots {
		isOurs := witness == nil || s.Copy.Lineages == witness.Lineages
		// NB alone decides, since northd rebuilds SB from it.
		isBetter := have.Counts.NBIsEmpty() || have.Lineages.NB != s.Copy.Lineages.NB && witness != nil ||
			have.Stamp.Below(s.Copy.Stamp) || have.Stamp == s.Copy.Stamp && have.Counts.Size() < s.Copy.Counts.Size()
		if s.IsGood() && !s.IsClustered() && !s.Copy.Counts.NBIsEmpty() && isOurs && isBetter {
			return problem(Critical, code, "ovndb-ocf snapshot restore "+Word(s.ID), "%s; a snapshot here has %d ports", message, s.Copy.Counts.Ports).on(e.Node)
		}
	}
	if have.Counts.NBIsEmpty() {
		for _, node := range e.View.Nodes() {
			if node != e.Node && e.View.Reports[node].HasSnapshot {
				return problem(Critical, code, "ovndb-ocf snapshot list", "%s; %s has a snapshot with data", message, node).on(node)
			}
		}
		if e.Loss != nil {
			return problem(Critical, code, "ovndb-ocf history "+Word(e.NBFile), "%s; this node's log still has %d ports", message, e.Loss.Before.Ports).on(e.Node)
		}
	}
	if code == guard.Schema {
		return problem(Critical, code, "ovndb-ocf accept "+Word(best.Node), "%s; go back to the previous OVN, or serve the files in their own schema", message)
	}
	return problem(Critical, code, "ovndb-ocf accept "+Word(best.Node), "%s; no better copy is in sight, and accept says what it would lose", message)
}

// collapse looks for networks that this node once had, whichever agent runs.
func (e Evidence) collapse() []Problem {
	if e.Own == nil || e.Raft == nil && e.Fault == nil && e.View.Master() == "" {
		return nil
	}
	now, level := cmp.Or(e.Master, e.Own).Counts, Warning
	if now.NBIsEmpty() {
		level = Critical
	}
	isNews := func(when time.Time) bool { return e.Now.Sub(when) < collapseMemory }
	if loss := e.Loss; loss != nil && (isNews(loss.Time) || now.NBIsEmpty() && e.View.Witness == nil) {
		return []Problem{problem(level, Collapse, "ovndb-ocf history "+Word(e.NBFile), "NB fell from %d ports to %d at %s, and this node's log still has them; copy the file before it is compacted",
			loss.Before.Ports, loss.After.Ports, loss.Time.Local().Format(time.RFC3339)).on(e.Node)}
	}
	for _, s := range e.Snapshots {
		had := s.Copy.Counts
		if had.Datapaths = 0; isNews(s.Taken) && now.HasCollapsedFrom(had) {
			return []Problem{problem(level, Collapse, "ovndb-ocf snapshot list", "NB has %d ports, and the snapshot %s has %d", now.Ports, s.ID, had.Ports).on(e.Node)}
		}
	}
	if now.NBIsEmpty() && e.View.Witness == nil && e.Raft == nil && e.View.Master() != "" {
		return []Problem{problem(Warning, guard.Empty, "ovndb-ocf status", "NB is empty; if it had networks, the log of a node that was a follower may still have them").on("the other nodes")}
	}
	return nil
}
