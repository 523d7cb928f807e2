package raftguard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// Step is what a node without a usable member file does next.
type Step string

// The steps.
const (
	KeepWaiting Step = "wait"
	Join        Step = "join"
	// Serve is for a member that may take clients.
	Serve Step = "serve"
	// Claim tells the peers of the intent to create a cluster. Create follows only if a later
	// round shows no other claim, so of two nodes at least one sees the other's.
	Claim  Step = "claim"
	Create Step = "create"
	// Provision creates a cluster that serves only the node's own socket, and that no peer
	// joins. The node goes on deciding as if it had none, and Create then chooses that one.
	Provision Step = "provision"
)

// Plan is the guard's decision on a node without a usable member file.
type Plan struct {
	Step Step
	// Cluster is the one to join.
	Cluster Cluster
	Why     string
}

// Startup is one round of asking every peer.
type Startup struct {
	Own   Answer
	Peers []Answer
	// Witness and LastMaster exist only under Pacemaker. Witnessed is the witness's cluster for this database.
	Witness    *guard.Witness
	Witnessed  guard.ClusterID
	LastMaster guard.Node
	// Patient says that silent peers have not had their time to answer yet.
	Patient bool
}

// Wait returns the plan to wait, and why.
func Wait(format string, args ...any) Plan {
	return Plan{Step: KeepWaiting, Why: fmt.Sprintf(format, args...)}
}

// Decide says whether to join, to create a cluster or to wait.
func (m Startup) Decide() Plan {
	clusters := unreplaced(ClustersIn(m.Peers), m.Witnessed)
	switch {
	case len(clusters) > 1:
		return Wait("two clusters answer, %v and %v; see: ovndb-ocf raft repair", clusters[0], clusters[1])
	case len(clusters) == 1:
		return m.join(clusters[0])
	}
	for _, peer := range having(m.Peers, Unresponsive, Unclustered) {
		return Wait("%v may hold the cloud's data: %s", peer.Address, peer.Note)
	}
	if m.Witnessed != "" {
		return Wait("no member answers, and the witness names cluster %v; start a member, or see: ovndb-ocf raft recover", m.Witnessed)
	}
	for _, node := range m.all() {
		if node.Sees != "" && node.Address != m.Own.Address {
			return Wait("%v can reach %s, and this node cannot", node.Address, node.Sees)
		}
		joinsOwn := m.Own.Provisional && node.Cluster == m.Own.Cluster
		if node.PastCluster != "" && !joinsOwn {
			return Wait("no member answers, and %v has %s; start a member, or see: ovndb-ocf raft recover", node.Address, node.PastCluster)
		}
	}
	return m.create()
}

// Reachable returns what the node must tell its peers in Sees. It passes on no
// peer's word, which would then outlive its cause.
func (m Startup) Reachable() string {
	for _, cluster := range ClustersIn(m.Peers) {
		return "cluster " + cluster.String()
	}
	for _, peer := range having(m.Peers, Unresponsive, Unclustered) {
		return "a server on " + peer.Address.String()
	}
	return ""
}

func (m Startup) all() []Answer { return slices.Concat([]Answer{m.Own}, m.Peers) }

func (m Startup) join(cluster Cluster) Plan {
	isEmptyStranger := cluster.size() == 0 && m.Own.Lineage != cluster[0].Lineage
	switch {
	case m.Witnessed != "" && m.Witnessed != cluster.ID():
		return Wait("cluster %v answers, but the witness names %v; see: ovndb-ocf raft status", cluster, m.Witnessed)
	case isEmptyStranger && m.Own.hasNetworks(), cluster[0].Counts.HasCollapsedFrom(m.Own.Counts):
		return Wait("cluster %v has far less than this node's file (%s); move that away to join, or see: ovndb-ocf raft recover",
			cluster, m.Own.Counts.Brief())
	case isEmptyStranger && m.Own.PastData != "":
		return Wait("cluster %v is empty, and this node has %s; to create a cluster from that, see: ovndb-ocf raft recover --help",
			cluster, m.Own.PastData)
	case !cluster.HasQuorum():
		return Wait("cluster %v has no quorum, so nothing can join it; "+
			"start its other members, or run there: ovndb-ocf raft recover", cluster)
	}
	return Plan{Step: Join, Cluster: cluster, Why: fmt.Sprintf("cluster %v answers", cluster)}
}

func (m Startup) create() Plan {
	if silent := having(m.Peers, Silent); len(silent) > 0 {
		return m.withoutAnswerFrom(addresses(silent))
	}
	candidates, why := m.candidates()
	if len(candidates) == 0 {
		return Wait("%s", why)
	}
	creator := slices.MinFunc(candidates, func(a, b Answer) int {
		return cmp.Or(cmp.Compare(b.Counts.Size(), a.Counts.Size()), trueFirst(a.Provisional, b.Provisional),
			trueFirst(a.Bootstrap, b.Bootstrap), a.Address.Compare(b.Address))
	})
	rival := slices.IndexFunc(m.Peers, func(a Answer) bool { return a.Claims })
	switch {
	case creator.Address != m.Own.Address:
		return Wait("%v is to create the cluster: %s", creator.Address, why)
	case rival >= 0 && !m.Own.Claims:
		return Wait("%v is creating the cluster", m.Peers[rival].Address)
	case rival >= 0 || !m.Own.Claims:
		return Plan{Step: Claim, Why: why}
	}
	return Plan{Step: Create, Why: why}
}

