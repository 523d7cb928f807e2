package pacemaker

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// Score is a promotion score.
type Score int

// Never keeps a replica from being promoted whatever constraints say, which a
// missing or merely negative score does not. The replica still starts.
const Never Score = -1_000_000

func (s Score) String() string {
	if s <= Never {
		return "-INFINITY"
	}
	return strconv.Itoa(int(s))
}

// Host is a cluster node as the agent sees it.
type Host struct {
	Online bool
	// Gone says that the host was fenced, shut down or put in standby.
	Gone bool
	// MayRun says that constraints allow it a replica.
	MayRun bool
	// Banned says that a ban or a move keeps the replica, or its promotion, off the host.
	Banned bool
	// Unmanaged says that Pacemaker leaves the host's replica alone.
	Unmanaged bool
	// Resume holds the arguments of the pcs command that ends that.
	Resume []string
	Role   Role
	// Score is nil if the host has none.
	Score *Score
	// Status and Warning are the texts that "pcs status --full" shows.
	Status, Warning string
	// Throwaway says that the warning is of storage that goes with the container.
	Throwaway bool
}

// IsToStart reports whether Pacemaker has yet to start the host's replica.
func (h Host) IsToStart() bool { return h.Online && h.MayRun && !h.Gone && h.Role == Stopped }

// View is what the cluster knows that concerns the resource.
type View struct {
	Quorate bool
	// IgnoresQuorum says that Pacemaker promotes without quorum.
	IgnoresQuorum bool
	// Disabled says that an operator has stopped the resource.
	Disabled bool
	// Replicas is how many may run, or 0 for one on each host.
	Replicas int
	Hosts    map[guard.Node]Host

	Witness      *guard.Witness
	WitnessFault error
	LastMaster   guard.Node
	Acceptance   *guard.Acceptance
	// Reports holds those of the online hosts, if they were asked for.
	Reports map[guard.Node]guard.Report
}

// View extracts the view of one resource. If the CIB lacks it, as under
// ocf-tester, no host may run a replica.
func (c *CIB) View(resource string) View {
	properties := c.properties()
	r, missing := c.Resource(resource)
	view := View{
		Quorate:       isTrue(c.root.attr("have-quorum")),
		IgnoresQuorum: properties["no-quorum-policy"] == "ignore",
		Disabled:      strings.EqualFold(r.meta("target-role"), "Stopped"),
		Replicas:      r.replicas(),
		Hosts:         map[guard.Node]Host{},
		LastMaster:    guard.Node(properties[lastMasterProperty.name]),
		Reports:       map[guard.Node]guard.Report{},
	}
	if text, exists := properties[witnessProperty.name]; exists {
		witness, err := guard.ParseWitness(text)
		view.WitnessFault = err
		if err == nil {
			view.Witness = &witness
		}
	}
	if acceptance, err := guard.ParseAcceptance(properties[acceptanceProperty.name]); err == nil {
		view.Acceptance = &acceptance
	}
	for _, node := range c.root.all("configuration/nodes/node") {
		name := node.attr("uname")
		state := c.root.find("status/node_state", "uname", name)
		attributes := node.pairs("instance_attributes")
		maps.Copy(attributes, state.pairs("transient_attributes/instance_attributes"))
		attributes["#uname"], attributes["#kind"] = name, "cluster"
		// Pacemaker 2.1.7 turned these booleans into timestamps.
		isMember := !slices.Contains([]string{"", "false", "0"}, state.attr("in_ccm"))
		hasController := !slices.Contains([]string{"offline", "0"}, state.attr("crmd"))
		host := Host{
			Online: isMember && hasController,
			Resume: r.resume(properties, attributes),
			Role:   Stopped,
			Score:  parseScore(attributes[scoreAttribute(resource)]),
			Status: attributes[statusAttribute], Warning: attributes[warningAttribute],
			// An earlier release marks it only by the words of its warning.
			Throwaway: isTrue(attributes[throwawayAttribute]) || strings.Contains(attributes[warningAttribute], " and go with it; "),
		}
		host.Unmanaged = host.Resume != nil
		host.Gone = isTrue(attributes["standby"]) || !host.Online && state.attr("expected") == "down"
		if host.Online {
			host.Role = c.roleOn(r, state)
		}
		// A remote node is usually a hypervisor, so it counts only once it has a score.
		if node.attr("type") == "remote" && host.Score == nil {
			continue
		}
		host.MayRun = missing == nil && c.mayRun(r, attributes)
		host.Banned = c.isBanned(r, name)
		view.Hosts[guard.Node(name)] = host
	}
	return view
}

