package status

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// The problems that are not the guard's reasons. The codes are a public interface.
const (
	NoPacemaker  guard.Code = "pacemaker"
	NoMaster     guard.Code = "no-master"
	Unreachable  guard.Code = "unreachable"
	OutOfSync    guard.Code = "out-of-sync"
	Stopped      guard.Code = "stopped"
	Unguarded    guard.Code = "unguarded"
	Collapse     guard.Code = "collapse"
	OpenLoss     guard.Code = "open-loss"
	Throwaway    guard.Code = "throwaway"
	Notice       guard.Code = "notice"
	DiskFull     guard.Code = "disk-full"
	DiskLow      guard.Code = "disk-low"
	Unmonitored  guard.Code = "unmonitored"
	PossibleLoss guard.Code = "possible-loss"
	Held         guard.Code = "held"
	Unarmed      guard.Code = "unarmed"
)

func problem(level Level, code guard.Code, command, format string, args ...any) Problem {
	return Problem{level, guard.Problem{Code: code, Message: fmt.Sprintf(format, args...), Command: command}}
}

func (p Problem) on(node guard.Node) Problem {
	p.Where = string(node)
	return p
}

func (e Evidence) problems(rows []Row) (problems []Problem) {
	master := e.View.Master()
	switch {
	case e.Fault != nil && e.Resource == "":
		return []Problem{problem(Unknown, NoPacemaker, "pcs status", "no resource was found: %v", e.Fault)}
	case e.Fault != nil:
		return []Problem{problem(Critical, NoPacemaker, "pcs cluster start",
			"Pacemaker does not answer on %s, so only its own files are shown", e.Node)}
	case master == "":
		problems = append(problems, e.whyNoMaster(rows))
	case e.MasterFault != nil:
		problems = append(problems, problem(Critical, Unreachable, "pcs status --full", "%s is the master, but %v", master, e.MasterFault))
	case e.View.WitnessFault != nil:
		problems = append(problems, e.badWitness())
	}
	for _, row := range rows {
		if master != "" {
			problems = append(problems, e.problemsOf(row)...)
		}
	}
	return slices.Concat(problems, e.unguarded(rows), e.warnings())
}

// warnings passes on the nodes' standing warnings.
func (e Evidence) warnings() (problems []Problem) {
	for _, node := range e.View.Nodes() {
		if code, warning := Notice, e.View.Hosts[node].Warning; warning != "" {
			if e.View.Hosts[node].Throwaway {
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
	case !e.isMonitored(row.Node) && row.Replication == unknown, row.Disk.IsFull():
		return nil // it has a problem of that name
	case row.Replication == syncing && row.Verdict == guard.Promote && e.View.Reports[row.Node].SBDelayed:
		return []Problem{problem(Warning, OutOfSync, "", "%s replicates SB within 30 s, since the master is new", row.Node)}
	case row.InSync != nil && !*row.InSync:
		why := cmp.Or(row.Status, "it is "+row.Replication)
		return []Problem{problem(Warning, OutOfSync, "ovndb-ocf events", "%s cannot take over: %s", row.Node, why).on(row.Node)}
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
		"the witness cannot be read: %v; without it the copies are judged by what their disks keep", e.View.WitnessFault)
}

// Word quotes a value that goes into a suggested command, since that will be pasted into a shell.
func Word[T ~string](value T) string {
	isSpecial := func(r rune) bool {
		return !strings.ContainsRune("_-./:@+=", r) && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}
	if !strings.ContainsFunc(string(value), isSpecial) {
		return string(value)
	}
	return "'" + strings.ReplaceAll(string(value), "'", `'\''`) + "'"
}
