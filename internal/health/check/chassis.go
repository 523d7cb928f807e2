package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// chassis names the hypervisors whose rows in SB are stale. That is no fault of the databases, so it only warns.
type chassis struct{}

const (
	// downTime is Neutron's default for an agent's silence. One that is several rounds behind gets only lastRoundTime for the last.
	downTime, lastRoundTime = 75 * time.Second, 20 * time.Second
	// These keep status short when a whole rack is down.
	mostChassis, mostPorts = 5, 3
)

// The ways to be stale.
const silent, orphan, duplicate = "silent", "orphan", "duplicate"

var staleChassis = metric("stale_chassis", "The chassis that have stopped answering, have a private row alone, or share a host.", "reason")

func (chassis) Describe() Description {
	return Description{"chassis", []string{"OVNDBStaleChassis"}, []status.Metric{staleChassis}}
}

type hypervisor struct {
	// id is that of the Chassis row, or of the private row if that is alone.
	id         ovsdb.UUID
	name, host string
	// answered is when it last confirmed a sequence number, and the zero time if it never has.
	sequence int
	answered time.Time
	// reason is "" unless it is stale. Detail then says the rest.
	reason, detail string
}

func (c chassis) Run(_ context.Context, n *Node, r *Report) {
	if n.Rows[ovn.SB] == nil || !n.server(ovn.SB).runs() || !n.IsCurrent() {
		return
	}
	all := c.judge(n)
	markDuplicates(all)
	stale := slices.DeleteFunc(all, func(h *hypervisor) bool { return h.reason == "" })
	counts := map[string]int64{}
	for i, h := range stale {
		counts[h.reason]++
		if i < mostChassis {
			c.report(n, r, h)
		}
	}
	if rest := len(stale) - mostChassis; rest > 0 {
		r.Problem(status.Warning, n.ctl(ovn.SB, "--columns=name,chassis,nb_cfg list Chassis_Private"), "%d more chassis are stale", rest)
	}
	for _, reason := range []string{silent, orphan, duplicate} {
		r.Sample(staleChassis, counts[reason], reason)
	}
}

// judge returns the hypervisors by name. It leaves out those of other zones, which never answer here.
func (c chassis) judge(n *Node) (all []*hypervisor) {
	sb := n.Rows[ovn.SB]
	named := map[string]*hypervisor{}
	for id, row := range sb.Rows("Chassis") {
		h := &hypervisor{id: id, name: row.Get("name").Text(), host: row.Get("hostname").Text()}
		named[h.name] = h
		if row.Get("other_config").Get("is-remote") != "true" {
			all = append(all, h)
		}
	}
	for id, row := range sb.Rows("Chassis_Private") {
		name := row.Get("name").Text()
		h := named[name]
		if h == nil {
			all = append(all, &hypervisor{id: id, name: name, reason: orphan, detail: "has left a Chassis_Private row with no Chassis"})
			continue
		}
		h.sequence = row.Get("nb_cfg").Int()
		if milliseconds := row.Get("nb_cfg_timestamp").Int(); milliseconds > 0 {
			h.answered = time.UnixMilli(int64(milliseconds))
		}
		c.judgeSilence(n, h)
	}
	slices.SortFunc(all, func(a, b *hypervisor) int { return strings.Compare(a.name, b.name) })
	return all
}

// judgeSilence needs a sequence number that has gone unanswered. An old answer alone only means that nobody has asked.
func (chassis) judgeSilence(n *Node, h *hypervisor) {
	sb := n.Rows[ovn.SB]
	record, isBehind := sb.Exceeds(h.sequence)
	if !isBehind || !asksChassis(sb) || n.Now.Sub(h.answered) < downTime {
		return
	}
	rounds, asked, allowed := sb.Sequence()-h.sequence, latest(sb.DateOf(record), n.settled()), downTime
	detail := "has not answered since " + h.answered.Local().Format(time.RFC3339)
	if h.answered.IsZero() {
		asked, detail = latest(asked, sb.DateOf(sb.Registered)), "has never answered"
	} else if rounds > 1 {
		allowed = lastRoundTime
	}
	if n.Now.Sub(asked) >= allowed {
		h.reason, h.detail = silent, fmt.Sprintf("%s, and is %d behind in nb_cfg", detail, rounds)
	}
}

func asksChassis(sb *dbfile.Dated) bool {
	for _, global := range sb.Rows(ovn.SB.Global()) {
		return global.Get("options").Get("enable_chassis_nb_cfg_update") != "false"
	}
	return false
}

// markDuplicates spares, of those with one host name, the one that has answered last. Neutron takes whichever it finds first.
func markDuplicates(all []*hypervisor) {
	newest := map[string]*hypervisor{}
	for _, h := range all {
		other := newest[h.host]
		if other == nil || cmp.Or(cmp.Compare(h.sequence, other.sequence), h.answered.Compare(other.answered)) > 0 {
			newest[h.host] = h
		}
	}
	for _, h := range all {
		if other := newest[h.host]; h.host != "" && other != h {
			h.reason, h.detail = duplicate, fmt.Sprintf("shares its host name with %.64s, which has answered no earlier", other.name)
		}
	}
}

func (chassis) report(n *Node, r *Report, h *hypervisor) {
	name := fmt.Sprintf("%.64s", h.name)
	if h.host != "" {
		name += fmt.Sprintf(" on %.64s", h.host)
	}
	advice := n.ctl(ovn.SB, "chassis-del "+status.Word(h.name))
	if h.reason == orphan {
		advice = n.ctl(ovn.SB, "destroy Chassis_Private "+h.id.String())
	}
	r.Problem(status.Warning, advice, `the chassis %s %s; %s; if it is gone for good, "%s" removes it`,
		name, h.detail, portsOn(n.Rows[ovn.SB], h.id), advice.Command)
}

func portsOn(sb *dbfile.Dated, id ovsdb.UUID) string {
	var ports []string
	reference := id.Datum()
	for _, binding := range sb.Rows("Port_Binding") {
		if binding.Get("chassis") == reference {
			ports = append(ports, fmt.Sprintf("%.64s", binding.Get("logical_port").Text()))
		}
	}
	slices.Sort(ports)
	switch {
	case len(ports) == 0:
		return "no port is bound to it"
	case len(ports) > mostPorts:
		ports = append(ports[:mostPorts], fmt.Sprintf("and %d more", len(ports)-mostPorts))
	}
	return "bound to it: " + strings.Join(ports, ", ")
}
