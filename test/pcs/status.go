package pcs

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Status is the cluster as crm_mon shows it, by host name.
type Status struct {
	Quorate bool
	DC      string
	Online  map[string]bool
	// Roles holds "Promoted", "Unpromoted", "FAILED" or an action under way, for each replica that runs.
	Roles      map[string]string
	VIP        string
	Attributes map[string]map[string]string
	// Failures lists the failed actions that pcs status would show.
	Failures []string
}

type monResource struct {
	ID      string `xml:"id,attr"`
	Role    string `xml:"role,attr"`
	Failed  bool   `xml:"failed,attr"`
	Pending string `xml:"pending,attr"`
	Node    struct {
		Name string `xml:"name,attr"`
	} `xml:"node"`
}

type monDocument struct {
	DC struct {
		Name    string `xml:"name,attr"`
		Quorate bool   `xml:"with_quorum,attr"`
	} `xml:"summary>current_dc"`
	Nodes []struct {
		Name   string `xml:"name,attr"`
		Online bool   `xml:"online,attr"`
	} `xml:"nodes>node"`
	Plain      []monResource `xml:"resources>resource"`
	Cloned     []monResource `xml:"resources>clone>resource"`
	Bundled    []monResource `xml:"resources>bundle>replica>resource"`
	Attributes []struct {
		Name   string `xml:"name,attr"`
		Values []struct {
			Name  string `xml:"name,attr"`
			Value string `xml:"value,attr"`
		} `xml:"attribute"`
	} `xml:"node_attributes>node"`
	Failures []struct {
		Key    string `xml:"op_key,attr"`
		Node   string `xml:"node,attr"`
		Reason string `xml:"exitreason,attr"`
	} `xml:"failures>failure"`
}

func (n *Node) status() (Status, error) {
	var doc monDocument
	text, err := n.Try("crm_mon", "--output-as=xml")
	if err == nil {
		err = xml.Unmarshal([]byte(text), &doc)
	}
	status := Status{
		Quorate: doc.DC.Quorate, DC: doc.DC.Name,
		Online: map[string]bool{}, Roles: map[string]string{}, Attributes: map[string]map[string]string{},
	}
	hostOf := map[string]string{}
	for _, node := range doc.Nodes {
		status.Online[node.Name], hostOf[node.Name] = node.Online, node.Name
	}
	for _, r := range doc.Bundled {
		hostOf[guestOf(r.ID)] = r.Node.Name
	}
	for _, r := range slices.Concat(doc.Plain, doc.Cloned, doc.Bundled) {
		switch {
		case r.Node.Name == "":
		case r.ID == "vip" && r.Pending == "":
			status.VIP = r.Node.Name
		case r.ID == Resource && r.Failed:
			status.Roles[hostOf[r.Node.Name]] = "FAILED"
		case r.ID == Resource && r.Pending != "" && r.Pending != "Monitoring":
			status.Roles[hostOf[r.Node.Name]] = r.Pending
		case r.ID == Resource:
			status.Roles[hostOf[r.Node.Name]] = r.Role
		}
	}
	for _, node := range doc.Attributes {
		status.Attributes[node.Name] = map[string]string{}
		for _, attribute := range node.Values {
			status.Attributes[node.Name][attribute.Name] = attribute.Value
		}
	}
	for _, failure := range doc.Failures {
		status.Failures = append(status.Failures, fmt.Sprintf("%s on %s: %s", failure.Key, failure.Node, failure.Reason))
	}
	return status, err
}

// Status asks a node that is on.
func (l *Lab) Status() Status {
	l.t.Helper()
	var status Status
	l.Await("crm_mon", func() (err error) {
		status, err = l.anyNode().status()
		return err
	})
	return status
}

// Masters lists the nodes that are promoted.
func (l *Lab) Masters(status Status) []*Node {
	return slices.DeleteFunc(slices.Clone(l.Nodes), func(n *Node) bool { return status.Roles[n.Name] != "Promoted" })
}

// AwaitIdle waits until Pacemaker has nothing to do and the status passes a check.
func (l *Lab) AwaitIdle(what string, check func(Status) error) (status Status) {
	l.t.Helper()
	l.Await(what, func() (err error) {
		node := l.anyNode()
		if status, err = node.status(); err != nil {
			return err
		}
		if err := check(status); err != nil {
			return err
		}
		state, err := node.Try("sh", "-c", `crmadmin --timeout 3000 -S "$0" 2>&1`, status.DC)
		if err != nil || !strings.Contains(state, "S_IDLE") {
			return errors.Join(fmt.Errorf("the DC is busy: %s", state), err)
		}
		if status, err = node.status(); err != nil {
			return err
		}
		return check(status)
	})
	return status
}

// AwaitMaster waits until one of the candidates, or any node if there are none,
// is the only master and has the VIP.
func (l *Lab) AwaitMaster(candidates ...*Node) *Node {
	l.t.Helper()
	return l.Masters(l.AwaitIdle("a master", func(status Status) error {
		masters := l.Masters(status)
		switch {
		case len(masters) != 1 || !masters[0].IsOn() || len(candidates) > 0 && !slices.Contains(candidates, masters[0]):
			return fmt.Errorf("the roles are %v; wanted one of %v promoted", status.Roles, candidates)
		case !l.LoadBalancer && status.VIP != masters[0].Name:
			return fmt.Errorf("%s is promoted, and the VIP is on %q", masters[0], status.VIP)
		}
		return nil
	}))[0]
}

// AwaitHeldBack waits until nobody is promoted, and each node runs and shows a reason that has that text.
func (l *Lab) AwaitHeldBack(text string, nodes ...*Node) {
	l.t.Helper()
	l.AwaitIdle("the guard to say "+text, func(status Status) error {
		if masters := l.Masters(status); len(masters) > 0 {
			return fmt.Errorf("%v is promoted", masters)
		}
		for _, node := range nodes {
			shown := status.Attributes[node.Name]["ovndb-status"]
			if !strings.Contains(shown, text) || status.Roles[node.Name] != "Unpromoted" {
				return fmt.Errorf("%s is %q and shows %q", node, status.Roles[node.Name], shown)
			}
		}
		return nil
	})
}

// AwaitStopped waits until the replicas on some nodes have stopped.
func (l *Lab) AwaitStopped(nodes ...*Node) {
	l.t.Helper()
	l.AwaitIdle("the resource to stop", func(status Status) error {
		for _, node := range nodes {
			if role, runs := status.Roles[node.Name]; runs {
				return fmt.Errorf("%s is %s", node, role)
			}
		}
		return nil
	})
}
