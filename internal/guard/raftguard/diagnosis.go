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
	Replaced guard.Code = "ghost"
	NoQuorum guard.Code = "no-quorum"
	// Down is a member that does not answer, and CutOff one that answers and has no leader.
	Down   guard.Code = "down"
	CutOff guard.Code = "cut-off"
	// NotReady is a node that waits or joins, or serves something other than the cluster.
	NotReady guard.Code = "not-ready"
)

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
	switch {
	case len(having(c.Answers, Unresponsive)) > 0 && !cluster.HasQuorum():
		// Those may well have quorum, and are named below.
	case len(clusters) == 0:
		problems = append(problems, problem(NoQuorum, "no member answers; start the members, and only if they are gone for good, create it anew",
			recoverCommand, "the node with the newest copy"))
	case cluster != nil && !cluster.HasQuorum():
		problems = append(problems, problem(NoQuorum,
			fmt.Sprintf("cluster %v has no quorum; start its other members, and only if they are gone for good, create it anew", cluster),
			recoverCommand, cluster[0].Address.String()))
	}
	problems = append(problems, c.splits(clusters, cluster)...)
	if cluster.HasQuorum() && c.MembersOf == cluster.ID() {
		problems = append(problems, c.deadMembers()...)
	}
	for _, answer := range c.Answers {
		isListed := slices.ContainsFunc(c.Members, func(s ListedMember) bool { return s.Address == answer.Address })
		switch knowsMembers := len(c.Members) > 0 && c.MembersOf == cluster.ID(); {
		case answer.Standing == Silent && knowsMembers && !isListed:
			warnings = append(warnings, fmt.Sprintf("%v is among the peers, but is no member and does not answer", answer.Address))
		case answer.Standing == Silent && (!knowsMembers || !cluster.HasQuorum()):
			problems = append(problems, guard.Problem{Code: Down, Message: fmt.Sprintf("%v does not answer: %s", answer.Address, answer.Note)})
		case answer.Standing == Member && !answer.Connected && answer.Cluster == cluster.ID() && cluster.HasQuorum():
			problems = append(problems, problem(CutOff,
				fmt.Sprintf("%v has no leader although the cluster has one; check the Raft port, and if it was removed, rejoin", answer.Address),
				"ovndb-ocf raft repair --db "+c.DB, answer.Address.String()))
		case answer.Standing != Silent && answer.Standing != Member:
			problems = append(problems, guard.Problem{Code: NotReady, Message: fmt.Sprintf("%v is %s: %s", answer.Address, answer.Standing, answer.Note)})
		}
	}
	return problems, warnings
}

func (c PeerStates) splits(clusters []Cluster, cluster Cluster) (problems []guard.Problem) {
	repair := "ovndb-ocf raft repair --db " + c.DB
	switch {
	case len(clusters) > 1 && cluster == nil:
		return []guard.Problem{problem(Split, fmt.Sprintf("two clusters answer, %v and %v, and their data does not tell which is the cloud's", clusters[0], clusters[1]),
			repair+" --keep CLUSTER", "each node of the other")}
	case len(clusters) == 1 && c.Witnessed != "" && c.Witnessed != cluster.ID():
		return []guard.Problem{{Code: Split, Message: fmt.Sprintf("only cluster %v answers, but the witness names %v; start that one's members", cluster, c.Witnessed)}}
	}
	for _, stray := range clusters {
		if stray.ID() != cluster.ID() {
			problems = append(problems, problem(Split, fmt.Sprintf("the stray cluster %v runs beside %v", stray, cluster), repair, addresses(stray)))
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
			problems = append(problems, problem(Replaced,
				fmt.Sprintf("member %s at %v is a ghost: another server has its address, and it still counts toward quorum", listed.ID, listed.Address), remove, "a member"))
		default:
			problems = append(problems, problem(Down,
				fmt.Sprintf("member %s at %v does not answer; start it, and only if it is gone for good, remove it", listed.ID, listed.Address), remove, "a member"))
		}
	}
	return problems
}

func problem(code guard.Code, message, command, where string) guard.Problem {
	return guard.Problem{Code: code, Message: message, Command: command, Where: where}
}
