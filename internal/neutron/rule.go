package neutron

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Traffic is what a rule allows. Rules of one group that differ only in the host bits of their prefix share one ACL.
type Traffic struct {
	IsIngress bool
	Prefix    netip.Prefix
	// Protocol is a name or a number. Low and High are ports, or ICMP's type and code. Each may be "".
	Protocol, Low, High string
}

// protocolNumbers has the names that Neutron's API and OVN's matches use. ICMP counts as one protocol, since the prefix has the version.
var protocolNumbers = map[string]string{
	"hopopt": "0", "icmp": "1", "icmp4": "1", "icmp6": "1", "icmpv6": "1", "ipv6-icmp": "1", "58": "1", "igmp": "2", "ipip": "4",
	"tcp": "6", "egp": "8", "udp": "17", "dccp": "33", "ipv6-encap": "41", "ipv6-route": "43", "ipv6-frag": "44", "rsvp": "46",
	"gre": "47", "esp": "50", "ah": "51", "ipv6-nonxt": "59", "ipv6-opts": "60", "ospf": "89", "vrrp": "112", "pgm": "113",
	"sctp": "132", "udplite": "136",
}

// Detail is a rule's Subject.Detail. It is "" for a rule with no prefix, which shares its ACL with none.
func (t Traffic) Detail() string {
	if !t.Prefix.IsValid() {
		return ""
	}
	direction := "egress"
	if t.IsIngress {
		direction = "ingress"
	}
	return strings.Join([]string{direction, t.Prefix.String(), cmp.Or(protocolNumbers[t.Protocol], t.Protocol), t.Low, t.High}, " ")
}

// subjectOfACL passes over the ACLs that Queens gives each port where OVN has no port groups. Those come and go with the port.
func subjectOfACL(row ovsdb.Row) Subject {
	if ovn.Key(row, "neutron:lport") != "" {
		return Subject{}
	}
	group, traffic := readMatch(row.Get("match").Text())
	return Subject{Kind: Rule, ID: ID(ovn.Key(row, ovn.RuleKey)), Detail: traffic.Detail(), Group: group}
}

// readMatch reads one such as "outport == @pg_ID && ip4 && ip4.src == 10.0.0.0/24 && tcp && tcp.dst == 22".
func readMatch(match string) (group ID, t Traffic) {
	for term := range strings.SplitSeq(match, " && ") {
		field, rest, _ := strings.Cut(term, " ")
		operator, value, _ := strings.Cut(rest, " ")
		protocol, part, _ := strings.Cut(field, ".")
		switch {
		case field == "inport" || field == "outport":
			group, t.IsIngress = idInName(string(after("@pg_", value))), field == "outport"
		case protocol == "ip4" || protocol == "ip6":
			t.Prefix, _ = netip.ParsePrefix(value) // an address set is none
		case field == "ip.proto":
			t.Protocol = value
		case part == "":
			t.Protocol = protocol
		case part == "type" || operator == ">=":
			t.Low = value
		case part == "code" || operator == "<=":
			t.High = value
		default:
			t.Low, t.High = value, value
		}
	}
	return group, t
}
