package raftguard

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// What can be wrong with a Raft cluster. The codes are a public interface.
const (
	Split    guard.Code = "split"
	Ghost    guard.Code = "ghost"
	NoQuorum guard.Code = "no-quorum"
	// Down is a member that does not answer, and CutOff one that answers and has no leader.
	Down   guard.Code = "down"
	CutOff guard.Code = "cut-off"
	// NotReady is a node that waits or joins, or serves something other than the cluster.
	NotReady guard.Code = "not-ready"
	// Provisional is a new cluster that takes no network client yet, and Closed a member that takes none.
	Provisional guard.Code = "provisional"
	Closed      guard.Code = "closed"
	// Diverged is a member whose rows differ from its peers', and Lagging one that is far behind them.
	Diverged guard.Code = "diverged"
	Lagging  guard.Code = "lagging"
	// Credentials is a member whose key or certificates would not serve after a restart.
	Credentials guard.Code = "credentials"
)

// maxLag is more entries than a member trails by while it keeps up.
const maxLag = 1000

// ListedMember is one entry in a cluster's list of members.
type ListedMember struct {
	// ID is the start of the server's.
	ID      string     `json:"id"`
	Address netip.Addr `json:"address"`
}

// PeerStates is all that is known of one database under Raft.
type PeerStates struct {
	// DB is "nb" or "sb", as commands take it.
	DB      string
	Answers []Answer
	// Members is the list of members of the cluster MembersOf. Only a member's own node can read it.
	Members   []ListedMember
	MembersOf guard.ClusterID
	Witnessed guard.ClusterID
}

// Has reports whether a node has answered with that standing.
func (c PeerStates) Has(address netip.Addr, standing Standing) bool {
	return slices.ContainsFunc(c.Answers, func(a Answer) bool { return a.Address == address && a.Standing == standing })
}

// IsLive reports whether a listed member's own server answers.
func (c PeerStates) IsLive(listed ListedMember) bool {
	return slices.ContainsFunc(c.Answers, func(a Answer) bool {
		return a.Address == listed.Address && (a.Standing == Unresponsive || strings.HasPrefix(a.Server, listed.ID))
	})
}

// Diagnose returns the problems, the gravest first, and what merely deserves a warning.
func (c PeerStates) Diagnose() (problems []guard.Problem, warnings []string) {
	clusters := ClustersIn(c.Answers)
	cluster, _ := TrueCluster(clusters, c.Witnessed)
	recoverCommand := "ovndb-ocf raft recover --db " + c.DB
	provisional := slices.IndexFunc(c.Answers, func(a Answer) bool { return a.Provisional })
	switch {
	case provisional >= 0 && (cluster == nil || cluster[0].Provisional):
		node := c.Answers[provisional]
		message := fmt.Sprintf("the new cluster on %v serves only its own socket until its peers have joined; "+
			"start them, and only if they are gone for good, make it real", node.Address)
		problems = append(problems, problem(Provisional, message, recoverCommand, node.Address.String()))
	case len(having(c.Answers, Unresponsive)) > 0 && !cluster.HasQuorum():
		// Those may well have quorum, and are named below.
	case len(clusters) == 0:
		message := "no member answers; start the members, and only if they are gone for good, create it anew"
		problems = append(problems, problem(NoQuorum, message, recoverCommand, "the node with the newest copy"))
	case cluster != nil && !cluster.HasQuorum():
		message := fmt.Sprintf("cluster %v has no quorum; start its other members, and only if they are gone for good, create it anew",
			cluster)
		problems = append(problems, problem(NoQuorum, message, recoverCommand, cluster[0].Address.String()))
	}
	problems = append(problems, c.splits(clusters, cluster)...)
	if cluster.HasQuorum() && c.MembersOf == cluster.ID() {
		problems = append(problems, c.deadMembers()...)
	}
	ofNodes, warnings := c.diagnoseNodes(cluster)
	return append(problems, ofNodes...), warnings
}

