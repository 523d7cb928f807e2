package main

import (
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// openRemote is set in the remote program alone.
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

// execRemoteFor hands a command over if its place needs the remote program.
func execRemoteFor(s settings) error {
	config, err := s.place()
	if err != nil || config.Kind == place.Dir {
		return err
	}
	return execRemote("S3 and SFTP need")
}

// onBackup is do for a command about a place.
func (w world) onBackup(command func(*cli.Context, world, backup.Backup, settings) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		s, err := settingsOf(c)
		if err == nil {
			err = execRemoteFor(s)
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
		if namesBackup := c.IsSet("from") || c.IsSet("config") && c.Command.Name == "restore"; !namesBackup {
			return own(c)
		}
		return w.onBackup(func(c *cli.Context, w world, b backup.Backup, _ settings) error {
			return define(w.reading(c, b)).Action(c)
		})(c)
	}
	return command
}

// reading has a backup take the journal's place. A host that has no cloud, such as a workstation, may read any, and so may --output.
func (w world) reading(c *cli.Context, b backup.Backup) world {
	isExport := c.Command.Name == "restore" && c.IsSet("output")
	if h, err := w.findHost(c, node.FindOrAssume); err == nil && !isExport {
		b.Own = node.CloudLineage(c.Context, h.Journal(past.PairOf(pastDB(c))[0]))
	}
	w.backup = &b
	return w
}

func requestOf(c *cli.Context, at time.Time) backup.Request {
	return backup.Request{
		DB:      pastDB(c),
		At:      at,
		Lineage: strings.ToLower(strings.TrimSpace(c.String("cluster"))),
		Node:    strings.TrimSpace(c.String("node")),
	}
}

// scratchDir holds what is fetched from a place.
func scratchDir() (path string, discard func(), err error) {
	path, err = os.MkdirTemp("", "ovndb-backup-")
	return path, func() { os.RemoveAll(path) }, err
}
