package sftp

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// The library's reader refuses a whole file for one line that OpenSSH takes or passes over, such as TripleO's "[controller-0]*".

// knownKeys has what known_hosts says of one host.
type knownKeys struct{ own, authorities, revoked []ssh.PublicKey }

func knownHostsFile(config place.Config) string {
	return cmp.Or(config.KnownHostsFile, place.InHome(".ssh/known_hosts"))
}

// knownName is the name under which OpenSSH looks a host up.
func knownName(config place.Config) string {
	host := strings.ToLower(config.Host)
	if config.Port == 0 || config.Port == 22 {
		return host
	}
	return fmt.Sprintf("[%s]:%d", host, config.Port)
}

// loadKnownHosts also returns the algorithms of the host's known keys. A server
// has several keys, and would otherwise show one that known_hosts may lack.
func loadKnownHosts(config place.Config) (check ssh.HostKeyCallback, algorithms []string, err error) {
	files := []string{knownHostsFile(config)}
	if config.KnownHostsFile == "" {
		files = append(files, "/etc/ssh/ssh_known_hosts")
	}
	var known knownKeys
	for _, file := range existing(files...) {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, nil, errors.New("cannot read known_hosts: " + err.Error())
		}
		for line := range strings.Lines(string(text)) {
			known.add(line, knownName(config))
		}
	}
	if len(known.own)+len(known.authorities) == 0 {
		return nil, nil, fmt.Errorf("the host key is unknown; add it, and check its fingerprint: ssh-keyscan -p %d %s >>%s",
			cmp.Or(config.Port, 22), config.Host, knownHostsFile(config))
	}
	checker := ssh.CertChecker{
		IsHostAuthority: func(key ssh.PublicKey, _ string) bool { return has(known.authorities, key) },
		HostKeyFallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if !has(known.own, key) {
				return changedHostKey(config)
			}
			return nil
		},
	}
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		if known.revokes(key) {
			return errors.New("the host key is revoked in known_hosts")
		}
		return checker.CheckHostKey(host, remote, key)
	}, known.algorithms(), nil
}

// add passes over a line that it cannot read, as OpenSSH does.
func (k *knownKeys) add(line, name string) {
	fields, marker := strings.Fields(line), ""
	if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
		marker, fields = fields[0], fields[1:]
	}
	if len(fields) < 3 || strings.HasPrefix(fields[0], "#") {
		return
	}
	blob, _ := base64.StdEncoding.DecodeString(fields[2]) // it is no key then
	key, err := ssh.ParsePublicKey(blob)
	switch {
	case err != nil:
	case marker == "@revoked":
		k.revoked = append(k.revoked, key)
	case !namesHost(fields[0], name):
	case marker == "@cert-authority":
		k.authorities = append(k.authorities, key)
	case marker == "":
		k.own = append(k.own, key)
	}
}

// namesHost reads a line's first field: a hashed name, or patterns in which only "*", "?" and a leading "!" are special.
func namesHost(field, name string) (matches bool) {
	if hashed, isHashed := strings.CutPrefix(field, "|1|"); isHashed {
		saltText, sum, _ := strings.Cut(hashed, "|")
		salt, _ := base64.StdEncoding.DecodeString(saltText) // the sum then differs
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	}
	quote := strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`)
	for pattern := range strings.SplitSeq(strings.ToLower(field), ",") {
		pattern, isNegated := strings.CutPrefix(pattern, "!")
		isMatch, _ := path.Match(quote.Replace(pattern), name) // all that could be malformed is quoted
		if isMatch && isNegated {
			return false
		}
		matches = matches || isMatch
	}
	return matches
}

func has(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(other ssh.PublicKey) bool { return bytes.Equal(other.Marshal(), key.Marshal()) })
}

func (k *knownKeys) revokes(key ssh.PublicKey) bool {
	certificate, isCertificate := key.(*ssh.Certificate)
	return has(k.revoked, key) || isCertificate && (has(k.revoked, certificate.Key) || has(k.revoked, certificate.SignatureKey))
}

func (k *knownKeys) algorithms() (algorithms []string) {
	for _, key := range k.own {
		if key.Type() == ssh.KeyAlgoRSA {
			// As an algorithm, the type's name means SHA-1, which sshd no longer offers.
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			algorithms = append(algorithms, key.Type())
		}
	}
	for _, name := range ssh.SupportedAlgorithms().HostKeys {
		if len(k.authorities) > 0 && strings.Contains(name, "-cert-") {
			algorithms = append(algorithms, name)
		}
	}
	return algorithms
}

func changedHostKey(config place.Config) error {
	return fmt.Errorf("the host key is not the known one; only if the server was reinstalled, "+
		"run ssh-keygen -R '%s' -f %s and then ssh-keyscan",
		knownName(config), knownHostsFile(config))
}
