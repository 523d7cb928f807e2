package dir

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestDirectoryOnADiskThatIsNotMountedIsRefused(t *testing.T) {
	base := t.TempDir()
	require.NoError(t, os.Mkdir(base+"/nfs", 0o700))
	entries := "/dev/sda / ext4\nproc /proc proc\n#old:/ " + base + " nfs\n\nnas:/ " + base + "/nfs/ nfs defaults 0 0\n"
	fstab := testenv.WriteFile(t, base+"/fstab", entries)

	assert.ErrorContains(t, checkMounted(fstab, base+"/nfs"), "is not mounted")
	assert.ErrorContains(t, checkMounted(fstab, base+"/nfs/ovn"), "is not mounted")
	require.NoError(t, os.Symlink(base+"/nfs", base+"/link"))
	assert.ErrorContains(t, checkMounted(fstab, base+"/link/ovn"), "is not mounted")
	assert.NoError(t, checkMounted(fstab, base+"/nfs2"))
	assert.NoError(t, checkMounted(fstab, "/proc/ovn"))
}
