package ovsdb

import "crypto/rand"

// UUID identifies a row.
type UUID [16]byte

const uuidLength = 36

// uuidDigits holds the position of each byte's two digits in the text form.
var uuidDigits = [16]int{0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34}

// ParseUUID reports false of any other text.
func ParseUUID(text string) (UUID, bool) { return parseUUID(text) }

// Datum returns the UUID as a column's value.
func (id UUID) Datum() Datum { return Datum(id.String() + "\n") }

func parseUUID[T ~string | ~[]byte](text T) (id UUID, ok bool) {
	if len(text) != uuidLength || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return id, false
	}
	var seen byte
	for i, at := range &uuidDigits {
		high, low := hexValues[text[at]], hexValues[text[at+1]]
		id[i], seen = high<<4|low, seen|high|low
	}
	if seen > 0xf {
		return UUID{}, false
	}
	return id, true
}

// isCanonicalUUID reports whether appendText would give the same text.
func isCanonicalUUID(text []byte) bool {
	var seen byte
	for _, at := range &uuidDigits {
		high, low := text[at], text[at+1]
		// Digits and small letters have the bit 0x20, and capitals lack it.
		seen |= hexValues[high] | hexValues[low] | ^(high&low)&0x20
	}
	return seen <= 0xf && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-'
}

const hexDigits = "0123456789abcdef"

// hexValues has 0xff for what is no digit.
var hexValues = func() (values [256]byte) {
	for c := range values {
		values[c] = 0xff
	}
	for value, digit := range []byte(hexDigits) {
		values[digit], values["0123456789ABCDEF"[value]] = byte(value), byte(value)
	}
	return values
}()

func (id UUID) appendText(dst []byte) []byte {
	text := [uuidLength]byte{8: '-', 13: '-', 18: '-', 23: '-'}
	for i, at := range &uuidDigits {
		text[at], text[at+1] = hexDigits[id[i]>>4], hexDigits[id[i]&0xf]
	}
	return append(dst, text[:]...)
}

func (id UUID) String() string { return string(id.appendText(nil)) }

// RandomUUID returns a new one.
func RandomUUID() (id UUID) {
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}