// resume returns the arguments of the pcs command that has Pacemaker manage a host's replica again, or nil if it does.
func (r Resource) resume(properties, attributes map[string]string) []string {
	switch {
	case isTrue(properties["maintenance-mode"]):
		return []string{"property", "set", "maintenance-mode=false"}
	case isTrue(attributes["maintenance"]):
		return []string{"node", "unmaintenance", attributes["#uname"]}
	case isTrue(r.primitive.pairs("meta_attributes")["maintenance"]):
		return []string{"resource", "meta", r.ID, "maintenance=false"}
	case isTrue(r.meta("maintenance")):
		return []string{"resource", "meta", r.Parent, "maintenance=false"}
	case !isTrue(cmp.Or(r.meta("is-managed"), "true")):
		return []string{"resource", "manage", "--monitor", r.Parent}
	}
	return nil
}

func parseScore(text string) *Score {
	if text == "-INFINITY" {
		return new(Never)
	}
	if n, err := strconv.Atoi(text); err == nil {
		return new(Score(n))
	}
	return nil
}

// Nodes lists the hosts by name.
func (v View) Nodes() []guard.Node { return slices.Sorted(maps.Keys(v.Hosts)) }

// Master returns the one host that Pacemaker has as promoted, or "".
func (v View) Master() guard.Node {
	masters := slices.DeleteFunc(v.Nodes(), func(node guard.Node) bool { return v.Hosts[node].Role != Promoted })
	if len(masters) != 1 {
		return ""
	}
	return masters[0]
}

// IsUnguarded reports whether a host runs the shell agent: it may be promoted,
// but makes no report.
func (v View) IsUnguarded(node guard.Node) bool {
	_, reported := v.Reports[node]
	host := v.Hosts[node]
	return !reported && host.Online && host.Score != nil && *host.Score >= 0
}

// UnguardedRivalsOf lists the other hosts of a stopped resource, if they may run
// the shell agent when it starts. That one leaves its scores behind, and no witness.
func (v View) UnguardedRivalsOf(self guard.Node) []guard.Node {
	rivals := slices.DeleteFunc(v.Nodes(), func(node guard.Node) bool { return node == self || !v.Hosts[node].MayRun })
	isLeftover := func(node guard.Node) bool { return v.Hosts[node].Role == Stopped && v.IsUnguarded(node) }
	if v.Witness != nil && !slices.ContainsFunc(rivals, isLeftover) {
		return nil
	}
	return rivals
}

// IsHealthy reports whether the host's replica runs, in either role, and has not failed.
func (h Host) IsHealthy() bool { return h.Role == Unpromoted || h.Role == Promoted }

// Healthy counts such replicas.
func (v View) Healthy() int {
	return len(slices.DeleteFunc(v.Nodes(), func(node guard.Node) bool { return !v.Hosts[node].IsHealthy() }))
}

// IsFull reports whether as many replicas run as may.
func (v View) IsFull() bool {
	running := slices.DeleteFunc(v.Nodes(), func(node guard.Node) bool { return v.Hosts[node].Role == Stopped })
	return v.Replicas > 0 && len(running) >= v.Replicas
}

// Election returns the view as evidence for the guard, without time and policy.
func (v View) Election() guard.Election {
	silent := map[guard.Node]guard.Silence{}
	var banned []guard.Node
	present := len(v.Reports)
	for node, host := range v.Hosts {
		if host.Banned {
			banned = append(banned, node)
		}
		switch _, reported := v.Reports[node]; {
		case reported || !host.MayRun:
		case v.IsUnguarded(node):
			silent[node] = guard.Unguarded
			present++
		case host.Gone:
			silent[node] = guard.Gone
		default:
			silent[node] = guard.MayCome
		}
	}
	if v.Replicas > 0 && present >= v.Replicas {
		maps.DeleteFunc(silent, func(_ guard.Node, silence guard.Silence) bool { return silence != guard.Unguarded })
	}
	return guard.Election{
		Witness: guard.NewestWitness(v.Witness, v.Reports), WitnessFault: v.WitnessFault, LastMaster: v.LastMaster,
		Acceptance: v.Acceptance, Reports: v.Reports, Silent: silent, Banned: banned,
	}
}
