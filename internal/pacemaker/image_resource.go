package pacemaker

import (
	"context"
	"fmt"
	"html"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// imageAttribute marks the hosts that have ocf:ovn:ovndb-image. Pacemaker looks for it on no other.
const imageAttribute = "ovndb-image"

// The order is optional, so the bundle neither restarts with this resource nor fails with it.
const imageResourceXML = `<configuration>
<resources><clone id="%[1]s-clone"><primitive id="%[1]s" class="ocf" provider="ovn" type="ovndb-image">
  <instance_attributes id="%[1]s-parameters"><nvpair id="%[1]s-bundle" name="bundle" value="%[2]s"/></instance_attributes>
  <meta_attributes id="%[1]s-meta"><nvpair id="%[1]s-failure-timeout" name="failure-timeout" value="10min"/></meta_attributes>
  <operations>
    <op id="%[1]s-start" name="start" interval="0" timeout="300s"/>
    <op id="%[1]s-monitor" name="monitor" interval="30s" timeout="300s"/>
    <op id="%[1]s-stop" name="stop" interval="0" timeout="60s" on-fail="ignore"/>
  </operations>
</primitive></clone></resources>
<constraints>
  <rsc_location id="%[1]s-location" rsc="%[1]s-clone" resource-discovery="exclusive">
    <rule id="%[1]s-rule" score="0"><expression id="%[1]s-expression" attribute="%[3]s" operation="eq" value="true"/></rule>
  </rsc_location>
  <rsc_order id="%[1]s-order" first="%[1]s-clone" then="%[2]s" kind="Optional" symmetrical="false"/>
</constraints>
</configuration>`

// ImageResource returns the name of the resource that keeps the agent in the bundle's image.
func (r Resource) ImageResource() string { return r.ID + "-image" }

// HasImageResource reports whether that resource exists.
func (c *CIB) HasImageResource(r Resource) bool {
	_, missing := c.Resource(r.ImageResource())
	return missing == nil
}

// RunImageResource has a host run that resource, which it creates if need be.
func (c Client) RunImageResource(ctx context.Context, r Resource, host guard.Node) error {
	cib, err := c.CIB(ctx)
	if err == nil {
		_, err = c.Run(ctx, "crm_attribute", "-t", "nodes", "-N", string(host), "-n", imageAttribute, "-v", "true")
	}
	if err == nil && !cib.HasImageResource(r) {
		_, err = c.Run(ctx, "cibadmin", "--modify", "-o", "configuration", "-X",
			fmt.Sprintf(imageResourceXML, html.EscapeString(r.ImageResource()), html.EscapeString(r.Parent), imageAttribute))
	}
	return err
}

// UnmarkImageHost undoes what RunImageResource recorded of a host.
func (c Client) UnmarkImageHost(ctx context.Context, host guard.Node) error {
	_, err := c.Run(ctx, "crm_attribute", "-t", "nodes", "-N", string(host), "-n", imageAttribute, "-D")
	return err
}
