package pacemaker

import (
	"context"
	"fmt"
	"html"
	"strconv"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// StartedAt returns when a host's container started, in seconds since 1970, or 0.
func (c *CIB) StartedAt(b Bundle, host guard.Node) int64 {
	replica, runs := c.ReplicaOn(b, host)
	if !runs {
		return 0
	}
	id := b.Container(replica)
	history := c.root.find("status/node_state", "uname", string(host)).find("lrm/lrm_resources/lrm_resource", "id", id)
	seconds, _ := strconv.ParseInt(history.find("lrm_rsc_op", "id", id+"_last_0").attr("last-rc-change"), 10, 64) // unknown is 0
	return seconds
}

// preferenceXML has the ID that "pcs resource move" uses, so "pcs resource clear" removes it.
func preferenceXML(b Bundle, attributes string) string {
	return fmt.Sprintf(`<rsc_location id="cli-prefer-%s"%s/>`, html.EscapeString(b.Name), attributes)
}

// PreferMaster has a replica promoted, unless its own score forbids that. It fails if there is
// a preference already. Before 2.1.7, only a guest node's name reaches the promoted role.
func (c Cluster) PreferMaster(ctx context.Context, b Bundle, replica int) error {
	_, err := c.Run(ctx, "cibadmin", "--create", "-o", "constraints", "-X", preferenceXML(b,
		fmt.Sprintf(` rsc="%s" role="Master" node="%s" score="INFINITY"`, html.EscapeString(b.Name), html.EscapeString(b.Guest(replica)))))
	return err
}

// DropPreference undoes PreferMaster.
func (c Cluster) DropPreference(ctx context.Context, b Bundle) error {
	_, err := c.Run(ctx, "cibadmin", "--delete", "-o", "constraints", "-X", preferenceXML(b, ""))
	return err
}

// SetBanned stops a bundle's replica on one host, or lets it start again.
func (c Cluster) SetBanned(ctx context.Context, b Bundle, host guard.Node, banned bool) error {
	_, err := c.Run(ctx, "crm_resource", map[bool]string{true: "--ban", false: "--clear"}[banned], "-r", b.Name, "-N", string(host))
	return err
}

// SetDisabled stops every replica of a bundle, or lets them start again.
func (c Cluster) SetDisabled(ctx context.Context, b Bundle, disabled bool) error {
	_, err := c.Run(ctx, "pcs", "resource", map[bool]string{true: "disable", false: "enable"}[disabled], b.Name)
	return err
}
