package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/ovndb-ocf/ovndb-ocf/internal/pattern"
)

// SettingsFile is read unless another is named.
const SettingsFile = "/etc/ovndb-ocf/backup.conf"

// maxSettings is far above any file of settings or keys.
const maxSettings = 1 << 20

// Settings has the values of each name in a file, in their order.
type Settings map[string][]string

// ReadSettings reads lines of "name = value". Its errors repeat nothing of the file, in which a secret may have been put by mistake.
func ReadSettings(path string, names []string) (Settings, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	settings := Settings{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(comment().ReplaceAllString(line, "")); line == "" {
			continue
		}
		name, value, isPair := strings.Cut(line, "=")
		name, value = strings.ReplaceAll(strings.ToLower(strings.Trim(name, " \t-")), "_", "-"), strings.Trim(value, " \t\"'“”‘’")
		switch {
		case !isPair || !slices.Contains(names, name):
			return nil, fmt.Errorf("%s, line %d: want NAME = VALUE, with one of these names: %s", path, i+1, strings.Join(names, ", "))
		case len(settings[name]) > 0 && name != "recipient" && name != "identity":
			return nil, fmt.Errorf("%s, line %d: %s is set twice", path, i+1, name)
		case value == "" && name == "recipient":
			return nil, fmt.Errorf("%s, line %d: recipient is empty; to ship without encryption, remove the line", path, i+1)
		case value != "":
			settings[name] = append(settings[name], value)
		}
	}
	return settings, nil
}

var comment = pattern.Lazy(`(^|\s)#.*`)

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSettings+1))
	if err == nil && (len(text) > maxSettings || bytes.IndexByte(text, 0) >= 0) {
		err = fmt.Errorf("%s is not UTF-8 text of at most %d MiB", path, maxSettings>>20)
	}
	return strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(text)), err
}

// ParseRecipients reads public keys, each of which is given itself or by a file's path.
func ParseRecipients(values []string) (recipients []age.Recipient, err error) {
	for _, text := range values {
		if text = strings.TrimSpace(text); strings.Contains(text, "/") {
			if text, err = readText(text); err != nil {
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

var keepPattern = pattern.Lazy(`^(\d{1,4}) *(h|hours?|d|days?|w|weeks?)$`)

// ParseKeep reads an age such as 30d.
func ParseKeep(text string) (time.Duration, error) {
	if match := keepPattern().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); match != nil {
		if n, _ := strconv.Atoi(match[1]); n > 0 { // they are digits
			return time.Duration(n) * time.Hour * map[byte]time.Duration{'h': 1, 'd': 24, 'w': 7 * 24}[match[2][0]], nil
		}
	}
	return 0, errors.New("want an age in hours, days or weeks, such as 30d")
}
