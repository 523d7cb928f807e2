package place

import (
	"context"
	"go/build"
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseReadsWhatPeopleTypeAndWhatStringPrints(t *testing.T) {
	for text, want := range map[string]Config{
		"/srv/ovn/":                  {Kind: Dir, Path: "/srv/ovn"},
		"/srv/a:b@c":                 {Kind: Dir, Path: "/srv/a:b@c"},
		"file:///srv/a%20b":          {Kind: Dir, Path: "/srv/a b"},
		"s3://bucket":                {Kind: S3, Bucket: "bucket"},
		"s3://bucket/a/b/":           {Kind: S3, Bucket: "bucket", Path: "a/b"},
		"sftp://me@host:2222/srv/x":  {Kind: SFTP, User: "me", Host: "host", Port: 2222, Path: "/srv/x"},
		"sftp://me@host/~/x":         {Kind: SFTP, User: "me", Host: "host", Path: "x"},
		"sftp://me@host":             {Kind: SFTP, User: "me", Host: "host", Path: "."},
		"sftp://me@[fd00::1]:23/srv": {Kind: SFTP, User: "me", Host: "fd00::1", Port: 23, Path: "/srv"},
		"me@host:/srv/x":             {Kind: SFTP, User: "me", Host: "host", Path: "/srv/x"},
		"me@host:x":                  {Kind: SFTP, User: "me", Host: "host", Path: "x"},
		"me@host:~/x":                {Kind: SFTP, User: "me", Host: "host", Path: "x"},
		"me@[fd00::22]:x":            {Kind: SFTP, User: "me", Host: "fd00::22", Path: "x"},
	} {
		for _, form := range []string{text, want.String()} {
			got, err := Parse(form)
			assert.NoError(t, err, form)
			assert.Equal(t, want, got, form)
		}
	}
}

func TestParseRefusesWithoutRepeatingTheText(t *testing.T) {
	for want, texts := range map[error][]string{
		errSecret: {
			"s3://key:hunter2@bucket/x", "s3://key:12/hunter2@bucket", "s3://hunter2@bucket", "s3://bucket/x?secret=hunter2",
			"sftp://me:hunter2@host/x", "sftp://me:hunter2%zz@host/x", "me:hunter2@host:x", "https://me:hunter2@host",
		},
		errShell:    {"~", "~/ovn", "$DIR", "/mnt/${HOSTNAME}", "s3://$BUCKET/ovn"},
		ErrRelative: {"backups", "./backups", "mnt/ovn"},
		errForm: {
			"", "s3://", "s3:bucket", "s3:/bucket", "s3://host:9000/bucket", "file://host/x",
			"sftp://host/x", "sftp://me@host:99999/x", "host:x", "ftp://host/x",
		},
	} {
		for _, text := range texts {
			_, err := Parse(text)
			assert.Equal(t, want, err, text)
		}
	}
}

func TestNoValidNameLeavesTheRootOrIsHidden(t *testing.T) {
	for _, name := range []string{"a", "v1/n1.example/nb/2026-01-02T03:04:05Z_7.zst.age", strings.Repeat("a/", 15) + "a"} {
		assert.NoError(t, CheckName(name))
	}
	for _, name := range []string{
		"", "/a", "a/", "a//b", ".", "..", "a/../b", "a/.b", `a\b`, "a b", "a\x00", "a\n", "é", "lost+found",
		strings.Repeat("a", 256), strings.Repeat("a/", 16) + "a", strings.Repeat(strings.Repeat("a", 200)+"/", 3) + "a",
	} {
		assert.Error(t, CheckName(name), "%q", name)
	}
}

type endless struct{ Place }

func (endless) String() string { return "endless" }

func (endless) List(context.Context, string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for more := true; more; {
			more = yield(Object{Size: -1}, nil)
		}
	}
}

func TestSkippedEntriesCountTowardsTheBoundOfAListing(t *testing.T) {
	var errs []error
	for _, err := range Checked(endless{}).List(t.Context(), "") {
		errs = append(errs, err)
	}

	require.Len(t, errs, 1)
	assert.ErrorIs(t, errs[0], ErrTooMany)
}

func TestDirectoryNeedsNoRemoteLibrary(t *testing.T) {
	for _, dir := range []string{".", "filetree", "dir"} {
		pkg, err := build.ImportDir(dir, 0)
		require.NoError(t, err)
		assert.NotRegexp(t, `minio|sftp|x/crypto|net/http|place/s3`, strings.Join(pkg.Imports, " "), dir)
	}
}
