package sftp

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/ovndb-ocf/ovndb-ocf/internal/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// No error here wraps fs.ErrNotExist, which a caller would take for a missing object.

func loadKeys(file string) (keys []ssh.Signer, err error) {
	candidates := []string{file}
	if file == "" {
		candidates = existing(place.InHome(".ssh/id_ed25519"), place.InHome(".ssh/id_ecdsa"), place.InHome(".ssh/id_rsa"))
	}
	err = fmt.Errorf("there is no SSH key in %s; name a key file", place.InHome(".ssh"))
	for _, candidate := range candidates {
		var key ssh.Signer
		if key, err = loadKey(candidate); err == nil {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, err
	}
	return keys, nil
}

func loadKey(file string) (ssh.Signer, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, errors.New("cannot read the SSH key: " + err.Error())
	}
	key, err := ssh.ParsePrivateKey(text)
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		return nil, fmt.Errorf("the SSH key %s has a passphrase; use one without", file)
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a private SSH key", file)
	}
	return key, nil
}

func existing(files ...string) []string {
	return slices.DeleteFunc(files, func(file string) bool { return !statefile.Exists(file) })
}

func knownHostsFile(config place.Config) string {
	return cmp.Or(config.KnownHostsFile, place.InHome(".ssh/known_hosts"))
}

// loadKnownHosts also returns the algorithms of the host's known keys. A server
// has several keys, and would otherwise show one that known_hosts may lack.
func loadKnownHosts(config place.Config) (check ssh.HostKeyCallback, algorithms []string, err error) {
	files := []string{knownHostsFile(config)}
	if config.KnownHostsFile == "" {
		files = append(files, "/etc/ssh/ssh_known_hosts")
	}
	known, err := knownhosts.New(existing(files...)...)
	if err != nil {
		return nil, nil, errors.New("cannot read known_hosts: " + err.Error())
	}
	// The library tells a host's keys only in its refusal of another.
	noKey, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize)) // the size is right
	if refusal, is := errors.AsType[*knownhosts.KeyError](known(config.Address(), &net.TCPAddr{}, noKey)); is {
		for _, key := range refusal.Want {
			algorithms = append(algorithms, algorithmsFor(key)...)
		}
	}
	if len(algorithms) == 0 {
		return nil, nil, fmt.Errorf("the host key is unknown; add it, and check its fingerprint: ssh-keyscan -p %d %s >>%s",
			cmp.Or(config.Port, 22), config.Host, knownHostsFile(config))
	}
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		err := known(host, remote, key)
		if errors.As(err, new(*knownhosts.KeyError)) {
			return changedHostKey(config)
		}
		return err
	}, algorithms, nil
}

func changedHostKey(config place.Config) error {
	return fmt.Errorf("the host key is not the known one; only if the server was reinstalled, run ssh-keygen -R '%s' -f %s and then ssh-keyscan",
		knownhosts.Normalize(config.Address()), knownHostsFile(config))
}

func algorithmsFor(key knownhosts.KnownKey) []string {
	switch {
	case isAuthority(key):
		return slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(name string) bool { return !strings.Contains(name, "-cert-") })
	case key.Key.Type() == ssh.KeyAlgoRSA:
		// As an algorithm, the type's name means SHA-1, which sshd no longer offers.
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	return []string{key.Key.Type()}
}

// isAuthority reads the line again, since the library does not pass on its marker.
func isAuthority(key knownhosts.KnownKey) bool {
	text, _ := os.ReadFile(key.Filename) // it was read a moment ago
	lines := strings.Split(string(text), "\n")
	return key.Line <= len(lines) && strings.HasPrefix(strings.TrimSpace(lines[key.Line-1]), "@cert-authority")
}
