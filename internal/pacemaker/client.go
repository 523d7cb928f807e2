package pacemaker

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

type property struct{ set, name string }

var (
	witnessProperty    = property{"ovndb_ocf", "ovndb-witness"}
	acceptanceProperty = property{"ovndb_ocf", "ovndb-accept"}
	// The shell agent needs lastMasterProperty in mixed clusters and on the way back.
	lastMasterProperty = property{"ovn_ovsdb_master_server", "OVN_REPL_INFO"}
)

const (
	reportAttribute    = "ovndb-report"
	statusAttribute    = "ovndb-status"
	warningAttribute   = "ovndb-warning"
	throwawayAttribute = "ovndb-throwaway"
)

func scoreAttribute(resource string) string { return "master-" + resource }

// reportEncoding has no character that any attrd_updater escapes or expands.
var (
	reportEncoding = base64.RawURLEncoding
	reportValue    = pattern.Lazy(`value="([A-Za-z0-9_-]+)"`)
)

// Client reaches Pacemaker on behalf of one resource.
type Client struct {
	Resource string
	Run      process.Runner
}

// CIB reads the CIB.
func (c Client) CIB(ctx context.Context) (*CIB, error) {
	text, err := c.Run(ctx, "cibadmin", "-Q")
	if err != nil {
		return nil, fmt.Errorf("read the CIB: %w", err)
	}
	return ParseCIB(text)
}

// View reads the CIB, but no reports.
func (c Client) View(ctx context.Context) (View, error) {
	cib, err := c.CIB(ctx)
	if err != nil {
		return View{}, err
	}
	return cib.View(c.Resource), nil
}

// WithReports completes a view with the reports of its online hosts.
func (c Client) WithReports(ctx context.Context, view View) View {
	view.Reports = c.Reports(ctx, slices.DeleteFunc(view.Nodes(), func(node guard.Node) bool { return !view.Hosts[node].Online }))
	return view
}

// Reports reads the reports of some hosts. A host whose report is missing or
// cannot be read is left out, so the guard takes it for silent.
func (c Client) Reports(ctx context.Context, nodes []guard.Node) map[guard.Node]guard.Report {
	reports := map[guard.Node]guard.Report{}
	// Each host is asked by name: inside an agent, --all returns only the local value on 2.1.5.
	for i, report := range parallel.Map(nodes, func(node guard.Node) *guard.Report { return c.report(ctx, node) }) {
		if report != nil {
			reports[nodes[i]] = *report
		}
	}
	return reports
}

func (c Client) report(ctx context.Context, node guard.Node) *guard.Report {
	out, err := c.Run(ctx, "attrd_updater", "-N", string(node), "-n", reportAttribute, "-Q")
	match := reportValue().FindSubmatch(out)
	if err != nil || match == nil {
		return nil
	}
	text, err := reportEncoding.DecodeString(string(match[1]))
	if err != nil {
		return nil
	}
	report, err := guard.ParseReport(string(text))
	if err != nil {
		return nil
	}
	return &report
}

// SetReport publishes a host's report, or withdraws it if nil. The attribute is
// private, so it aborts no transition.
func (c Client) SetReport(ctx context.Context, node guard.Node, report *guard.Report) error {
	args := []string{"-N", string(node), "-n", reportAttribute, "-p", "-D"}
	if report != nil {
		args = append(args[:len(args)-1], "-U", reportEncoding.EncodeToString([]byte(report.Encode())))
	}
	_, err := c.Run(ctx, "attrd_updater", args...)
	return err
}

// SetScore sets a host's promotion score.
func (c Client) SetScore(ctx context.Context, node guard.Node, score Score) error {
	return c.setAttribute(ctx, node, scoreAttribute(c.Resource), score.String())
}

// SetStatus shows why a host is waiting or refused, or clears that if text is empty.
func (c Client) SetStatus(ctx context.Context, node guard.Node, text string) error {
	return c.setAttribute(ctx, node, statusAttribute, ocf.ASCII(text))
}

// SetWarning shows a standing warning, or clears it if text is empty.
func (c Client) SetWarning(ctx context.Context, node guard.Node, text string) error {
	return c.setAttribute(ctx, node, warningAttribute, ocf.ASCII(text))
}

// SetThrowaway marks a host whose storage goes with its container, or clears the mark.
func (c Client) SetThrowaway(ctx context.Context, node guard.Node, throwaway bool) error {
	value := ""
	if throwaway {
		value = "true"
	}
	return c.setAttribute(ctx, node, throwawayAttribute, value)
}

// setAttribute goes straight to the attribute manager, as "crm_attribute -l
// reboot" does after it has read the whole CIB.
func (c Client) setAttribute(ctx context.Context, node guard.Node, name, value string) error {
	args := []string{"-N", string(node), "-n", name, "-D"}
	if value != "" {
		args = append(args[:len(args)-1], "-U", value)
	}
	_, err := c.Run(ctx, "attrd_updater", args...)
	return err
}

// SetWitness replaces the witness.
func (c Client) SetWitness(ctx context.Context, witness guard.Witness) error {
	text := witness.Encode()
	if _, err := guard.ParseWitness(text); err != nil {
		return fmt.Errorf("not writing a witness that could not be read back: %w", err)
	}
	return c.setProperty(ctx, witnessProperty, "-v", text)
}

// SetLastMaster sets OVN_REPL_INFO.
func (c Client) SetLastMaster(ctx context.Context, node guard.Node) error {
	return c.setProperty(ctx, lastMasterProperty, "-v", string(node))
}

// SetAcceptance stores an operator's override, or removes it if nil.
func (c Client) SetAcceptance(ctx context.Context, acceptance *guard.Acceptance) error {
	if acceptance == nil {
		return c.setProperty(ctx, acceptanceProperty, "-D")
	}
	return c.setProperty(ctx, acceptanceProperty, "-v", acceptance.Encode())
}

func (c Client) setProperty(ctx context.Context, p property, change ...string) error {
	if _, err := c.Run(ctx, "crm_attribute", append([]string{"-t", "crm_config", "-s", p.set, "-n", p.name}, change...)...); err != nil {
		return fmt.Errorf("write %s: %w", p.name, err)
	}
	return nil
}

// Ban keeps a resource off a host until "pcs resource clear".
func (c Client) Ban(ctx context.Context, r Resource, node guard.Node) error {
	_, err := c.Run(ctx, "crm_resource", "--ban", "-r", r.Parent, "-N", string(node))
	return err
}

// Fail tells Pacemaker that the replica on a node, or guest node, has failed.
func (c Client) Fail(ctx context.Context, node string) error {
	_, err := c.Run(ctx, "crm_resource", "--fail", "-r", c.Resource, "-N", node)
	return err
}
