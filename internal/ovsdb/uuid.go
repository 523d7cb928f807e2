package ovsdb

import "encoding/hex"

// UUID identifies a row.
type UUID [16]byte

const uuidLength = 36

// uuidDigits holds the position of each byte's two digits in the text form.
var uuidDigits = [16]int{0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34}

func parseUUID[T ~string | ~[]byte](text T) (id UUID, ok bool) {
	if len(text) != uuidLength || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return id, false
	}
	for i, at := range uuidDigits {
		high, low := hexValue(text[at]), hexValue(text[at+1])
		if high|low > 0xf {
			return UUID{}, false
		}
		id[i] = high<<4 | low
	}
	return id, true
}

func hexValue(c byte) byte {
	switch {
	case '0' <= c && c <= '9':
		return c - '0'
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return (c | 0x20) - 'a' + 10
	}
	return 0xff
}

func (id UUID) appendText(dst []byte) []byte {
	for i := range id {
		if i == 4 || i == 6 || i == 8 || i == 10 {
			dst = append(dst, '-')
		}
		dst = hex.AppendEncode(dst, id[i:i+1])
	}
	return dst
}

func (id UUID) String() string { return string(id.appendText(nil)) }
