package ovn

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestLayoutIsThatOfTheInstallation(t *testing.T) {
	const split = "ovn_rundir=${OVN_RUNDIR-'/run/ovn'}\nelse\n    ovn_dbdir='/var/lib/ovn'\n"
	for name, c := range map[string]struct {
		library, text string
		env           map[string]string
		want          [4]string
	}{
		"before the split": {"ovs-lib", "    dbdir='/etc/openvswitch'\n", nil,
			[4]string{"/etc/openvswitch", "/var/run/openvswitch", "/etc/openvswitch", "/usr/share/openvswitch"}},
		"before the split, moved": {"ovs-lib", "", map[string]string{"OVS_DBDIR": "/d", "OVS_RUNDIR": "/r"},
			[4]string{"/d", "/r", "/etc/openvswitch", "/usr/share/openvswitch"}},
		"Red Hat": {"ovn-lib", "    ovn_dbdir='/etc/ovn'\n", nil, [4]string{"/etc/ovn", "/var/run/ovn", "/etc/ovn", "/usr/share/ovn"}},
		"Debian":  {"ovn-lib", split, nil, [4]string{"/var/lib/ovn", "/run/ovn", "/etc/ovn", "/usr/share/ovn"}},
		"a sysconfdir": {"ovn-lib", split, map[string]string{"OVN_SYSCONFDIR": "/s"},
			[4]string{"/s/ovn", "/run/ovn", "/s/ovn", "/usr/share/ovn"}},
		"every variable": {"ovn-lib", split,
			map[string]string{"OVN_SYSCONFDIR": "/s", "OVN_DBDIR": "/d", "OVN_RUNDIR": "/r", "OVN_PKGDATADIR": "/p"},
			[4]string{"/d", "/r", "/s/ovn", "/p"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			testenv.WriteFile(t, filepath.Join(dir, c.library), c.text)

			layout := FindLayout(filepath.Join(dir, "ovn-ctl"), func(name string) string { return c.env[name] })

			assert.Equal(t, c.want, [4]string{layout.DBDir, layout.RunDir, layout.EtcDir, layout.DataDir})
		})
	}
}
