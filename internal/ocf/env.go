package ocf

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// defaultTimeout is Pacemaker's own default for an action.
const defaultTimeout = 20 * time.Second

// Env is an action's environment.
type Env func(name string) string

// Role is the role that a recurring monitor expects.
type Role int

// The roles. A probe, and a call by hand, expect none.
const (
	AnyRole Role = iota
	Unpromoted
	Promoted
)

// Notification is what a notify action is told. Its lists hold host names, and
// describe Pacemaker's plan, not results.
type Notification struct {
	// Event is "pre-promote", "post-stop" and so on.
	Event                        string
	Start, Stop, Promote, Demote []string
	// Master holds the nodes that were promoted when the transition began.
	Master []string
}

func (e Env) or(name, fallback string) string { return cmp.Or(e(name), fallback) }

func (e Env) meta(name string) string { return e("OCF_RESKEY_CRM_meta_" + name) }

// IsPresent reports whether this is the environment of a resource agent at all.
func (e Env) IsPresent() bool { return e("OCF_ROOT") != "" || e.NamesResource() }

// NamesResource reports whether the environment is that of one resource's action.
func (e Env) NamesResource() bool { return e("OCF_RESOURCE_INSTANCE")+e("OCF_RESKEY_master_ip") != "" }

// IsPacemakers reports whether a running cluster has scheduled the action.
func (e Env) IsPacemakers() bool { return e.meta("on_node") != "" }

// IsInBundle reports whether the action runs in a bundle's container.
func (e Env) IsInBundle() bool { return e.meta("physical_host") != "" }

// Resource returns the resource's name, without a clone instance's number.
func (e Env) Resource() string {
	name, _, _ := strings.Cut(e.or("OCF_RESOURCE_INSTANCE", "ovndb_servers"), ":")
	return name
}

// Node returns the node that runs the action: in a bundle, the guest node.
func (e Env) Node() string {
	if node := e.meta("on_node"); node != "" {
		return node
	}
	name, _ := os.Hostname() // only a call by hand lacks on_node
	return name
}

// Host returns the node whose attributes describe this replica.
func (e Env) Host() string {
	if e.attributesAreOnHosts() {
		return cmp.Or(e.meta("physical_host"), e.Node())
	}
	return e.Node()
}

func (e Env) attributesAreOnHosts() bool { return e.meta("container_attribute_target") == "host" }

// Timeout returns the time after which Pacemaker kills the action.
func (e Env) Timeout() time.Duration {
	if ms, err := strconv.ParseInt(e.meta("timeout"), 10, 32); err == nil && ms > 0 {
		return time.Duration(ms) * time.Millisecond
	}
	return defaultTimeout
}

// IsProbe reports whether a monitor asks what is there, expecting nothing.
func (e Env) IsProbe() bool { return cmp.Or(e.meta("interval"), "0") == "0" }

// Role returns the role that a monitor expects.
func (e Env) Role() Role {
	switch role := e.meta("role"); {
	case e.IsProbe() || role == "":
		return AnyRole
	case role == "Master" || role == "Promoted":
		return Promoted
	}
	return Unpromoted
}

// Notification returns the notify variables.
func (e Env) Notification() Notification {
	return Notification{
		Event: e.meta("notify_type") + "-" + e.meta("notify_operation"),
		Start: e.hosts("start"), Stop: e.hosts("stop"), Promote: e.hosts("promote"), Demote: e.hosts("demote"),
		// Pacemaker 2.1 added the first name, and still sends the second.
		Master: append(e.hosts("promoted"), e.hosts("master")...),
	}
}

// hosts reads a notify list. In a bundle it names guest nodes, which two
// parallel lists map to the hosts that run them at the moment.
func (e Env) hosts(list string) []string {
	names := strings.Fields(e.meta("notify_" + list + "_uname"))
	guests, hosts := strings.Fields(e.meta("notify_all_uname")), strings.Fields(e.meta("notify_all_hosts"))
	if !e.attributesAreOnHosts() || len(guests) != len(hosts) {
		return names
	}
	for i, name := range names {
		if at := slices.Index(guests, name); at >= 0 {
			names[i] = hosts[at]
		}
	}
	return names
}

// CheckPlainClone checks that the resource is not promotable.
func (e Env) CheckPlainClone() error {
	promotable, _ := ParseBool(e.meta("promotable")) // anything unclear is not true
	masters := cmp.Or(e.meta("promoted_max"), e.meta("master_max"), "0")
	if promotable || masters != "0" {
		return Errorf(ErrConfigured, "mode=raft needs a plain clone, and %s is promotable", e.Resource())
	}
	return nil
}

// CheckClone checks the meta-attributes that the agent depends on. Tools that
// call it outside a cluster pass none, and so pass.
func (e Env) CheckClone() error {
	notify, _ := ParseBool(e.meta("notify")) // anything unclear is not true
	unique, _ := ParseBool(e.meta("globally_unique"))
	masters := cmp.Or(e.meta("promoted_max"), e.meta("master_max"), "1")
	switch {
	case e.meta("clone_max")+e.meta("on_node")+e.meta("notify") == "":
		return nil
	case !notify:
		return Errorf(ErrConfigured, "meta-attribute notify=true is missing; set it on the promotable clone or on %s", e.Resource())
	case unique:
		return Errorf(ErrConfigured, "meta-attribute globally-unique must be false")
	case masters != "1" && masters != "0":
		return Errorf(ErrConfigured, "meta-attribute promoted-max is %q, but there can be only 1 master", masters)
	case e.IsInBundle() && !e.attributesAreOnHosts():
		return Errorf(ErrConfigured, "meta-attribute container-attribute-target=host is missing; set it on %s", e.Resource())
	}
	return nil
}
