package backup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/usage"
)

// ParseRecipients reads public keys, each of which is given itself or by a file's path. The word "none" stands for no key.
func ParseRecipients(values []string) (recipients []age.Recipient, err error) {
	hasNone := slices.ContainsFunc(values, func(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "none") })
	if hasNone && len(values) > 1 {
		return nil, errors.New("recipient = none stands alone; remove it, or the keys beside it")
	} else if hasNone {
		return nil, nil
	}
	for _, text := range values {
		text = strings.TrimSpace(text)
		if strings.Contains(text, "/") {
			text, err = readText(text)
			if err != nil {
				return nil, err
			}
		}
		if strings.Contains(strings.ToUpper(text), "AGE-SECRET-KEY-") {
			return nil, errors.New("a recipient is the public key, age1..., and that is the secret one; keep it off the controllers")
		}
		more, err := age.ParseRecipients(strings.NewReader(text))
		if err != nil {
			return nil, errors.New("a recipient is a public key from age-keygen, which begins with age1, or the path of a file of those")
		}
		recipients = append(recipients, more...)
	}
	return recipients, nil
}

// ReadIdentities reads files of secret keys.
func ReadIdentities(paths []string) (identities []age.Identity, err error) {
	for _, path := range paths {
		if strings.Contains(strings.ToUpper(path), "AGE-SECRET-KEY-") {
			return nil, errors.New("an identity is the path of the key's file, and not the key")
		}
		text, err := readText(path)
		if err != nil {
			return nil, err
		}
		more, err := age.ParseIdentities(strings.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("%s is not a file from age-keygen, with a line that begins with AGE-SECRET-KEY-", path)
		}
		identities = append(identities, more...)
	}
	return identities, nil
}

// MayShip refuses to send rows to another host in the clear, unless the recipients say that this is meant.
func MayShip(to place.Config, recipients []string) error {
	if to.Kind != place.Dir && len(recipients) == 0 {
		return usage.Errorf("rows would go to %v unencrypted; set recipient to a public key from age-keygen, "+
			"or if that is meant, write: recipient = none", to)
	}
	return nil
}
