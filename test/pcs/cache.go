package pcs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// cacheDir keeps what is built from the distribution's packages, from one run to the next.
const cacheDir = "/var/cache/ovndb-ocf"

// Release is the code name of a distribution's release.
type Release string

// The releases that "make versions" upgrades between.
const (
	Debian12 Release = "bookworm"
	Debian13 Release = "trixie"
)

func hostRelease() (Release, error) {
	name, err := exec.Command("sh", "-c", `. /etc/os-release && echo "$VERSION_CODENAME"`).Output()
	return Release(strings.TrimSpace(string(name))), err
}

// cached returns a path in the cache, after a script of the project has made sure of what is there.
func cached(name, script string, args ...string) (string, error) {
	project, err := ProjectDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cacheDir, name)
	build := exec.Command(filepath.Join(project, "scripts", script), append([]string{path}, args...)...)
	build.Stdout, build.Stderr = os.Stderr, os.Stderr
	if err := build.Run(); err != nil {
		return "", fmt.Errorf("%s: %w", script, err)
	}
	return path, nil
}
