// Package anyplace opens a place of any kind. Importing it links the S3 and SSH
// libraries, which cost every start of a program time.
package anyplace

import (
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/dir"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/s3"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/sftp"
)

// Open checks the settings, and succeeds even while the place is down.
func Open(config place.Config) (place.Place, error) {
	switch config.Kind {
	case place.Dir:
		return dir.Open(config)
	case place.S3:
		return s3.Open(config)
	case place.SFTP:
		return sftp.Open(config)
	}
	return nil, fmt.Errorf("%q is not a kind of place", config.Kind)
}
