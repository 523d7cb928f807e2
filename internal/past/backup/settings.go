package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/age"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// SettingsFile is read unless another is named.
const SettingsFile = "/etc/ovndb-ocf/backup.conf"

// maxSettings is far above any file of settings or keys.
const maxSettings = 1 << 20

// Settings has the values of each name in a file, in their order.
type Settings map[string][]string

// settingNames are those that the file may have.
var settingNames = []string{
	"to", "recipient", "identity", "keep",
	"s3-endpoint", "s3-region", "s3-ca-file", "s3-credentials-file", "s3-profile", "ssh-key", "ssh-known-hosts",
}

// PlaceIn returns the name of the place in a file of settings, or "" if there is no file or it names none.
// A file that cannot be understood stands for its place, which then fails to answer.
func PlaceIn(path string) string {
	settings, err := ReadSettings(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(settings["to"]) == 0 {
		return ""
	} else if err != nil {
		return path
	}
	config, err := place.Parse(settings["to"][0])
	if err != nil {
		return path
	}
	return config.String()
}

// ReadSettings reads lines of "name = value". Its errors repeat nothing of the file, in which a secret may have been put by mistake.
func ReadSettings(path string) (Settings, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	settings := Settings{}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(comment().ReplaceAllString(line, ""))
		if line == "" {
			continue
		}
		name, value, isPair := strings.Cut(line, "=")
		name = strings.ReplaceAll(strings.ToLower(strings.Trim(name, " \t-")), "_", "-")
		isOneValue := oneValue().MatchString(strings.TrimSpace(value))
		value = strings.Trim(value, " \t"+quotes)
		switch {
		case !isPair || !slices.Contains(settingNames, name):
			known := strings.Join(settingNames, ", ")
			return nil, fmt.Errorf("%s, line %d: want NAME = VALUE, with one of these names: %s", path, i+1, known)
		case !isOneValue && name != "keep":
			return nil, fmt.Errorf("%s, line %d: words follow the value of %s; give each setting a line, begin a comment with #, "+
				"and quote a value that has a space", path, i+1, name)
		case len(settings[name]) > 0 && name != "recipient" && name != "identity":
			return nil, fmt.Errorf("%s, line %d: %s is set twice", path, i+1, name)
		case value == "" && name == "recipient":
			return nil, fmt.Errorf("%s, line %d: recipient is empty; to ship without encryption, write: recipient = none", path, i+1)
		case value != "":
			settings[name] = append(settings[name], value)
		}
	}
	return settings, nil
}

const quotes = `"'“”‘’`

var (
	comment  = pattern.Lazy(`(^|\s)#.*`)
	oneValue = pattern.Lazy(`^(\S*|"[^"]*"|[` + quotes + `][^` + quotes + `]*[` + quotes + `])$`)
)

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

// ParseKeep reads an age such as 30d. One under an hour is more likely a slip, as 6m for months would be.
func ParseKeep(text string) (time.Duration, error) {
	keep, err := age.Parse(text)
	if err != nil || keep < time.Hour {
		return 0, errors.New("want an age in hours, days or weeks, such as 30d")
	}
	return keep, nil
}
