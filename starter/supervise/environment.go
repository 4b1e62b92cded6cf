package supervise

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// basicVariables are what any program needs. The rest may hold a worker's
// secrets, or the agent socket with which a person signs approvals.
var basicVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LC_*", "TZ", "TMPDIR", "XDG_*_HOME",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
	"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "PROGRAMFILES", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP",
}

// withheldVariables would let an agent answer for a person, so no pattern passes them on.
var withheldVariables = []string{"TEMPORAL_*", "READBACK_*"}

// agentEnvironment keeps the basic variables of environ, and those that match a pattern.
func agentEnvironment(environ, patterns []string) ([]string, error) {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || strings.Contains(pattern, "=") {
			name, _, _ := strings.Cut(pattern, "=")
			return nil, fmt.Errorf("--env %s: give only the name of a variable that is set, or a pattern such as 'ANTHROPIC_*'", name)
		}
		if matches(withheldVariables, pattern) {
			return nil, fmt.Errorf("--env %s: an agent never gets Temporal's or Readback's own variables, with which it could approve its own work", pattern)
		}
	}
	return slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return matches(withheldVariables, name) || !matches(basicVariables, name) && !matches(patterns, name)
	}), nil
}

// matches ignores case, as Windows does and as the proxy variables need.
func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(strings.ToUpper(pattern), strings.ToUpper(name))
		return matched
	})
}
