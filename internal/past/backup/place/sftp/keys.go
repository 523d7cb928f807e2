package sftp

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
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
		key, err = loadKey(candidate)
		if err == nil {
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
