package operand

import (
	"bytes"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// headSize is how much of a file tells what it is. It is several times a
// schema, so it reaches the second record of a file whose first is spoiled.
const headSize = 256 << 10

// kind is what a file holds. For those that are not read, it completes "FILE is".
type kind string

const (
	database   kind = "a database"
	gzipped    kind = "compressed with gzip"
	xzipped    kind = "compressed with xz"
	zstdPacked kind = "compressed with zstd"
	tarball    kind = "a tar archive"

	empty      kind = "empty"
	unknown    kind = "not an OVSDB database, nor a gzip, xz, zstd or tar file"
	foreign    kind = "packed with zip or bzip2; unpack it first"
	schemaOnly kind = "a schema or other JSON, not an OVSDB database"
	retyped    kind = "a database that was saved as text (with CR LF, a byte order mark or UTF-16), which no server opens; " +
		"copy it again, byte for byte"
)

func (k kind) isCompressed() bool { return k == gzipped || k == xzipped || k == zstdPacked }

func (k kind) isRead() bool { return k == database || k == tarball || k.isCompressed() }

var (
	recordHeader = pattern.Lazy(`OVSDB (?:JSON|CLUSTER) [0-9]+ [0-9a-f]{40}\n`)
	savedAsText  = pattern.Lazy(`^(?:OVSDB [A-Z]+ [0-9]+ [0-9a-f]{40}\r|\x{feff}OVSDB |..\x00?O\x00V\x00S\x00D\x00B)`)
	schemaName   = pattern.Lazy(`^OVSDB [^\n]*\n[^\n]*?"name": ?"(\w+)"`)
	// What is left of a file that has one record, when its header is spoiled, and when much more is.
	headerEnd  = pattern.Lazy(`^[^{]{0,128}[0-9a-f]{16}\n\{"`)
	rowsByUUID = pattern.Lazy(`"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}":\{[^\n]*$`)
)

// kindOf judges a file by its head. One that was named gets a closer look.
func kindOf(head []byte, named bool) kind {
	has := func(offset int, magic string) bool {
		return bytes.HasPrefix(head[min(offset, len(head)):], []byte(magic))
	}
	start := head[:min(len(head), 512)]
	switch {
	case len(head) == 0:
		return empty
	case has(257, "ustar\x00") || has(257, "ustar  \x00"):
		return tarball
	case has(0, "\x1f\x8b\x08"):
		return gzipped
	case has(0, "\xfd7zXZ\x00"):
		return xzipped
	case isZstd(head):
		return zstdPacked
	case has(0, "PK\x03\x04") || has(0, "BZh"):
		return foreign
	case savedAsText().Match(start):
		return retyped
	case has(0, "OVSDB JSON ") || has(0, "OVSDB CLUSTER ") || recordHeader().Match(head):
		return database
	case !named:
		return unknown
	case has(0, "{"):
		return schemaOnly
	case len(head) < 12 && has(0, "OVSD") || headerEnd().Match(start):
		return database
	case len(head) == headSize && !bytes.Contains(head[headSize/2:], []byte("\n")) && rowsByUUID().Match(head[headSize/2:]):
		return database
	}
	return unknown
}

// isZstd also knows a frame that is to be skipped, which pzstd and a backup put first.
func isZstd(head []byte) bool {
	isSkippable := head[0]&0xf0 == 0x50 && bytes.HasPrefix(head[1:], []byte("\x2a\x4d\x18"))
	return isSkippable || bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd"))
}

// schemaOf names a database by its schema or, if that is spoiled, by its tables.
func schemaOf(head []byte) string {
	var name string
	if match := schemaName().FindSubmatch(head); match != nil {
		name = string(match[1])
		if bytes.Contains(head, []byte(`"cksum"`)) || isOVN(name) {
			return name
		}
	}
	for _, db := range ovn.Both {
		table := ovn.Pair[string]{"Logical_Switch_Port", "Logical_Flow"}[db]
		if bytes.Contains(head, []byte(`"`+table+`":`)) || bytes.Contains(head, []byte(`"`+db.Global()+`":`)) {
			return db.Name()
		}
	}
	return name
}

func isOVN(schema string) bool {
	db, known := ovn.Named(schema)
	return known && db.Name() == schema
}

func isInterconnect(schema string) bool {
	return schema == ovn.ICNB.Name() || schema == ovn.ICSB.Name()
}
