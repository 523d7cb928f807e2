package support

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

const (
	removed = "REMOVED"
	// secretWords are in the names of parameters that hold a secret.
	secretWords = `pass|secret|token|credential|community|apikey|api_key|access_key|auth_key|priv_key`
	// minSecret keeps a password such as "1" from spoiling every number.
	minSecret = 4
)

var (
	secretName = pattern.Lazy(`(?i)` + secretWords)
	// anyValue finds those in the changes of the CIB that Pacemaker logs.
	anyValue = pattern.Lazy(`\b(value|options)=.*`)
	// assigned finds a secret by its name in text, and in the login of a URL.
	assigned = pattern.Lazy(`(?i)((?:password|passwd|passphrase|secret|token)\w*=(?:\\?")?)[^\s"&<\\]+` +
		`|(://[^\s/:@"]+:)[^\s/@"]+(@)|AGE-SECRET-KEY-\w+`)
)

// scrubCIB keeps the parameters of our resource alone: any other's may be a secret, whatever its name.
// It returns those that are named like one.
func scrubCIB(cib []byte, resource string) (scrubbed []byte, secrets []string, err error) {
	var out bytes.Buffer
	decoder, encoder := xml.NewDecoder(bytes.NewReader(cib)), xml.NewEncoder(&out)
	var open []xml.StartElement
	isIn := func(name, id string) bool {
		return slices.ContainsFunc(open, func(e xml.StartElement) bool {
			return e.Name.Local == name && (id == "*" || attribute(e, "id") == id)
		})
	}
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			err = encoder.Close()
			return out.Bytes(), secrets, err
		} else if err != nil {
			return nil, nil, err
		}
		switch e := token.(type) {
		case xml.StartElement:
			isForeign := isIn("alerts", "*") || isIn("resources", "*") && isIn("instance_attributes", "*") && !isIn("primitive", resource)
			secrets = append(secrets, scrubElement(e, isForeign)...)
			open = append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.Comment:
			continue
		}
		if err := encoder.EncodeToken(token); err != nil {
			return nil, nil, err
		}
	}
}

func scrubElement(e xml.StartElement, isForeign bool) (secrets []string) {
	for i, a := range e.Attr {
		isValue := a.Name.Local == "value"
		isSecret := isValue && secretName().MatchString(attribute(e, "name"))
		if isSecret && len(a.Value) >= minSecret {
			secrets = append(secrets, a.Value)
		}
		// A container's options can set variables, and a digest of parameters allows guessing them.
		isFreeText := a.Name.Local == "options" || a.Name.Local == "description"
		isDigest := strings.HasSuffix(a.Name.Local, "-digest") || isValue && strings.HasPrefix(attribute(e, "name"), "#digests")
		if isSecret || isValue && isForeign || isFreeText || isDigest {
			e.Attr[i].Value = removed
		}
	}
	return secrets
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func scrubText(text []byte, secrets []string) []byte {
	for _, secret := range secrets {
		text = bytes.ReplaceAll(text, []byte(secret), []byte(removed))
	}
	return assigned().ReplaceAll(text, []byte("${1}${2}"+removed+"${3}"))
}
