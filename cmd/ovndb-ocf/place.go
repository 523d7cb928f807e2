package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/backup/place/dir"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// remoteProgram is this program with the libraries for S3 and SFTP, which would add half to the start of each monitor.
const remoteProgram = "ovndb-ocf-remote"

// openRemote is set in that program alone.
var openRemote func(place.Config) (place.Place, error)

// accessSettings are flags of the backup commands, and names in the configuration file.
var accessSettings = [][2]string{
	{"s3-endpoint", "the S3 server's `URL` (default: AWS_ENDPOINT_URL, or else Amazon)"},
	{"s3-region", "the bucket's `REGION` (default: AWS_REGION, or else the server is asked)"},
	{"s3-ca-file", "trust the authority in `FILE` (default: AWS_CA_BUNDLE, or else the system's)"},
	{"s3-credentials-file", "read the keys from `FILE` (default: AWS_ACCESS_KEY_ID, or else ~/.aws/credentials)"},
	{"s3-profile", "the `PROFILE` in that file (default: AWS_PROFILE, or else default)"},
	{"ssh-key", "log in with the private key in `FILE` (default: those in ~/.ssh)"},
	{"ssh-known-hosts", "check the host's key against `FILE` (default: OpenSSH's)"},
}

func accessFlags() (flags []cli.Flag) {
	for _, setting := range accessSettings {
		flags = append(flags, &cli.StringFlag{Name: setting[0], Usage: setting[1]})
	}
	return flags
}

func configFlag() cli.Flag {
	return &cli.StringFlag{Name: "config", Usage: "read the backup's settings from `FILE` (default: " + backup.SettingsFile + ")"}
}

func fromFlag() cli.Flag {
	return &cli.StringFlag{Name: "from", Usage: "read the backup at `PLACE`: a directory, s3://BUCKET/PREFIX or sftp://USER@HOST/PATH"}
}

// readingFlags are those of a command that reads rows from a backup.
func readingFlags() []cli.Flag {
	return []cli.Flag{
		fromFlag(), configFlag(),
		&cli.StringSliceFlag{Name: "identity", Usage: "decrypt the backup with the age key in `FILE`"},
		&cli.StringFlag{Name: "cluster", Usage: "read the cluster with this `ID`, if the backup has several"},
	}
}

// settings are a command's flags, and under them the configuration file.
type settings struct {
	c    *cli.Context
	file backup.Settings
}

func settingsOf(c *cli.Context) (settings, error) {
	names := []string{"to", "recipient", "identity", "keep"}
	for _, setting := range accessSettings {
		names = append(names, setting[0])
	}
	file, err := backup.ReadSettings(cmp.Or(c.String("config"), backup.SettingsFile), names)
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
		return place.Config{}, usageError(`no place is given, here or as "to" in %s; see: %s --help`, cmp.Or(s.c.String("config"), backup.SettingsFile), s.c.Command.HelpName)
	}
	config, err := place.Parse(location)
	if err != nil {
		return config, usageError("%v", err)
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
	if b.Recipients, err = backup.ParseRecipients(s.all("recipient")); err == nil && takesValue(s.c.Command, "identity") {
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

// handOver lets the remote program run a command whose place needs it, before the command has done anything.
func handOver(s settings) error {
	config, err := s.place()
	if err != nil || config.Kind == place.Dir || openRemote != nil {
		return err
	}
	self, _ := os.Executable() // without it, PATH is searched
	program, found := process.Find(remoteProgram, filepath.Dir(self))
	if !found {
		return fmt.Errorf("S3 and SFTP need the program %s, which comes with the packages; put it beside %s", remoteProgram, self)
	}
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, os.Args, os.Environ()))
}

// onBackup is do for a command about a place.
func (w world) onBackup(command func(*cli.Context, world, backup.Backup, settings) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		s, err := settingsOf(c)
		if err == nil {
			err = handOver(s)
		}
		if err != nil {
			return err
		}
		b, err := s.open()
		if err != nil {
			return err
		}
		defer b.Place.Close()
		return command(c, w, b, s)
	}
}

// orFromBackup gives a command that reads the journal a backup to read instead, if --from names one.
func (w world) orFromBackup(define func(world) *cli.Command) *cli.Command {
	command := define(w)
	own := command.Action
	command.Action = func(c *cli.Context) error {
		if !c.IsSet("from") {
			return own(c)
		}
		return w.onBackup(func(c *cli.Context, w world, b backup.Backup, _ settings) error {
			w.backup = &b
			return define(w).Action(c)
		})(c)
	}
	return command
}

func requestOf(c *cli.Context, at time.Time) backup.Request {
	return backup.Request{DB: pastDB(c), At: at, Cluster: strings.ToLower(strings.TrimSpace(c.String("cluster"))), Node: strings.TrimSpace(c.String("node"))}
}

// scratchDir holds what is fetched from a place.
func scratchDir() (path string, discard func(), err error) {
	path, err = os.MkdirTemp("", "ovndb-backup-")
	return path, func() { os.RemoveAll(path) }, err
}
