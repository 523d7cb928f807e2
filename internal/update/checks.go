package update

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// storageCheck is the one failure that an update can get past, by carrying the data itself.
const storageCheck = "storage"

func passed(name, format string, args ...any) Check {
	return Check{Name: name, Status: Passed, Message: fmt.Sprintf(format, args...)}
}

// checkData asks the guard whether the copy would be promoted after a restart.
func checkData(live guard.Copy, view pacemaker.View) Check {
	witness := view.Witness
	// A seal under a running master is one that the shell agent has written past.
	if witness.IsSealed() && view.Master() != "" {
		witness = new(*witness)
		witness.Seal = guard.Stamp{}
	}
	if verdict := guard.QualifyLive(live, witness); verdict.Outcome != guard.Promote {
		why := "the guard would refuse this node's copy: " + verdict.Reasons[0].Message
		return Check{"data", Failed, why, "let it sync from the master first; see: pcs status --full"}
	}
	return passed("data", "this node has %v", live.Counts)
}

func (f Findings) checks(image, liveFile string, local container.Container) Checks {
	agent := passed("agent", "the image has ovndb-ocf %s", f.AgentVersion)
	if f.AgentVersion == "" {
		agent = Check{"agent", Failed, "the image does not have this agent, so nothing would guard the promotion",
			"use a copy that has it: ovndb-ocf build-image " + image + " " + container.NameWithAgent(image)}
	}
	if f.NoOVN != "" {
		return Checks{agent, {"ovs", Failed, f.NoOVN, "use an image with OVN's central daemons, or correct ovn_ctl"}}
	}
	return Checks{agent, f.checkStorage(liveFile, local), f.checkOVS(), f.checkSchema()}
}

func (f Findings) checkStorage(liveFile string, local container.Container) Check {
	elsewhere := slices.IndexFunc(ovn.KnownDirs, func(dir string) bool { return f.NBFiles[dir] == liveFile })
	hostDir := cmp.Or(local.DBDir(), "/var/lib/openvswitch/ovn")
	addMap := fmt.Sprintf("pcs resource bundle update %s storage-map add source-dir=%s target-dir=%s", local.Name, hostDir, f.DBDir)
	switch {
	case f.Mapped && f.NBFiles[f.DBDir] == liveFile:
		return passed(storageCheck, "%s is mapped to the host and holds the data", f.DBDir)
	case elsewhere >= 0 && f.AgentVersion != "" && f.NBFiles[f.DBDir] == "":
		why := fmt.Sprintf("the image expects the data in %s; the agent will use it where it is, in %s", f.DBDir, ovn.KnownDirs[elsewhere])
		return Check{storageCheck, Warning, why, "after the update, map the same host directory there too: " + addMap}
	case f.Mapped:
		return Check{storageCheck, Failed, f.DBDir + " is mapped to the host, but the live data is not in it",
			"update with ovndb-ocf update-image on the master, which carries the data"}
	}
	return Check{storageCheck, Failed, f.DBDir + " is on the container's own layer, and a restart discards it",
		"update with ovndb-ocf update-image on the master, which carries the data; " +
			"then create " + hostDir + " on every node, and run: " + addMap}
}

func (f Findings) checkOVS() Check {
	switch {
	case f.ReadFault != "":
		return Check{"ovs", Failed, "the image's OVS cannot read the files: " + f.ReadFault,
			"use an image whose OVS is no older than the present one"}
	case f.Rewritten:
		return Check{"ovs", Warning, "the image's OVS is older than 2.15; it read the files once the agent had rewritten them",
			"expect a slower start"}
	}
	return passed("ovs", "the image's ovsdb-server loads the files")
}

func (f Findings) checkSchema() Check {
	switch before, after := f.Before.Schemas, f.After.Schemas; {
	case f.ReadFault != "":
		return Check{Name: "schema", Status: Unchecked, Message: "the files could not be loaded"}
	case f.ConversionFault != "":
		return Check{"schema", Failed, f.ConversionFault, "change or delete those rows through the API first, or use another image"}
	case f.After.SchemaNewer != "":
		return Check{"schema", Warning, f.After.SchemaNewer + "; it is never downgraded, and will be served as it is",
			"go back to a newer image when you can"}
	case before != after:
		return passed("schema", "NB converts from %s to %s and SB from %s to %s, and every row and value survives",
			before.NB, after.NB, before.SB, after.SB)
	}
	return passed("schema", "the schemas stay NB %s and SB %s", f.After.Schemas.NB, f.After.Schemas.SB)
}

