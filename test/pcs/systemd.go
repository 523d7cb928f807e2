package pcs

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// CgroupName names the cgroup that holds the nodes which run systemd.
func (l *Lab) CgroupName() string { return filepath.Base(l.dir) }

func (l *Lab) removeCgroups() {
	const script = `mount -t cgroup2 cgroup2 /sys/fs/cgroup; find "/sys/fs/cgroup/$0" -depth -type d -delete`
	out, err := exec.Command("unshare", "--mount", "--cgroup", "sh", "-ec", script, l.CgroupName()).CombinedOutput()
	if err != nil {
		l.t.Logf("clean up: %v: %s", err, out)
	}
}

// Systemctl runs systemctl with the words of a line.
func (n *Node) Systemctl(line string) string {
	n.lab.t.Helper()
	return strings.TrimSpace(n.Run(append([]string{"systemctl"}, strings.Fields(line)...)...))
}

// AwaitSystemd waits until the node has booted, and has no job left and no unit that has failed.
func (n *Node) AwaitSystemd() {
	n.lab.t.Helper()
	n.lab.Await("systemd on "+n.Name, func() error {
		_, err := n.Try("sh", "-c", "systemctl is-system-running || ! systemctl --failed")
		return err
	})
}

// Reboot has systemd stop every unit, and boots the node again.
func (n *Node) Reboot() {
	n.lab.t.Helper()
	// The command itself may be among the processes that systemd ends.
	_, _ = n.Try("systemctl", "--no-block", "start", "reboot.target", "--job-mode=replace-irreversibly")
	n.lab.Await(n.Name+" to shut down", func() error {
		if _, err := os.Stat(n.root()); err == nil {
			return errors.New("systemd still runs")
		}
		return nil
	})
	n.PowerOff()
	n.lab.Boot(n)
	n.AwaitSystemd()
}
