package ovn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Where ovn-ctl is, after and before OVN left the OVS tree.
const (
	DefaultCtl = "/usr/share/ovn/scripts/ovn-ctl"
	oldCtl     = "/usr/share/openvswitch/scripts/ovn-ctl"
)

// KnownDirs are where OVN's releases and distributions keep the databases.
var KnownDirs = []string{
	"/var/lib/ovn", "/etc/ovn", "/etc/openvswitch", "/var/lib/openvswitch/ovn", "/var/lib/openvswitch", "/run/ovn", "/run/openvswitch",
}

// Layout is where an installation keeps things.
type Layout struct {
	Ctl                                    string
	DBDir, RunDir, EtcDir, LogDir, DataDir string
	// OtherDirs are searched for databases that are not in DBDir.
	OtherDirs []string
	// IsPrivate says that the environment chose DBDir, perhaps to keep off the real databases.
	IsPrivate bool
	// BinDirs are searched for programs before PATH.
	BinDirs []string
}

// FindLayout works out the directories that ovn-ctl would use, from the
// environment and the defaults compiled into its shell library. It runs nothing
// and cannot fail, so that stop works on a broken installation.
func FindLayout(ctl string, getenv func(string) string) Layout {
	if ctl == DefaultCtl && !statefile.Exists(ctl) && statefile.Exists(oldCtl) {
		ctl = oldCtl
	}
	library, split := readLibrary(ctl)
	project, prefix := "ovn", "OVN_"
	if !split {
		project, prefix = "openvswitch", "OVS_"
	}
	dir := func(name, fallback string) string {
		return cmp.Or(getenv(prefix+name), quotedAfter(library, "${"+prefix+name+"-'"), fallback)
	}
	layout := Layout{
		Ctl:     ctl,
		RunDir:  dir("RUNDIR", "/var/run/"+project),
		LogDir:  dir("LOGDIR", "/var/log/"+project),
		DataDir: dir("PKGDATADIR", "/usr/share/"+project),
		EtcDir:  filepath.Join(dir("SYSCONFDIR", "/etc"), project),
		DBDir:   cmp.Or(quotedAfter(library, "ovn_dbdir='", "dbdir='"), "/etc/"+project),
	}
	if getenv(prefix+"SYSCONFDIR") != "" {
		layout.DBDir = layout.EtcDir
	}
	layout.DBDir = cmp.Or(getenv(prefix+"DBDIR"), layout.DBDir)
	layout.IsPrivate = getenv(prefix+"DBDIR")+getenv(prefix+"SYSCONFDIR") != ""
	layout.OtherDirs = KnownDirs
	// As in ovn-ctl, PATH comes before the compiled-in directories.
	layout.BinDirs = append(filepath.SplitList(getenv("PATH")), dir("SBINDIR", "/usr/sbin"), dir("BINDIR", "/usr/bin"))
	return layout
}

// readLibrary returns the shell library that ovn-ctl sources, and whether it is
// that of OVN after the split.
func readLibrary(ctl string) (text string, split bool) {
	resolved, _ := filepath.EvalSymlinks(ctl) // a missing script has no library beside it
	for _, script := range []string{cmp.Or(resolved, ctl), ctl} {
		for _, name := range []string{"ovn-lib", "ovs-lib"} {
			if text, err := os.ReadFile(filepath.Join(filepath.Dir(script), name)); err == nil {
				return string(text), name == "ovn-lib"
			}
		}
	}
	return "", !strings.Contains(ctl, "/openvswitch/")
}

// quotedAfter returns the text between a prefix that ends in a single quote, and the next one.
func quotedAfter(text string, prefixes ...string) string {
	for _, prefix := range prefixes {
		if _, rest, found := strings.Cut(text, prefix); found {
			value, _, _ := strings.Cut(rest, "'")
			return value
		}
	}
	return ""
}

// File returns the path of a database.
func (l Layout) File(db DB) string { return filepath.Join(l.DBDir, db.FileName()) }

// Schema returns the path of an installed schema.
func (l Layout) Schema(db DB) string { return filepath.Join(l.DataDir, "ovn-"+db.Short()+".ovsschema") }

// RunFile returns the path of one of the agent's own files that last no longer
// than the daemons.
func (l Layout) RunFile(name string) string { return filepath.Join(l.RunDir, "ovndb-ocf."+name) }

// ActiveConf returns the file in which ovn-ctl keeps a backup's source.
func (l Layout) ActiveConf(db DB) string {
	return filepath.Join(l.EtcDir, "ovn"+db.Short()+"-active.conf")
}

// StandIn is the empty database that a server runs on while its own file is damaged.
func (l Layout) StandIn(db DB) string { return l.RunFile("stand-in-" + db.Short()) }

// Program returns the path of one of OVS's programs.
func (l Layout) Program(name string) string {
	path, _ := process.Find(name, l.BinDirs...) // running it reports a missing program
	return path
}

// Check says what is missing from the installation.
func (l Layout) Check() error {
	for _, path := range []string{l.Ctl, l.Schema(NB), l.Schema(SB)} {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("OVN is not installed, or ovn_ctl is wrong: %w", err)
		}
	}
	if _, found := process.Find("ovsdb-server", l.BinDirs...); !found {
		return errors.New("ovsdb-server is not installed")
	}
	return nil
}

var versionPattern = pattern.Lazy(`\d+\.\d+\.\d+`)

// IsAtLeast reads the output of "--version" or of the "version" command.
func IsAtLeast(banner string, version ovsdb.Version) bool {
	return ovsdb.Version(versionPattern().FindString(banner)).Compare(version) >= 0
}

// ReadsDiffs reports whether the installed OVS reads "_is_diff" records.
func (l Layout) ReadsDiffs(ctx context.Context) bool { return l.ServerIsAtLeast(ctx, "2.15.0") }

// ServerIsAtLeast compares the version of the installed ovsdb-server.
func (l Layout) ServerIsAtLeast(ctx context.Context, version ovsdb.Version) bool {
	banner, _ := process.Run(ctx, l.Program("ovsdb-server"), "--version") // what suits old versions suits all
	return IsAtLeast(string(banner), version)
}
