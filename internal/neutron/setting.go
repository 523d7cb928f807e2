package neutron

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// SettingFile is where a host keeps its Setting.
	SettingFile = "/etc/ovndb-ocf/neutron.json"
	// SettingVariable is the variable of the environment that names another file.
	SettingVariable = "OVNDB_NEUTRON_SETTING"
)

// ErrNotConnected says that this host has no Setting.
var ErrNotConnected = errors.New("this host is not connected to Neutron; run: ovndb-ocf neutron connect")

// Setting is what "neutron connect" remembers. The password stays in Neutron's own files.
type Setting struct {
	// ConfigFiles are Neutron's. A later one overrides an earlier one.
	ConfigFiles []string `json:"config_files"`
	// Mends says that a loss which Neutron confirms is undone with no operator.
	Mends bool `json:"mends"`
}

// UsualFiles are where TripleO, kolla-ansible and the packages keep Neutron's configuration on a controller.
var UsualFiles = []string{
	"/var/lib/config-data/puppet-generated/neutron/etc/neutron/neutron.conf",
	"/etc/kolla/neutron-server/neutron.conf",
	"/etc/neutron/neutron.conf",
}

// FindConfig returns the first of some files that exists.
func FindConfig(candidates []string) (string, error) {
	at := slices.IndexFunc(candidates, statefile.Exists)
	if at < 0 {
		return "", fmt.Errorf("none of %s is here; name Neutron's configuration with --config-file", strings.Join(candidates, ", "))
	}
	return candidates[at], nil
}

// SettingPath returns the file that an environment means.
func SettingPath(env func(string) string) string { return cmp.Or(env(SettingVariable), SettingFile) }

// LoadSetting returns ErrNotConnected if there is no file.
func LoadSetting(path string) (Setting, error) {
	s, err := statefile.Read[Setting](path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Setting{}, ErrNotConnected
	case err != nil:
		return Setting{}, err
	case len(s.ConfigFiles) == 0:
		return Setting{}, fmt.Errorf("%s names none of Neutron's files; run: ovndb-ocf neutron connect", path)
	}
	return s, nil
}

// Save replaces the file, unless a newer release wrote it.
func (s Setting) Save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return statefile.Write(path, s)
}
