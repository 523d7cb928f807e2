package pacemaker

import (
	"slices"
	"strings"
)

// mayRun reports whether location constraints let a resource run on a node with
// those attributes. What it cannot evaluate counts as "may", which at worst
// makes the guard wait.
func (c *CIB) mayRun(r Resource, attributes map[string]string) bool {
	symmetric, set := c.properties()["symmetric-cluster"]
	optIn, invited := set && !isTrue(symmetric), false
	for _, constraint := range c.root.all("configuration/constraints/rsc_location") {
		if !r.isNamedBy(constraint.attr("rsc")) {
			continue
		}
		optIn = optIn || constraint.attr("resource-discovery") == "exclusive"
		placements := constraint.all("rule")
		if len(placements) == 0 {
			placements = []*element{constraint}
		}
		for _, placement := range placements {
			role := constraint.attr("role") + placement.attr("role")
			if strings.Contains(role, "Master") || strings.Contains(role, "Promoted") {
				continue
			}
			applies, known := holds(placement, attributes)
			switch score := placement.attr("score"); {
			case score == "-INFINITY" && applies && known:
				return false
			case !strings.HasPrefix(score, "-") && (applies || !known):
				invited = true
			}
		}
	}
	return invited || !optIn
}

// isBanned looks for the constraints that "pcs resource ban" and "move" leave, and "clear" removes.
func (c *CIB) isBanned(r Resource, node string) bool {
	return slices.ContainsFunc(c.root.all("configuration/constraints/rsc_location"), func(e *element) bool {
		id := e.attr("id")
		return r.isNamedBy(e.attr("rsc")) && (strings.HasPrefix(id, "cli-ban-") && e.attr("node") == node ||
			strings.HasPrefix(id, "cli-prefer-") && e.attr("role") != "Started" && e.attr("node") != node)
	})
}

// holds evaluates a constraint's node, a rule or an expression.
func holds(e *element, attributes map[string]string) (result, known bool) {
	switch e.XMLName.Local {
	case "rsc_location":
		return e.attr("node") == attributes["#uname"], true
	case "expression":
		value, defined := attributes[e.attr("attribute")]
		equal := defined && strings.EqualFold(value, e.attr("value"))
		result, known = map[string]bool{"defined": defined, "not_defined": !defined, "eq": equal, "ne": !equal}[e.attr("operation")]
		return result, known
	case "rule":
		var results []bool
		for _, child := range e.Children {
			result, known = holds(child, attributes)
			if !known {
				return false, false
			}
			results = append(results, result)
		}
		if e.attr("boolean-op") == "or" {
			return slices.Contains(results, true), true
		}
		return !slices.Contains(results, false), len(results) > 0
	}
	return false, false
}
