package pcs

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// ProjectDir returns the root of the checkout.
func ProjectDir() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
}

// Build compiles the agent into a directory.
func Build(dir string) (Agent, error) { return build(filepath.Join(dir, "ovndb-ocf")) }

// BuildRemote compiles the program that reaches S3 and SFTP.
func BuildRemote(dir string) (Agent, error) { return build(filepath.Join(dir, "ovndb-ocf-remote")) }

func build(path string) (Agent, error) {
	project, err := ProjectDir()
	if err != nil {
		return "", err
	}
	cmd := exec.Command("scripts/build", "lab", path)
	cmd.Dir = project
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the agent: %w\n%s", err, out)
	}
	return Agent(path), nil
}
