// Package install switches which program Pacemaker runs as ocf:ovn:ovndb-servers.
// Each switch is one rename, because Pacemaker may run the agent at any moment.
package install

import (
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// The usual OCF root, and the agent's place there.
const (
	DefaultRoot = "/usr/lib/ocf"
	AgentPath   = DefaultRoot + agentInRoot
	agentInRoot = "/resource.d/ovn/ovndb-servers"
)

// ImageAgent is the name under which this program keeps itself in a bundle's image.
const ImageAgent = "ovndb-image"

// VersionIn returns the version in an agent's meta-data, or "" if that is not this project's.
func VersionIn(metaData []byte) string {
	var agent struct {
		Name    string `xml:"name,attr"`
		Version string `xml:"version,attr"`
	}
	// The shell agent calls itself "ovsdb-server".
	if xml.Unmarshal(metaData, &agent) != nil || agent.Name != "ovndb-servers" {
		return ""
	}
	return agent.Version
}

// Slot is the agent's place under an OCF root.
type Slot struct{ Root string }

// Path returns where Pacemaker looks for the agent.
func (s Slot) Path() string { return filepath.Join(s.Root, agentInRoot) }

// Original returns where the agent that was there waits. Pacemaker lists no name that begins with a dot.
func (s Slot) Original() string { return filepath.Join(s.Root, "resource.d/ovn/.ovndb-servers.orig") }

// IsOurs reports whether the agent is a binary, which the shell agent never is.
func (s Slot) IsOurs() bool { return Magic(s.Path()) == "\x7fE" }

// Magic returns the two bytes that tell a script from a binary, or "" for a file that is empty or cannot be read.
func Magic(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 2)) // a failure leaves it short
	return string(start)
}

// IsTaken reports whether another agent is in place. A link counts even if it dangles.
func (s Slot) IsTaken() bool { return isThere(s.Path()) && !s.IsOurs() }

// HasOriginal reports whether an agent was kept.
func (s Slot) HasOriginal() bool { return isThere(s.Original()) }

func isThere(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (s Slot) imageAgentPath() string { return filepath.Join(filepath.Dir(s.Path()), ImageAgent) }

// HasImageAgent reports whether ocf:ovn:ovndb-image is installed.
func (s Slot) HasImageAgent() bool { return isThere(s.imageAgentPath()) }

// InstallWithImageAgent is Install, and adds ocf:ovn:ovndb-image.
func (s Slot) InstallWithImageAgent() error {
	if err := s.Install(); err != nil {
		return err
	}
	return CopySelf(s.imageAgentPath())
}

// Install puts a copy of this program in place. A copy, unlike a link, still works
// where the directory is mapped into a container.
func (s Slot) Install() error {
	if err := os.MkdirAll(filepath.Dir(s.Path()), 0o755); err != nil {
		return err
	}
	if s.IsTaken() {
		// A package upgrade has brought the shell agent back, and that one is now the original.
		if s.HasOriginal() {
			if err := os.Rename(s.Original(), s.Original()+".old"); err != nil {
				return err
			}
		}
		if err := errors.Join(os.RemoveAll(s.Original()), os.Link(s.Path(), s.Original())); err != nil {
			return err
		}
	}
	if s.HasImageAgent() {
		if err := CopySelf(s.imageAgentPath()); err != nil {
			return err
		}
	}
	return CopySelf(s.Path())
}

// CopySelf replaces a file with the running program.
func CopySelf(path string) error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	return statefile.Replace(path, 0o755, func(w io.Writer) error {
		_, err := io.Copy(w, self)
		return err
	})
}

// Uninstall puts the original back, or leaves no agent if there was none.
func (s Slot) Uninstall() error {
	if err := os.RemoveAll(s.imageAgentPath()); err != nil {
		return err
	}
	switch {
	case !s.IsOurs() && !s.HasOriginal():
		return nil
	case !s.IsOurs() && s.HasOriginal():
		return os.Rename(s.Original(), s.Original()+".old")
	case s.HasOriginal():
		return statefile.Rename(s.Original(), s.Path())
	}
	return os.Remove(s.Path())
}
