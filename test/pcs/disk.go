package pcs

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"text/template"
)

//go:embed node
var nodeFiles embed.FS

// Where a node keeps its databases.
const (
	DBDir  = "/var/lib/ovn"
	NBFile = DBDir + "/ovnnb_db.db"
	SBFile = DBDir + "/ovnsb_db.db"
)

// format makes the node's disk: layers over the host's /usr and /etc, and its own /var/lib and /var/log.
func (n *Node) format() {
	lab := n.lab
	for _, dir := range []string{
		"/work/usr", "/work/etc", DBDir, "/var/lib/corosync", "/var/lib/pcsd", "/var/log/corosync", "/var/log/pcsd", "/var/log/ovn",
	} {
		lab.must(os.MkdirAll(n.Path(dir), 0o755))
	}
	hosts := "127.0.0.1 localhost\n"
	for _, node := range lab.Nodes {
		hosts += fmt.Sprintln(node.IP(), node.Name)
	}
	n.WriteFile("/etc/hosts", []byte(hosts), 0o644)
	n.WriteFile("/etc/resolv.conf", nil, 0o644)
	n.WriteFile("/etc/pacemaker/authkey", []byte("the key of "+lab.dir), 0o640)
	n.render("boot.sh", "/boot.sh")
	n.render("fence_lab", "/usr/sbin/fence_lab")
	n.render("corosync.conf", "/etc/corosync/corosync.conf")
	// A short dc-deadtime must be on disk already to shorten the first election.
	n.render("cib.xml", "/var/lib/pacemaker/cib/cib.xml")
	for _, dir := range []string{"/var/lib/pacemaker/pengine", "/var/lib/pacemaker/cores", "/var/log/pacemaker/bundles"} {
		lab.must(os.MkdirAll(n.Path(dir), 0o755))
	}
	chown := exec.Command("chown", "-R", "hacluster:haclient",
		n.Path("/var/lib/pacemaker"), n.Path("/var/log/pacemaker"), n.Path("/etc/pacemaker"))
	lab.must(chown.Run())

	ours, err := os.ReadFile(string(lab.Ours))
	lab.must(err)
	n.WriteFile("/usr/local/bin/ovndb-ocf", ours, 0o755)
	n.Install(lab.Agent)
	if lab.Bundle != nil {
		n.render("containers.conf", "/etc/containers/containers.conf")
		n.render("storage.conf", "/etc/containers/storage.conf")
		n.render("daemon.json", "/etc/docker/daemon.json")
		n.render("containerd.toml", "/etc/containerd/config.toml")
	}
	if lab.Systemd {
		n.render("systemd.sh", "/systemd.sh")
	}
	if lab.TLS {
		n.installCredentials()
	}
}

func (n *Node) render(name, path string) {
	var text bytes.Buffer
	n.lab.must(template.Must(template.ParseFS(nodeFiles, "node/"+name)).Execute(&text, n.lab))
	n.WriteFile(path, text.Bytes(), 0o755)
}

// Wipe leaves the node with no databases and no snapshots, like a new disk.
func (n *Node) Wipe() {
	n.lab.t.Helper()
	n.Remove(DBDir+"/*", DBDir+"/.*lock*", "/var/lib/openvswitch")
}

// Remove deletes the files under /var/lib or /var/log that match patterns.
func (n *Node) Remove(patterns ...string) {
	n.lab.t.Helper()
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(n.Path(pattern))
		for _, path := range paths {
			n.lab.must(os.RemoveAll(path))
		}
	}
}

// ReadFile reads a file under /var/lib or /var/log.
func (n *Node) ReadFile(path string) []byte {
	n.lab.t.Helper()
	contents, err := os.ReadFile(n.Path(path))
	n.lab.must(err)
	return contents
}

// Damage changes one byte in the middle of a file under /var/lib.
func (n *Node) Damage(path string) {
	n.lab.t.Helper()
	contents := n.ReadFile(path)
	contents[len(contents)/2] ^= 1
	n.WriteFile(path, contents, 0o640)
}
