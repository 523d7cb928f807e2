package guard

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// What can be wrong with a Raft cluster. The codes are a public interface.
const (
	Split    Code = "split"
	Ghost    Code = "ghost"
	NoQuorum Code = "no-quorum"
	// Down is a member that does not answer, and CutOff one that answers and has no leader.
	Down   Code = "down"
	CutOff Code = "cut-off"
	// NotReady is a node that waits or joins, or serves something other than the cluster.
	NotReady Code = "not-ready"
)

// Problem is something wrong, with the command that mends it and where to run that.
type Problem struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Command string `json:"command,omitzero"`
	Where   string `json:"where,omitzero"`
}

// Seat is one entry in a cluster's list of members.
type Seat struct {
	// ID is the start of the server's.
	ID      string     `json:"id"`
	Address netip.Addr `json:"address"`
}

// Census is all that is known of one database under Raft.
type Census struct {
	// DB is "nb" or "sb", as commands take it.
	DB      string
	Answers []Answer
	// Seats is the list of members of the cluster SeatsOf. Only a member's own node can read it.
	Seats     []Seat
	SeatsOf   ClusterID
	Witnessed ClusterID
}

// Has reports whether a node has answered with that standing.
func (c Census) Has(address netip.Addr, standing Standing) bool {
	return slices.ContainsFunc(c.Answers, func(a Answer) bool { return a.Address == address && a.Standing == standing })
}

// IsLive reports whether a seat's own server answers.
func (c Census) IsLive(seat Seat) bool {
	return slices.ContainsFunc(c.Answers, func(a Answer) bool {
		return a.Address == seat.Address && (a.Standing == Mute || strings.HasPrefix(a.Server, seat.ID))
	})
}

// Diagnose returns the problems, the gravest first, and what merely deserves a warning.
func (c Census) Diagnose() (problems []Problem, warnings []string) {
	clusters := ClustersIn(c.Answers)
	cluster, _ := TrueCluster(clusters, c.Witnessed)
	recoverCommand := "ovndb-ocf raft recover --db " + c.DB
	switch {
	case len(having(c.Answers, Mute)) > 0 && !cluster.HasQuorum():
		// Those may well have quorum, and are named below.
	case len(clusters) == 0:
		problems = append(problems, Problem{NoQuorum, "no member answers; start the members, and only if they are gone for good, refound",
			recoverCommand, "the node with the newest copy"})
	case cluster != nil && !cluster.HasQuorum():
		problems = append(problems, Problem{NoQuorum,
			fmt.Sprintf("cluster %v has no quorum; start its other members, and only if they are gone for good, refound", cluster),
			recoverCommand, cluster[0].Address.String()})
	}
	problems = append(problems, c.splits(clusters, cluster)...)
	if cluster.HasQuorum() && c.SeatsOf == cluster.ID() {
		problems = append(problems, c.deadSeats()...)
	}
	for _, answer := range c.Answers {
		seated := slices.ContainsFunc(c.Seats, func(s Seat) bool { return s.Address == answer.Address })
		switch knowsSeats := len(c.Seats) > 0 && c.SeatsOf == cluster.ID(); {
		case answer.Standing == Silent && knowsSeats && !seated:
			warnings = append(warnings, fmt.Sprintf("%v is among the peers, but is no member and does not answer", answer.Address))
		case answer.Standing == Silent && (!knowsSeats || !cluster.HasQuorum()):
			problems = append(problems, Problem{Code: Down, Message: fmt.Sprintf("%v does not answer: %s", answer.Address, answer.Note)})
		case answer.Standing == Member && !answer.Connected && answer.Cluster == cluster.ID() && cluster.HasQuorum():
			problems = append(problems, Problem{CutOff,
				fmt.Sprintf("%v has no leader although the cluster has one; check the Raft port, and if it was removed, rejoin", answer.Address),
				"ovndb-ocf raft repair --db " + c.DB, answer.Address.String()})
		case answer.Standing != Silent && answer.Standing != Member:
			problems = append(problems, Problem{Code: NotReady, Message: fmt.Sprintf("%v is %s: %s", answer.Address, answer.Standing, answer.Note)})
		}
	}
	return problems, warnings
}

func (c Census) splits(clusters []Cluster, cluster Cluster) (problems []Problem) {
	repair := "ovndb-ocf raft repair --db " + c.DB
	switch {
	case len(clusters) > 1 && cluster == nil:
		return []Problem{{Split, fmt.Sprintf("two clusters answer, %v and %v, and their data does not tell which is the cloud's", clusters[0], clusters[1]),
			repair + " --keep CLUSTER", "each node of the other"}}
	case len(clusters) == 1 && c.Witnessed != "" && c.Witnessed != cluster.ID():
		return []Problem{{Code: Split, Message: fmt.Sprintf("only cluster %v answers, but the witness names %v; start that one's members", cluster, c.Witnessed)}}
	}
	for _, stray := range clusters {
		if stray.ID() != cluster.ID() {
			problems = append(problems, Problem{Split, fmt.Sprintf("the stray cluster %v runs beside %v", stray, cluster), repair, addresses(stray)})
		}
	}
	return problems
}

func (c Census) deadSeats() (problems []Problem) {
	for _, seat := range c.Seats {
		remove := fmt.Sprintf("ovndb-ocf raft remove --db %s %s", c.DB, seat.ID)
		switch {
		case c.IsLive(seat):
		case c.Has(seat.Address, Member):
			problems = append(problems, Problem{Ghost,
				fmt.Sprintf("member %s at %v is a ghost: another server has its address, and it still counts toward quorum", seat.ID, seat.Address), remove, "a member"})
		default:
			problems = append(problems, Problem{Down,
				fmt.Sprintf("member %s at %v does not answer; start it, and only if it is gone for good, remove it", seat.ID, seat.Address), remove, "a member"})
		}
	}
	return problems
}