func (c PeerStates) diagnoseNodes(cluster Cluster) (problems []guard.Problem, warnings []string) {
	for _, answer := range c.Answers {
		isListed := slices.ContainsFunc(c.Members, func(s ListedMember) bool { return s.Address == answer.Address })
		knowsMembers := len(c.Members) > 0 && c.MembersOf == cluster.ID()
		switch {
		case answer.Left:
			warnings = append(warnings, fmt.Sprintf("%v has left the cluster; stop it, or restart it to join again", answer.Address))
		case answer.Standing == Silent && knowsMembers && !isListed:
			warnings = append(warnings, fmt.Sprintf("%v is among the peers, but is no member and does not answer", answer.Address))
		case answer.Standing == Silent && (!knowsMembers || !cluster.HasQuorum()):
			message := fmt.Sprintf("%v does not answer: %s", answer.Address, answer.Note)
			problems = append(problems, guard.Problem{Code: Down, Message: message})
		case answer.Standing == Member && !answer.Connected && answer.Cluster == cluster.ID() && cluster.HasQuorum():
			message := fmt.Sprintf("%v has no leader although the cluster has one; check the Raft port, and if it was removed, rejoin",
				answer.Address)
			problems = append(problems, problem(CutOff, message, "ovndb-ocf raft repair --db "+c.DB, answer.Address.String()))
		case answer.Standing == Member:
			problems = append(problems, c.faultsOf(answer, cluster)...)
		case answer.Standing != Silent && (!answer.Provisional || cluster != nil):
			message := fmt.Sprintf("%v is %s: %s", answer.Address, answer.Standing, answer.Note)
			problems = append(problems, guard.Problem{Code: NotReady, Message: message})
		}
	}
	return problems, warnings
}

// faultsOf names what keeps a member from serving clients now, or from coming back after a restart.
func (c PeerStates) faultsOf(member Answer, cluster Cluster) (problems []guard.Problem) {
	where := member.Address.String()
	if fault := member.Fault; fault != nil {
		command := "ovndb-ocf events"
		switch fault.Code {
		case Diverged:
			command = "ovndb-ocf raft repair --db " + c.DB
		case guard.Damaged:
			command = "ovndb-ocf raft compact --db " + c.DB
		}
		problems = append(problems, problem(fault.Code, fmt.Sprintf("on %s, %s", where, fault.Message), command, where))
	}
	switch {
	case !member.Closed || !member.Connected || member.Provisional:
	case member.Note != "":
		problems = append(problems, guard.Problem{Code: Closed, Message: where + " takes no clients: " + member.Note})
	default:
		message := where + " takes no clients, since no Connection row listens on its address and client port"
		problems = append(problems, problem(Closed, message, "ovn-"+c.DB+"ctl --no-leader-only get-connection", where))
	}
	if member.Connected && member.Cluster == cluster.ID() && cluster.Lag(member) > maxLag {
		message := fmt.Sprintf("%s is %d entries behind; check its disk, its CPU and its Raft port", where, cluster.Lag(member))
		problems = append(problems, guard.Problem{Code: Lagging, Message: message})
	}
	return problems
}

// Lag returns how many entries a member trails by.
func (c Cluster) Lag(member Answer) int { return c[0].Index - member.Index }

func (c PeerStates) splits(clusters []Cluster, cluster Cluster) (problems []guard.Problem) {
	repair := "ovndb-ocf raft repair --db " + c.DB
	switch {
	case len(clusters) > 1 && cluster == nil:
		message := fmt.Sprintf("two clusters answer, %v and %v, and their data does not tell which is the cloud's",
			clusters[0], clusters[1])
		return []guard.Problem{problem(Split, message, repair+" --keep CLUSTER", "each node of the other")}
	case len(clusters) == 1 && c.Witnessed != "" && c.Witnessed != cluster.ID():
		message := fmt.Sprintf("only cluster %v answers, but the witness names %v; start that one's members", cluster, c.Witnessed)
		return []guard.Problem{{Code: Split, Message: message}}
	}
	for _, stray := range clusters {
		if stray.ID() != cluster.ID() {
			message := fmt.Sprintf("the stray cluster %v runs beside %v", stray, cluster)
			problems = append(problems, problem(Split, message, repair, addresses(stray)))
		}
	}
	return problems
}

func (c PeerStates) deadMembers() (problems []guard.Problem) {
	for _, listed := range c.Members {
		remove := fmt.Sprintf("ovndb-ocf raft remove --db %s %s", c.DB, listed.ID)
		switch {
		case c.IsLive(listed):
		case c.Has(listed.Address, Member):
			message := fmt.Sprintf("member %s at %v is dead: another server has its address, and it still counts toward quorum",
				listed.ID, listed.Address)
			problems = append(problems, problem(Ghost, message, remove, "a member"))
		default:
			message := fmt.Sprintf("member %s at %v does not answer; start it, and only if it is gone for good, remove it",
				listed.ID, listed.Address)
			problems = append(problems, problem(Down, message, remove, "a member"))
		}
	}
	return problems
}

func problem(code guard.Code, message, command, where string) guard.Problem {
	return guard.Problem{Code: code, Message: message, Command: command, Where: where}
}
