package anyplace

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/placetest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestAnyOneKnownHostKeyIsEnough(t *testing.T) {
	server := placetest.Start(t, place.SFTP, placetest.Options{})
	for _, kind := range []string{"ed25519", "ecdsa", "rsa", "authority"} {
		testenv.WriteFile(t, server.Config.KnownHostsFile, server.KnownHostsLine(kind))
		testenv.Run(t, "ssh-keygen", "-H", "-f", server.Config.KnownHostsFile)

		assert.NoError(t, open(t, server.Config).Put(t.Context(), kind, nil), kind)
	}
}

func TestUnknownHostIsRefusedWithARemedyThatWorks(t *testing.T) {
	config := placetest.Start(t, place.SFTP, placetest.Options{}).Config
	config.KnownHostsFile = filepath.Join(t.TempDir(), "known_hosts")
	p := open(t, config)
	assert.ErrorContains(t, failure(t, config), "the host key is unknown")

	_, remedy, _ := strings.Cut(p.Put(t.Context(), "a", nil).Error(), "fingerprint: ")
	testenv.Run(t, "sh", "-c", remedy)

	put(t, p, "a")
}

func TestWrongSSHKeysAreNamed(t *testing.T) {
	server := placetest.Start(t, place.SFTP, placetest.Options{})
	dir := t.TempDir()
	testenv.Run(t, "ssh-keygen", "-t", "ed25519", "-N", "", "-f", dir+"/other")
	testenv.Run(t, "ssh-keygen", "-t", "ecdsa", "-b", "384", "-N", "passphrase", "-a", "1", "-f", dir+"/locked")
	t.Setenv("HOME", dir)

	for file, want := range map[string]string{
		dir + "/other":     "the server refuses the SSH key",
		dir + "/locked":    "has a passphrase",
		dir + "/other.pub": "is not a private SSH key",
		dir + "/missing":   "cannot read the SSH key",
		"":                 "there is no SSH key in " + dir,
	} {
		config := server.Config
		config.KeyFile = file
		assert.ErrorContains(t, failure(t, config), want)
	}
	for _, key := range []string{"/other.pub", "/locked.pub"} {
		entry := fmt.Sprintf("[127.0.0.1]:%d %s", server.Config.Port, testenv.ReadFile(t, dir+key))
		testenv.WriteFile(t, server.Config.KnownHostsFile, entry)
		assert.ErrorContains(t, failure(t, server.Config), "the host key is not the known one")
	}
}

func TestKnownHostsIsReadAsOpenSSHReadsIt(t *testing.T) {
	server := placetest.Start(t, place.SFTP, placetest.Options{})
	own := server.KnownHostsLine("ed25519")
	_, key, _ := strings.Cut(strings.TrimSpace(own), " ")
	others := "[192.168.24.8]*,[controller-0]* " + key + "\nno key here\nhost ssh-future AAAA\n@future * " + key + "\n"
	for lines, refusal := range map[string]string{
		own: "",
		"[127.0.0.?]* " + key + " a comment of several words": "",
		"":                          "the host key is unknown",
		"127.0.0.2 " + key:          "the host key is unknown",
		"*,![127.0.0.1]:* " + key:   "the host key is unknown",
		own + "\n@revoked * " + key: "revoked",
	} {
		testenv.WriteFile(t, server.Config.KnownHostsFile, others+lines)

		_, err := open(t, server.Config).Get(t.Context(), "a", 1)

		if refusal == "" {
			assert.NotContains(t, fmt.Sprint(err), "host", lines)
			put(t, open(t, server.Config), fmt.Sprint(len(lines)))
		} else {
			assert.ErrorContains(t, err, refusal, lines)
		}
	}
}