func (h Host) checkFollowers(ctx context.Context, view pacemaker.View, live guard.Copy) (checks Checks) {
	master := view.Master()
	if master == "" {
		return Checks{{"followers", Failed, "there is no master", "see: pcs status --full"}}
	}
	for _, node := range view.Nodes() {
		host := view.Hosts[node]
		report, reported := view.Reports[node]
		failed := func(why string) Check {
			finding := fmt.Sprintf("%s is not in sync: %s", node, why)
			return Check{"followers", Failed, finding, "bring it back and let it sync; see: pcs status --full"}
		}
		switch {
		case node == master || !host.MayRun:
		case host.Role != pacemaker.Unpromoted && view.Replicas > 0 && view.Healthy() >= view.Replicas:
		case host.Role != pacemaker.Unpromoted:
			checks = append(checks, failed("its replica is "+string(host.Role)))
		case !reported && node == h.Node:
			checks = append(checks, h.checkOwnSync(ctx, live))
		case !reported:
			why := string(node) + " runs the shell agent, which does not say whether it is in sync"
			checks = append(checks, Check{"followers", Unchecked, why, "run this command there too"})
		case host.Status != "":
			checks = append(checks, failed(host.Status))
		case report.Follows != master || !report.Link.IsValid():
			checks = append(checks, failed("it is not connected to "+string(master)))
		case node == h.Node && !view.Witness.Vouches(live):
			checks = append(checks, failed("it has missed writes"))
		default:
			checks = append(checks, passed("followers", "%s follows %s", node, master))
		}
	}
	return checks
}

// checkOwnSync compares a follower under the shell agent with its master. Under
// load they differ by moments, so it passes once they have been seen to agree.
func (h Host) checkOwnSync(ctx context.Context, own guard.Copy) Check {
	const attempts = 10
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var master daemon.Master
	for range attempts {
		var err error
		master, err = h.Network.AskMaster(ctx)
		if err != nil {
			why := fmt.Sprintf("the master cannot be asked from the host: %v", err)
			return Check{"followers", Unchecked, why, "run this command on the master"}
		}
		before := own.Counts.Ports
		if pair, survey, err := dbfile.OpenOnHost(ctx, h.Container.DBDir()); err == nil {
			pair.Close()
			own = survey.Copy
		}
		ports := master.Counts.Ports
		isBetween := min(before, own.Counts.Ports) <= ports && ports <= max(before, own.Counts.Ports)
		if own.Lineages == master.Head.Lineages && isBetween {
			return passed("followers", "%s has the master's lineage and its %d ports", h.Node, ports)
		}
	}
	return Check{"followers", Failed, fmt.Sprintf("%s is not in sync: it has lineage %v and %d ports, the master has %v and %d",
		h.Node, own.Lineages.NB, own.Counts.Ports, master.Head.Lineages.NB, master.Counts.Ports), "restart its replica, and let it sync"}
}

func (h Host) checkSpace(live dbfile.Survey) Check {
	// A conversion has the original, a rewritten copy and its result on disk at once.
	needed := 2 * snapshot.RoomFor(live)
	least := int64(-1)
	for _, dir := range []string{h.Store.Dir, h.Container.DBDir()} {
		if dir == "" {
			continue
		}
		for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
			dir = filepath.Dir(dir)
		}
		free, err := snapshot.FreeSpace(dir)
		if err != nil {
			return Check{Name: "space", Status: Unchecked, Message: fmt.Sprintf("%s: %v", dir, err)}
		}
		if free < needed {
			why := fmt.Sprintf("%s has %d MB free, and snapshots and conversion need %d MB", dir, free>>20, needed>>20+1)
			return Check{"space", Failed, why, "free some space there"}
		}
		if least < 0 || free < least {
			least = free
		}
	}
	return passed("space", "%d MB are free, and %d MB are needed", least>>20, needed>>20+1)
}
