package cure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

const (
	onNB        = "a host whose ovn-nbctl reaches NB"
	onOpenStack = "a host with the openstack client and an admin's credentials"
	// perLine keeps a command within what a terminal takes.
	perLine = 40
)

// plainWord is an ID that a shell leaves alone, and no program takes for an option.
var plainWord = pattern.Lazy(`^\w[\w-]*$`)

// nouns are the openstack client's.
var nouns = map[neutron.Kind]string{
	neutron.Network: "network", neutron.Subnet: "subnet", neutron.Port: "port", neutron.RouterPort: "port", neutron.Router: "router",
	neutron.FloatingIP: "floating ip", neutron.AddressGroup: "address group",
}

// The client sends no update that changes nothing. So each of these changes something, and changes it back even after an error.
const (
	// update has Neutron write the row at once.
	update = `d=$(openstack NOUN show -f value -c description $id) && ` +
		`{ openstack NOUN set --description ovndb-ocf $id; openstack NOUN set --description="$d" $id; }`
	// retag raises the revision with no write to NB. Neutron's maintenance task then finds the row missing, and creates it.
	retag = `openstack NOUN set --tag ovndb-ocf $id; openstack NOUN unset --tag ovndb-ocf $id`
)

// rewrites have Neutron write the rows that are missing, behind or ahead.
func rewrites(differences []neutron.Difference) []Cure {
	unnamed, rest := split(differences, func(d neutron.Difference) bool {
		return nouns[d.Subject.Kind] == "" || !plainWord().MatchString(string(d.Subject.ID))
	})
	missing, present := split(rest, func(d neutron.Difference) bool { return d.State == neutron.Missing })
	ahead, behind := split(present, func(d neutron.Difference) bool { return d.State == neutron.Ahead })
	// An update also creates a subnet's or a floating IP's row, unless what that needs is missing too.
	needsTask := func(d neutron.Difference) bool {
		return d.Subject.Kind != neutron.Subnet && d.Subject.Kind != neutron.FloatingIP
	}
	if !slices.ContainsFunc(missing, needsTask) {
		behind, missing = append(missing, behind...), nil
	}
	untagged, tagged := split(missing, func(d neutron.Difference) bool { return d.Subject.Kind == neutron.AddressGroup })
	return []Cure{{
		Advice: "Neutron drops its updates to these rows until their revisions in NB are lowered. It then writes them again.",
		Where:  onOpenStack + ", whose ovn-nbctl reaches NB", Commands: append(nbctl(ahead, lowerRevision), openstack(ahead, update)...),
		Differences: ahead,
	}, {
		Advice: "An update makes Neutron write each of these rows again.",
		Where:  onOpenStack, Commands: openstack(behind, update), Differences: behind,
	}, {
		Advice: "No undo here brings these rows back. After a change, Neutron's maintenance task creates them within five minutes.",
		Where:  onOpenStack, Commands: append(openstack(tagged, retag), openstack(untagged, update)...), Differences: missing,
	}, {
		Advice: "No undo here brings these rows back, and only Neutron's sync tool creates them. " +
			"It deletes all that its database lacks, so try it with the mode log first.",
		Where: "a controller, where neutron-server runs",
		Commands: []string{"neutron-ovn-db-sync-util --config-file /etc/neutron/neutron.conf " +
			"--config-file /etc/neutron/plugins/ml2/ml2_conf.ini --ovn-neutron_sync_mode repair"},
		Differences: unnamed,
	}}
}

// openstack runs some steps on each resource once, kind by kind.
func openstack(differences []neutron.Difference, steps string) (commands []string) {
	ids, isListed := map[neutron.Kind][]string{}, map[neutron.ID]bool{}
	for _, d := range differences {
		if s := d.Subject; !isListed[s.ID] {
			ids[s.Kind], isListed[s.ID] = append(ids[s.Kind], string(s.ID)), true
		}
	}
	for _, kind := range neutron.Kinds {
		for some := range slices.Chunk(ids[kind], perLine) {
			loop := fmt.Sprintf("for id in %s; do %s; done", strings.Join(some, " "), strings.ReplaceAll(steps, "NOUN", nouns[kind]))
			commands = append(commands, loop)
		}
	}
	return commands
}

func nbctl(differences []neutron.Difference, step func(neutron.Difference) string) (commands []string) {
	for some := range slices.Chunk(differences, perLine) {
		command := "ovn-nbctl"
		for _, d := range some {
			command += " -- " + step(d)
		}
		commands = append(commands, command)
	}
	return commands
}

func lowerRevision(d neutron.Difference) string {
	return fmt.Sprintf(`set %s %v 'external_ids:"%s"=0'`, d.Subject.Kind.Table(), d.Row, ovn.RevisionKey)
}

func deleteRows(surplus []neutron.Difference, isSuspect bool) Cure {
	advice := "Neutron no longer has these. Delete their rows."
	if isSuspect {
		advice = "The journal here has no state that matches Neutron. Look for a later backup of Neutron's database first: " +
			"deleting these rows takes their instances off the network."
	}
	innerFirst := slices.Clone(surplus)
	slices.Reverse(innerFirst)
	return Cure{Advice: advice, Where: onNB, Commands: nbctl(innerFirst, deleteRow), Differences: surplus}
}

func deleteRow(d neutron.Difference) string {
	switch table := d.Subject.Kind.Table(); {
	case table == neutron.Port.Table():
		return fmt.Sprint("--if-exists lsp-del ", d.Row)
	case table == neutron.RouterPort.Table():
		return fmt.Sprint("--if-exists lrp-del ", d.Row)
	case d.Holder.Table != "":
		return fmt.Sprintf("--if-exists remove %s %v %s %v", d.Holder.Table, d.Holder.ID, d.Holder.Column, d.Row)
	default:
		return fmt.Sprintf("--if-exists destroy %s %v", table, d.Row)
	}
}
