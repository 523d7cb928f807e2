package ovn

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pattern"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

var versionPattern = pattern.Lazy(`\d+\.\d+\.\d+`)

// isAtLeast reads the output of "--version" or of the "version" command.
func isAtLeast(banner string, version ovsdb.Version) bool {
	return ovsdb.Version(versionPattern().FindString(banner)).Compare(version) >= 0
}

// ReadsDiffs reports whether the installed OVS reads "_is_diff" records.
func (l Layout) ReadsDiffs(ctx context.Context) bool { return l.serverIsAtLeast(ctx, "2.15.0") }

func (l Layout) serverIsAtLeast(ctx context.Context, version ovsdb.Version) bool {
	banner, _ := process.Run(ctx, l.Program("ovsdb-server"), "--version") // what suits old versions suits all
	return isAtLeast(string(banner), version)
}
