package pcs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// Image is the name of a container image.
type Image string

// The lab's images. All but the first two have this project's agent.
const (
	ShellImage  Image = "localhost/ovn:shell"
	ShellImage2 Image = "localhost/ovn:shell2"
	Image1      Image = "localhost/ovn:v1"
	Image2      Image = "localhost/ovn:v2"
	// MovedImage expects the databases in /etc/ovn.
	MovedImage Image = "localhost/ovn:moved"
	// NewerImage has schemas with one more column.
	NewerImage Image = "localhost/ovn:newer"
	// ViolatedImage has an NB schema with an index that the lab's ports violate.
	ViolatedImage Image = "localhost/ovn:violated"
)

// imageNamePath is where each image has its name.
const imageNamePath = "/etc/image-name"

// Images is a read-only image store that all nodes share.
type Images string

// BuildImages builds the lab's images in a directory. Their root filesystem is
// built from the host's packages once, and then cached.
func BuildImages(dir string, ours Agent) (Images, error) {
	store := Images(filepath.Join(dir, "images"))
	release, err := hostRelease()
	if err != nil {
		return "", err
	}
	layers, err := imageLayers()
	if err != nil {
		return "", err
	}
	return store, store.build(release, ours, layers)
}

// Image returns the name that BuildReleaseImages gives to a release's image.
func (r Release) Image() Image { return Image("localhost/ovn:" + r) }

// BuildReleaseImages builds in a directory one image for each release, with that release's OVN and our agent.
func BuildReleaseImages(dir string, ours Agent, releases ...Release) (Images, error) {
	store := Images(filepath.Join(dir, "images"))
	for _, release := range releases {
		if err := store.build(release, ours, map[Image]imageFiles{release.Image(): {}}); err != nil {
			return "", err
		}
	}
	return store, nil
}

// build adds images, each of which is some files on top of a release.
func (s Images) build(release Release, ours Agent, layers map[Image]imageFiles) error {
	rootfs, err := cached("rootfs-"+string(release)+".tar", "build-rootfs", string(release))
	if err != nil {
		return err
	}
	const base = "localhost/ovn:base"
	if err := s.podman("import", rootfs, base); err != nil {
		return err
	}
	// Our images get the agent as a user's would.
	const guarded = "localhost/ovn:guarded"
	contexts := filepath.Join(filepath.Dir(string(s)), "contexts")
	project, err := ProjectDir()
	if err == nil {
		err = copyFile(string(ours), filepath.Join(contexts, "guarded/ovndb-ocf"))
	}
	if err == nil {
		// podman 5 would raise these limits, which not every host allows.
		err = s.podman("build", "-q", "--pull-never", "--isolation=chroot", "--ulimit=nproc=4096", "--ulimit=nofile=1024",
			"--build-arg", "BASE="+base, "-t", guarded,
			"-f", filepath.Join(project, "packaging/Containerfile"), filepath.Join(contexts, "guarded"))
	}
	if err != nil {
		return err
	}
	for image, files := range layers {
		context, from := filepath.Join(contexts, strings.ReplaceAll(string(image), ":", "-")), guarded
		if files[AgentPath] != "" {
			from = base
		}
		if err := writeContext(context, from, image, files); err != nil {
			return err
		}
		if err := s.podman("build", "-q", "--pull-never", "--layers=false", "-t", string(image), context); err != nil {
			return err
		}
	}
	return nil
}

func (s Images) podman(args ...string) error {
	// Its mounts and its caches stay in a namespace of its own.
	script := `mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /var/lib && mount -t tmpfs tmpfs /dev/shm && exec podman "$@"`
	options := []string{"--root", string(s), "--storage-driver", "overlay", "--cgroup-manager", "cgroupfs", "--events-backend", "none"}
	command := slices.Concat([]string{"--mount", "--net", "sh", "-c", script, "-"}, options, args)
	out, err := exec.Command("unshare", command...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("podman %v: %w\n%s", args, err, out)
	}
	return nil
}

func copyFile(from, to string) error {
	contents, err := os.ReadFile(from)
	return errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, contents, 0o755))
}

type imageFiles map[string]string

func imageLayers() (layers map[Image]imageFiles, err error) {
	check := func(text string, failure error) string {
		if err == nil {
			err = failure
		}
		return text
	}
	read := func(path string) string {
		text, err := os.ReadFile(path)
		return check(string(text), err)
	}
	const library = "/usr/share/ovn/scripts/ovn-lib"
	shell := read(string(ShellAgent))
	uniqueTypes := func(s testenv.Schema) { s.Table("Logical_Switch_Port")["indexes"] = [][]string{{"name"}, {"type"}} }
	layers = map[Image]imageFiles{
		ShellImage: {AgentPath: shell}, ShellImage2: {AgentPath: shell}, Image1: {}, Image2: {},
		MovedImage: {library: strings.ReplaceAll(read(library), "'"+DBDir+"'", "'/etc/ovn'")},
		NewerImage: {
			testenv.NBSchema: check(testenv.DeriveSchema(testenv.NBSchema, "99.0.0", testenv.AddColumn)),
			testenv.SBSchema: check(testenv.DeriveSchema(testenv.SBSchema, "99.0.0", testenv.AddColumn)),
		},
		ViolatedImage: {testenv.NBSchema: check(testenv.DeriveSchema(testenv.NBSchema, "99.0.0", uniqueTypes))},
	}
	return layers, err
}

func writeContext(dir, base string, image Image, files imageFiles) error {
	files[imageNamePath] = string(image)
	// With the host's network, libqb's abstract sockets would collide with the node's.
	files["/etc/libqb/force-filesystem-sockets"] = ""
	for path, contents := range files {
		path = filepath.Join(dir, "root", path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(contents), 0o755); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "Containerfile"), []byte("FROM "+base+"\nCOPY root/ /\n"), 0o644)
}
