package place

import (
	"fmt"
	"strings"
)

// S3 allows 1,024 bytes for the prefix and the name together.
const (
	maxName    = 512
	maxElement = 255
	maxDepth   = 16
)

// CheckName accepts elements of letters, digits and "._-=@:", separated by
// slashes. None may begin with a dot, which rules out ".." and leaves such
// names for temporary files. Without "+", lost+found is never entered.
func CheckName(name string) error {
	elements := strings.Split(name, "/")
	valid := len(name) <= maxName && len(elements) <= maxDepth
	for _, element := range elements {
		valid = valid && element != "" && element[0] != '.' && len(element) <= maxElement && !strings.ContainsFunc(element, isForbidden)
	}
	if !valid {
		return fmt.Errorf("%.80q is not a valid name for an object", name)
	}
	return nil
}

func isForbidden(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-=@:", r)
}

// checkPrefix accepts what a valid name can begin with.
func checkPrefix(prefix string) error {
	if prefix == "" {
		return nil
	}
	return CheckName(strings.TrimSuffix(prefix, "/"))
}
