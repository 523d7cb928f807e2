package main

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/dir"
)

// settings are a command's flags, and under them the configuration file.
type settings struct {
	c    *cli.Context
	file backup.Settings
}

func settingsOf(c *cli.Context) (settings, error) {
	file, err := backup.ReadSettings(cmp.Or(c.String("config"), backup.SettingsFile))
	if err != nil && (c.IsSet("config") || !errors.Is(err, fs.ErrNotExist)) {
		return settings{}, usageError("%v", err)
	}
	return settings{c, file}, nil
}

func (s settings) get(name string) string {
	if s.c.IsSet(name) {
		return strings.TrimSpace(s.c.String(name))
	}
	return strings.Join(s.file[name], "")
}

func (s settings) all(name string) []string {
	if s.c.IsSet(name) {
		return s.c.StringSlice(name)
	}
	return s.file[name]
}

func (s settings) place() (place.Config, error) {
	location := s.get("to")
	if s.c.IsSet("from") {
		location = s.get("from")
	} else if location == "" {
		file := cmp.Or(s.c.String("config"), backup.SettingsFile)
		return place.Config{}, usageError(`no place is given, here or as "to" in %s; see: %s --help`, file, s.c.Command.HelpName)
	}
	config, err := place.Parse(location)
	if errors.Is(err, place.ErrRelative) && s.c.IsSet("from") {
		config.Kind = place.Dir
		config.Path, err = filepath.Abs(location) // it is only read, and by this process
	}
	if err != nil {
		return config, usageError("%v", err)
	}
	if takesValue(s.c.Command, "recipient") {
		if err := backup.MayShip(config, s.all("recipient")); err != nil {
			return config, err
		}
	}
	config.Endpoint, config.Region, config.CAFile = s.get("s3-endpoint"), s.get("s3-region"), s.get("s3-ca-file")
	config.CredentialsFile, config.Profile = s.get("s3-credentials-file"), s.get("s3-profile")
	config.KeyFile, config.KnownHostsFile = s.get("ssh-key"), s.get("ssh-known-hosts")
	return config, nil
}

// keep returns 0 if no age is set.
func (s settings) keep() (time.Duration, error) {
	if s.get("keep") == "" && !s.c.IsSet("keep") {
		return 0, nil
	}
	keep, err := backup.ParseKeep(s.get("keep"))
	if err != nil {
		return 0, usageError("keep is %q: %v", s.get("keep"), err)
	}
	return keep, nil
}

// open reads the secret keys only for a command that takes them. The caller closes the place.
func (s settings) open() (b backup.Backup, err error) {
	config, err := s.place()
	if err != nil {
		return b, err
	}
	b.NamesKey, b.IsMountable = len(s.file["identity"]) > 0, config.Kind != place.S3
	if s.c.IsSet("config") {
		b.Config, _ = filepath.Abs(s.c.String("config")) // the file has been read by that name
	}
	b.Recipients, err = backup.ParseRecipients(s.all("recipient"))
	if err == nil && takesValue(s.c.Command, "identity") {
		b.Identities, err = backup.ReadIdentities(s.all("identity"))
	}
	if err == nil && config.Kind == place.Dir {
		b.Place, err = dir.Open(config)
	} else if err == nil {
		b.Place, err = openRemote(config)
	}
	if err != nil {
		return b, usageError("%v", err)
	}
	return b, nil
}
