package dir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// checkMounted refuses a directory whose disk is in fstab and is not mounted.
// Writing there would fill the local disk, and pass for a backup. Only a node's first shipment needs this, as it knows no mark yet.
func checkMounted(fstab, dir string) error {
	resolved := resolve(dir)
	table, _ := os.ReadFile(fstab) // a container has none
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 2 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		point := filepath.Clean(strings.ReplaceAll(fields[1], `\040`, " "))
		if !strings.HasPrefix(dir+"/", point+"/") && !strings.HasPrefix(resolved+"/", point+"/") {
			continue
		}
		if mounted, err := mountinfo.Mounted(point); err == nil && !mounted {
			return fmt.Errorf("%s is in %s and is not mounted", point, fstab)
		}
	}
	return nil
}

// resolve follows the symbolic links in as much of a path as exists.
func resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	} else if path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}