func trueFirst(a, b bool) int {
	if a == b {
		return 0
	} else if a {
		return -1
	}
	return 1
}

// withoutAnswerFrom never leads to a cluster that clients reach: a first deployment
// looks the same as a replaced node whose peers are down.
func (m Startup) withoutAnswerFrom(silent string) Plan {
	switch own := m.Own; {
	case own.Provisional:
		return Wait("no answer from %s, which may hold the cloud's data; "+
			"start it, or if it is gone for good, see: ovndb-ocf raft recover", silent)
	case own.Bootstrap && m.Patient:
		return Wait("giving %s a moment to answer", silent)
	case own.Bootstrap && own.PastData == "" && !own.keepsACopy() && (own.Copy == nil || own.Copy.Damage == ""):
		return Plan{Step: Provision, Why: fmt.Sprintf("this is the bootstrap node, and %s did not answer", silent)}
	case own.Counts.Size() > 0:
		return Wait("%s may hold a better standalone copy and does not answer; "+
			"start it, or if it is gone, see: ovndb-ocf raft recover", silent)
	}
	return Wait("no answer from %s, which may hold the cluster; start it", silent)
}

func (a Answer) hasNetworks() bool { return a.Counts.Size() > 0 }

// keepsACopy reports whether the node's own snapshots or journal show a cloud. A backup does not keep a deployment from the socket.
func (a Answer) keepsACopy() bool { return a.Saved != nil && a.Saved.Kind != guard.InBackup }

// candidates returns the nodes that could create the cluster once all have answered, and why they can or none can.
func (m Startup) candidates() ([]Answer, string) {
	waiting := having(m.all(), Waiting)
	if slices.ContainsFunc(waiting, Answer.hasNetworks) {
		return m.bestCopies(slices.DeleteFunc(waiting, func(a Answer) bool { return !a.hasNetworks() }))
	}
	for _, node := range waiting {
		if node.PastData != "" {
			return nil, fmt.Sprintf("no node has networks, but %v has %s; "+
				"to create a cluster from that, see there: ovndb-ocf raft recover --help", node.Address, node.PastData)
		}
	}
	for _, node := range waiting {
		if node.Saved != nil {
			return nil, fmt.Sprintf("no node has networks, but %v has %v; see: ovndb-ocf status", node.Address, node.Saved)
		}
	}
	if m.Witness != nil && m.Witness.Counts.Size() > 0 || m.Witness == nil && m.LastMaster != "" {
		return nil, "no node has networks, but the cluster had a master before; see: ovndb-ocf raft recover"
	}
	return waiting, "every node answers, and none has data"
}

// ElectionTimer returns a new cluster's. OSP17 gives one to its bootstrap node alone, which need not be the one that creates it.
func (m Startup) ElectionTimer() (timer uint64) {
	for _, node := range m.all() {
		timer = max(timer, node.ElectionTimer)
	}
	return cmp.Or(m.Own.ElectionTimer, timer)
}

// bestCopies holds the election that active/backup would hold, so that NB and SB
// are created from one node's pair.
func (m Startup) bestCopies(holders []Answer) (best []Answer, why string) {
	name := func(a Answer) guard.Node { return cmp.Or(a.Node, guard.Node(a.Address.String())) }
	election := guard.Election{Witness: m.Witness, LastMaster: m.LastMaster, Reports: map[guard.Node]guard.Report{}}
	hasNB, hasSB := false, false
	for _, holder := range holders {
		c := *cmp.Or(holder.Copy, new(guard.Copy))
		election.Reports[name(holder)] = guard.Report{Copy: c}
		hasNB, hasSB = hasNB || !c.Counts.NBIsEmpty(), hasSB || c.Counts.Datapaths > 0
	}
	// Where no node has the other database, this one is judged alone.
	if !hasNB || !hasSB {
		election.Policy.Disabled = []guard.Code{guard.Empty, guard.Inconsistent}
	}
	verdicts := election.Decide()
	for _, holder := range holders {
		verdict := verdicts[name(holder)]
		if verdict.Outcome == guard.Promote {
			best = append(best, holder)
		} else {
			why = fmt.Sprintf("the guard refuses every standalone copy; on %v, %s (%s); "+
				"to create a cluster from one anyway: ovndb-ocf raft recover",
				holder.Address, verdict.Reasons[0].Message, verdict.Reasons[0].Code)
		}
	}
	if len(best) > 0 {
		why = "it has the best standalone copy"
	}
	return best, why
}
